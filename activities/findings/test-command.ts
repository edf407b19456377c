// Finds the command that runs a project's tests.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { projectFolders } from "../../project/paths.js";
import { listFolder, unlessMissing } from "../../project/system/files.js";
import { NO_TEST_SCRIPT, packageScripts } from "../checks/runners.js";

const LOCKFILES = { "pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun run", "bun.lockb": "bun run" };

/** A file, what it must contain, and the command that follows from it. */
const SIGNS: [file: string, content: RegExp, command: string][] = [
  ["Cargo.toml", /^/, "cargo test"],
  ["go.mod", /^/, "go test ./..."],
  ["pytest.ini", /^/, "python3 -m pytest"],
  ["conftest.py", /^/, "python3 -m pytest"],
  ["pyproject.toml", /pytest/, "python3 -m pytest"],
  ["setup.cfg", /pytest/, "python3 -m pytest"],
  ["tox.ini", /pytest/, "python3 -m pytest"],
  ["Makefile", /^test\s*:/m, "make test"],
  ["pom.xml", /^/, "mvn test"],
  ["gradlew", /^/, "./gradlew test"],
];

function textOf(path: string): string | undefined {
  return unlessMissing(() => new TextDecoder().decode(readFileSync(path)));
}

/** As npm does, this takes the nearest package.json. */
function packageCommand(cwd: string): string | undefined {
  const folders = projectFolders(cwd);
  const script = packageScripts(folders.map((folder) => textOf(join(folder, "package.json"))).find(Boolean))["test"];
  if (typeof script !== "string" || NO_TEST_SCRIPT.test(script)) return undefined;
  const lockfile = Object.entries(LOCKFILES).find(([name]) => folders.some((one) => existsSync(join(one, name))));
  return `${lockfile?.[1] ?? "npm"} test`;
}

export function findTestCommand(cwd: string): string | undefined {
  const hasPythonTests = ["tests", "test"].some((name) =>
    listFolder(join(cwd, name)).some((file) => /^test_.*\.py$/.test(file)),
  );
  const fits = ([file, content]: (typeof SIGNS)[number]): boolean =>
    existsSync(join(cwd, file)) && content.test(textOf(join(cwd, file)) ?? "");
  return packageCommand(cwd) ?? SIGNS.find(fits)?.[2] ?? (hasPythonTests ? "python3 -m pytest" : undefined);
}
