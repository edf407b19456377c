import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./machine.js";

/** The words that start one of the programs in the folder beside this file. */
export const wordsFor = (name, ...args) => [
  process.execPath,
  join(ROOT, "test/support/programs", `${name}.js`),
  ...args,
];

export const cliConfig = (offers = "resume") =>
  `[acp.mine]\ncommand = ${JSON.stringify(wordsFor("coding-cli", offers))}\n`;

/** What such a program has logged: `pid` did `what`. */
export function logOf({ home }, name) {
  const path = join(home, `${name}.log`);
  const lines = existsSync(path) ? readFileSync(path, "utf8").trimEnd().split("\n") : [];
  return lines.map((line) => ({ pid: Number.parseInt(line, 10), what: line.slice(line.indexOf(" ") + 1) }));
}
