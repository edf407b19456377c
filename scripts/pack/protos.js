import { readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";

const require = createRequire(import.meta.url);

/** Each property that the code in these folders of the SDK names, in lower case. */
function namesIn(folders) {
  const texts = folders.flatMap((folder) => {
    const [name, ...inner] = folder.split("/");
    const path = join(dirname(require.resolve(`@temporalio/${name}`)), ...inner);
    const files = readdirSync(path, { recursive: true }).filter((file) => file.endsWith(".js"));
    return files.map((file) => readFileSync(join(path, file), "utf8").toLowerCase());
  });
  return new Set(texts.flatMap((text) => text.match(/(?<=\.)\w+/g) ?? []));
}

/**
 * The SDK's protocol definitions without those that its code in `folders` cannot reach. Building all of them takes a
 * quarter of a second in each thread.
 */
export function trimmedProtos(folders) {
  const root = require("@temporalio/proto").root.resolveAll();
  const names = namesIn(folders);
  const kept = new Set();
  const keep = (node) => {
    if (!node || kept.has(node)) return;
    kept.add(node);
    keep(node.parent);
    for (const { resolvedType } of node.fieldsArray ?? []) keep(resolvedType);
    keep(node.resolvedRequestType);
    keep(node.resolvedResponseType);
  };
  const partsOf = (node) => [...(node.nestedArray ?? []), ...(node.methodsArray ?? [])];
  const visit = (node) => {
    if (/^\.temporal\.api\.cloud$/.test(node.fullName)) return;
    if (names.has(node.name.toLowerCase())) keep(node);
    partsOf(node).forEach(visit);
  };
  const describe = (node) => {
    const { options, nested: _nested, methods: _methods, ...own } = node.toJSON();
    const described = (parts = []) =>
      Object.fromEntries(parts.filter((part) => kept.has(part)).map((part) => [part.name, describe(part)]));
    return {
      ...own,
      parsedOptions: undefined,
      options: node.values ? options : undefined,
      nested: node.nestedArray && described(node.nestedArray),
      methods: node.methodsArray && described(node.methodsArray),
    };
  };
  visit(root);
  const json = JSON.stringify(JSON.stringify(describe(root).nested));
  return `module.exports = new (require("protobufjs/light").Root)().addJSON(JSON.parse(${json}));`;
}
