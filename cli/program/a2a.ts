import type { Command } from "commander";
import type { ServeFlags } from "../a2a/serve.js";
import { repeated, withJson, withRunSettings } from "../options.js";

const DEFAULT_PORT = "41241";

export function addA2aCommands(program: Command): void {
  const serve = program
    .command("a2a")
    .description("let other agents call this project's workflows and roles")
    .command("serve")
    .description("serve workflows and roles over A2A, to callers that have the token in STEPFLOW_A2A_TOKEN")
    .option("--workflow <name>", "serve this saved script or file (can be repeated)", repeated)
    .option("--role <name>", "serve this role (can be repeated)", repeated)
    .option("--host <address>", "the address to listen on", "127.0.0.1")
    .option("--port <n>", "the port to listen on, or 0 for a free one", DEFAULT_PORT)
    .option("--public-url <url>", "the address that the agent card gives, if callers come through a proxy");
  withRunSettings(withJson(serve)).action(async (flags: ServeFlags) => (await import("../a2a/serve.js")).serve(flags));
}
