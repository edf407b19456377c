import { execFileSync } from "node:child_process";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { CLI, cleanEnvironment, writeEngineSettings } from "./machine.js";

const NETWORK_VARIABLES = ["SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "HTTPS_PROXY"];

/** Finds or installs the `temporal` program as stepflow itself does, in a cache that outlives the suite. */
function temporalProgram(home) {
  const find = `
    import { findProgram } from "./dist/engine/embedded/program.js";
    import { loadEngineSettings } from "./dist/engine/settings.js";
    console.log(await findProgram(loadEngineSettings().settings.embedded, ({ kind, text }) => kind === "info" && console.error(text)));`;
  const env = cleanEnvironment(
    { HOME: home, STEPFLOW_HOME: resolve("node_modules/.cache/stepflow") },
    NETWORK_VARIABLES,
  );
  return execFileSync(process.execPath, ["--input-type=module", "-e", find], { env, encoding: "utf8" }).trim();
}

/** Starts the one Temporal server that the suite shares. */
export default async function setup(project) {
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), "stepflow-test-")));
  const program = temporalProgram(scratch);
  const sharedHome = join(scratch, "shared-engine");
  await writeEngineSettings(sharedHome, { binary: program });
  const env = cleanEnvironment({ HOME: scratch, STEPFLOW_HOME: sharedHome });
  const engine = (command) =>
    execFileSync(process.execPath, [CLI, "engine", command, "--json"], { env, stdio: "pipe" });
  const { server } = JSON.parse(engine("start"));
  project.provide("suite", { scratch, program, sharedHome, sharedServer: server });
  return () => {
    engine("stop");
    rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
  };
}
