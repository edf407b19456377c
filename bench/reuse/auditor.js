// A stand-in for the model in `audit`. It knows a repository only from what its tools return.
import { randomUUID } from "node:crypto";
import { posix } from "node:path";

const TEST = /\.(test|spec)\.\w+$/;
const TESTS = "*.{test,spec}.*";
const MAX = { names: 6, imports: 3, tests: 3, findings: 4 };

const read = (path) => ({ tool: "read_file", input: { path } });
const search = (names) => ({ tool: "search_files", input: { pattern: `\\b(${names.join("|")})\\b`, glob: TESTS } });
const answer = (input) => ({ tool: "structured_output", input });
const matches = (text, pattern) => [...new Set([...text.matchAll(pattern)].map(([, match]) => match))];
const pathsIn = (listing) => listing.split("\n").filter((line) => line && !line.startsWith("["));
const stemOf = (path) => posix.basename(path).split(".")[0];
/** A real model never words an answer the same way twice, so whatever is built on a new answer must be paid for too. */
const wording = () => randomUUID().slice(0, 8);

function importsOf({ path, text }) {
  return matches(text, /^\d+\t(?!import type).* from ['"](\.[^'"]*\/[\w-]+)['"]/gm).map(
    (name) => posix.join(posix.dirname(path), name) + posix.extname(path),
  );
}

/** The test files with the most matches, and first of all the module's own. */
function testsToRead(own, found) {
  const counts = new Map(own.map((path) => [path, Infinity]));
  for (const [, path] of found.matchAll(/^(.+?):\d+:/gm)) counts.set(path, (counts.get(path) ?? 0) + 1);
  return [...counts.keys()].sort((a, b) => counts.get(b) - counts.get(a) || 0).slice(0, MAX.tests);
}

function findingsIn({ path, text }) {
  return [...text.matchAll(/^(\d+)\t\s*(.*\b(?:throw|catch|return null|return undefined)\b.*)$/gm)].map(
    ([, line, code]) => ({
      scenario: `No test reaches ${code.replace(/[()]/g, " ").slice(0, 80)} ${wording()}`,
      path,
      line: Number(line),
      quote: code.slice(0, 200),
      mutation: "",
      risk: "The error path could break unnoticed.",
      severity: "medium",
    }),
  );
}

/** Reads the module, searches the tests for what it exports, and reads its nearest tests and what it imports. */
function* audit(module) {
  const isFolder = module.endsWith("/");
  const folder = isFolder ? module : `${posix.dirname(module)}/`;
  const pattern = isFolder ? `${folder}*` : `${folder}${stemOf(module)}.*`;
  const beside = pathsIn((yield [{ tool: "find_files", input: { pattern } }])[0]);
  const paths = isFolder ? beside.filter((path) => !TEST.test(path)) : [module];
  const sources = (yield paths.map(read)).map((text, index) => ({ path: paths[index], text }));
  const exported = /^\d+\texport (?:default |async |abstract )*(?:function\*?|class|const) (\w+)/gm;
  const names = sources.flatMap(({ text }) => matches(text, exported)).slice(0, MAX.names);
  const [found] = yield [search(names.length > 0 ? names : [stemOf(module)])];
  const imports = [...new Set(sources.flatMap(importsOf))].filter((path) => !paths.includes(path));
  const own = beside.filter((path) => TEST.test(path));
  const related = [...testsToRead(own, found), ...imports.slice(0, MAX.imports)];
  if (related.length > 0) yield related.map(read);
  return answer({ findings: sources.flatMap(findingsIn).slice(0, MAX.findings) });
}

/** Reads the files that the claims name, searches the tests for their names, and reads the test that matches best. */
function* check(prompt) {
  const claims = [...prompt.matchAll(/^(\d+)\. .* \((\S+):\d+\) /gm)];
  const texts = yield [...new Set(claims.map(([, , path]) => path))].map(read);
  const names = texts.flatMap((text) => matches(text, /^\d+\texport (?:function|class|const) (\w+)/gm));
  const [found] = yield [search([stemOf(claims[0][2]), ...names].slice(names.length > 0 ? 1 : 0, MAX.names))];
  const [best] = testsToRead([], found);
  if (best) yield [read(best)];
  const verdicts = claims.map(([, number]) => ({ number: Number(number), stands: number !== "2", reason: wording() }));
  return answer({ verdicts });
}

export function respond({ prompt, step, results }) {
  const module = /^Audit the tests of the module (\S+?)\.\s/.exec(prompt)?.[1];
  if (!module && !prompt.startsWith("You are a sceptic"))
    return answer({ groups: matches(prompt, /^(\d+)\. /gm).map((number) => ({ numbers: [Number(number)] })) });
  const agent = module ? audit(module) : check(prompt);
  const unread = [...results];
  let reply = agent.next().value;
  for (let taken = 0; taken < step; taken++) reply = agent.next(unread.splice(0, reply.length)).value;
  return reply;
}
