import { createRequire } from "node:module";
import { Command, Option } from "commander";
import { PERMISSION_PRESETS } from "../protocol/permissions.js";
import { DIALECTS } from "../protocol/script.js";
import type { JsonFlag } from "./commands/records.js";
import type { ResumeFlags, RunFlags } from "./commands/run.js";

// Each command is loaded when it is run, so that `--help` and the commands that only read answer quickly.
const runCommands = (): Promise<typeof import("./commands/run.js")> => import("./commands/run.js");
const recordCommands = (): Promise<typeof import("./commands/records.js")> => import("./commands/records.js");
const projectCommands = (): Promise<typeof import("./commands/project.js")> => import("./commands/project.js");
const engineCommands = (): Promise<typeof import("./commands/engine.js")> => import("./commands/engine.js");

const RUN = "a run's id, a unique prefix of it, or `last`";

function withJson(command: Command): Command {
  return command.option("--json", "print JSON");
}

function withRunOptions(command: Command): Command {
  return withJson(command)
    .option("--model <provider/id>", "the model for agents that name none")
    .option("--concurrency <n>", "agents that work at once (default 8)", Number)
    .option("--max-agents <n>", "agents in the whole run (default 1000)", Number)
    .addOption(
      new Option("--permissions <preset>", "what agents may do unasked (default approve-for-me)").choices(
        PERMISSION_PRESETS,
      ),
    )
    .option("--detach", "print the run's id and leave it running");
}

function addRunCommands(program: Command): void {
  withRunOptions(program.command("run"))
    .description("run a script")
    .argument("<script>", "a file, or the name of a saved script such as `audit`")
    .option("--args <value>", "the script's `args`: JSON if it parses, else text")
    .addOption(new Option("--args-file <path>", "read --args from a file").conflicts("args"))
    .addOption(new Option("--dialect <name>", "how failures and nulls behave").choices(DIALECTS))
    .option("--rehearse", "answer every agent with a placeholder, at no cost")
    .action(async (script: string, flags: RunFlags) => (await runCommands()).run(script, flags));
  withRunOptions(program.command("resume"))
    .description("continue a run, or retry what failed in it")
    .argument("<run>", RUN)
    .action(async (run: string, flags: ResumeFlags) => (await runCommands()).resume(run, flags));
  withJson(program.command("stop"))
    .description("end a run and its processes, keeping its finished work")
    .argument("<run>", RUN)
    .action(async (run: string, flags: JsonFlag) => (await recordCommands()).stop(run, flags));
}

function addReadingCommands(program: Command): void {
  withJson(program.command("runs"))
    .description("list this project's runs")
    .action(async (flags: JsonFlag) => (await recordCommands()).runs(flags));
  withJson(program.command("show"))
    .description("show a run, or one task's transcript")
    .argument("<run>", RUN)
    .argument("[task]", "a task's id, a unique prefix of it, or its label")
    .action(async (run: string, task: string | undefined, flags: JsonFlag) =>
      (await recordCommands()).show(run, task, flags),
    );
  withJson(program.command("agents"))
    .description("list the roles that agents can take")
    .action(async (flags: JsonFlag) => (await projectCommands()).agents(flags));
}

function addOperatingCommands(program: Command): void {
  program
    .command("trust")
    .description("let this project's config set providers and permissions")
    .option("--revoke", "take the trust back")
    .action(async (flags: { revoke?: boolean }) => (await projectCommands()).trust(flags));
  program
    .command("ui")
    .description("print the address of Temporal's web UI")
    .argument("[run]", RUN)
    .action(async (run: string | undefined) => (await engineCommands()).ui(run));
  const engine = program
    .command("engine")
    .description("manage the embedded Temporal server, which runs start by themselves");
  const descriptions = {
    start: "start it",
    stop: "stop it, interrupting any runs",
    status: "show it and the runs' workers",
  };
  for (const name of ["start", "stop", "status"] as const) {
    withJson(engine.command(name))
      .description(descriptions[name])
      .action(async (flags: JsonFlag) => (await engineCommands())[name](flags));
  }
}

export function createProgram(): Command {
  const { version, description } = createRequire(import.meta.url)("stepflow/package.json") as Record<string, string>;
  const program = new Command("stepflow").description(`${description}.`).version(`${version}`).exitOverride();
  program.showHelpAfterError("Add --help for usage.");
  addRunCommands(program);
  addReadingCommands(program);
  addOperatingCommands(program);
  return program;
}
