// Says which files are part of a check.

import { posix } from "node:path";
import { escapeRegExp } from "../../protocol/text.js";
import { matcherOf } from "../path-matcher.js";
import type { Runners } from "./runners.js";

export const CODE = /\.([cm]?[jt]sx?|py|rb|go|rs|java|kt|php|sh)$/;
const TEST_FOLDER = /(^|\/)(tests?|specs?|e2e|testdata|__(tests|snapshots|mocks|fixtures)__)\//i;
const TEST_FILE =
  /(^|\/)(test[_-][^/]*\.\w+|conftest\.py|(tests?|spec)\.([cm]?[jt]sx?|py|rb|rs)|setupTests\.\w+)$|[._-](test|spec)\.\w+$|\.test-d\.ts$|[a-z]Tests?\.(java|kt|cs|php|swift|scala)$|\.snap$/;
const TEST_CONFIG =
  /^((jest|vitest|ava|karma|playwright|cypress|jasmine|wdio|c8|nyc)\.(config|conf|workspace|setup)\.\w+|\.(mocharc|nycrc|c8rc|taprc|coveragerc|rspec|npmrc|yarnrc)(\.\w+)?|\.?pytest\.(ini|toml)|tox\.ini|noxfile\.py|(site|user)customize\.py|phpunit\.xml(\.dist)?|bunfig\.toml|nextest\.toml)$/;
/** Files that hold a check's settings among other things. */
const MIXED = /^(package\.json|pyproject\.toml|setup\.cfg|Cargo\.toml|vite\.config\.\w+)$/;
export const LINTER =
  /^(tsc|vue-tsc|eslint|oxlint|biome|prettier|ruff|mypy|pyright|flake8|pylint|black|clippy|vet|shellcheck)$/;
const TEST_RUNNER = /^(--test|test|pytest|unittest|jest|vitest|mocha|ava|tap|tape|uvu|jasmine|rspec|tox|nextest)$/;
const CACHE = /(^|\/)(node_modules|__pycache__|\.pytest_cache|\.?venv|\.stepcode)\//;

/** `mixed` files are part of the check only in some of their settings, and `inline` ones from their test module on. */
export type Part = "test" | "config" | "mixed" | "inline";

export interface Definition extends Runners {
  /** The check's working directory, relative to the workspace's root, as are the entries of `protect`. */
  cwd: string;
  protect: string[];
}

/** Tests are the subject of a check that only lints them, so there they may change. */
function runsTests({ words }: Definition): boolean {
  return words.some((word) => TEST_RUNNER.test(word)) || !words.some((word) => LINTER.test(word));
}

export function classifier(definition: Definition): (path: string) => Part | undefined {
  const { words, files, protect, cwd } = definition;
  const tools = words.filter((word) => LINTER.test(word)).map(escapeRegExp);
  const names = tools.map((tool) => `\\.?${tool}(rc|ignore|\\.config|\\.(ini|toml|jsonc?))(\\.\\w+)?`);
  const toolConfig = new RegExp(`^(${[...names, ...(words.includes("tsc") ? ["tsconfig.*\\.json"] : [])].join("|")})$`);
  const hasTests = runsTests(definition);
  const named = new Set(files);
  const isProtected = matcherOf(protect);
  return (path) => {
    const name = posix.basename(path);
    // A project may itself lie in a folder that is called test.
    const own = path.startsWith(`${cwd}/`) ? path.slice(cwd.length + 1) : path;
    if (isProtected(path)) return "config";
    if (CACHE.test(path)) return undefined;
    if (hasTests && TEST_FILE.test(own)) return "test";
    if (named.has(path) || toolConfig.test(name) || (hasTests && TEST_CONFIG.test(name))) return "config";
    if (hasTests && TEST_FOLDER.test(own)) return "test";
    if (MIXED.test(name)) return "mixed";
    return hasTests && name.endsWith(".rs") ? "inline" : undefined;
  };
}
