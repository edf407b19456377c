// Installs and builds whatever is missing or out of date, so that `npm start` and `npm test` work in a fresh clone.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const run = (program, ...args) => execFileSync(program, args, { stdio: ["ignore", 2, 2] });

const INSTALLED = join("node_modules", ".package-lock.json");

function install(folder, ...flags) {
  if (changedAt(join(folder, INSTALLED)) >= changedAt(join(folder, "package-lock.json"))) return;
  run("npm", "ci", "--prefix", folder, "--no-audit", "--no-fund", ...flags);
}

install(".", "--include=dev", "--ignore-scripts");
// Each argument is the folder of another package to install.
for (const folder of process.argv.slice(2)) install(folder);

const sources = JSON.parse(readFileSync("tsconfig.json", "utf8")).include.flatMap((folder) =>
  readdirSync(folder, { recursive: true }).map((name) => join(folder, name)),
);
const builtAt = changedAt(join("dist", "build-id"));
if (
  [...sources, INSTALLED, ...readdirSync("scripts", { recursive: true }).map((name) => join("scripts", name))].some(
    (path) => changedAt(path) > builtAt,
  )
) {
  console.error("Building stepflow...");
  run(process.execPath, join("scripts", "build.js"));
}
