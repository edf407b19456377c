// `npm start`: a small audit of this repository. With arguments, it is the `stepflow` command instead.
import { spawnSync } from "node:child_process";
import { readSetup } from "../dist/client/runs/setup.js";
import { HOW_TO_SET_A_MODEL } from "../dist/protocol/setup/models.js";

function stepflow(...args) {
  process.exitCode = spawnSync(process.execPath, ["dist/cli/main.js", ...args], { stdio: "inherit" }).status ?? 1;
}

function lacksModel() {
  try {
    return readSetup(process.cwd(), {}, () => {}).models.default === undefined;
  } catch {
    // The command itself says what is wrong with the settings.
    return false;
  }
}

// Ctrl-C is the command's to handle.
process.on("SIGINT", () => {});
// Proofs would run this repository's whole suite for each gap, which is too slow for a first try.
const audit = ["run", "audit", "--args", JSON.stringify({ maxModules: 3, sceptics: 1, test: false })];
if (process.argv.length > 2) {
  stepflow(...process.argv.slice(2));
} else if (lacksModel()) {
  stepflow(...audit, "--rehearse");
  console.error(`\nNo model is set up, so that was a rehearsal. ${HOW_TO_SET_A_MODEL}`);
} else {
  stepflow(...audit);
}
