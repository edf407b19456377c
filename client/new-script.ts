// Writes a new workflow and its test, from the pair in examples/starter/.
import { existsSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { displayPath, findPackage, packagePath, projectRoot } from "../project/paths.js";
import { stem } from "../project/scripts/load.js";
import { savedFiles } from "../project/scripts/saved.js";
import { readUserText } from "../project/system/files.js";
import { UsageError } from "../protocol/errors.js";
import { shellWord } from "../protocol/text.js";
import { savedPath, writeScriptFiles } from "./saved.js";

export interface NewScript {
  script: string;
  test: string;
  testCommand: string;
  /** The file of a saved script that has the same name, and that the new one now takes precedence over. */
  hides?: string;
  /** Set if the test cannot yet import `stepflow/testing`. */
  installCommand?: string;
}

/** The test is for vitest if the project has it, since vitest would fail a test that is written for `node --test`. */
export async function newScript(cwd: string, name: string, replaces = false): Promise<NewScript> {
  const root = projectRoot(cwd);
  const [script, test] = [savedPath(root, "stepcode", name, ".ts"), savedPath(root, "stepcode", name, ".test.mjs")];
  const other = savedFiles({ cwd })
    .flatMap(({ files, prefix }) => (prefix ? [] : files))
    .find((path) => stem(path) === name && path !== script);
  if (other && dirname(other) === dirname(script))
    throw new UsageError(`${displayPath(cwd, other)} has that name already. Choose another.`);
  const runner = findPackage(root, "vitest") ? "vitest" : "node:test";
  const template = (file: string): string =>
    readUserText(packagePath("examples", "starter", file))
      .replace("node:test", runner)
      .replace("starter", name);
  const files = new Map([
    [script, template("starter.ts")],
    [test, template("starter.test.mjs")],
  ]);
  await writeScriptFiles(cwd, files, replaces);
  const install = existsSync(join(root, "pnpm-lock.yaml")) ? "pnpm add" : "npm install";
  return {
    script: displayPath(cwd, script),
    test: displayPath(cwd, test),
    testCommand: `${runner === "vitest" ? "npx vitest run" : "node --test"} ${relative(cwd, test)}`,
    hides: other && displayPath(cwd, other),
    installCommand: findPackage(root, "stepflow") ? undefined : `${install} --save-dev ${shellWord(packagePath())}`,
  };
}
