import { Argument, Command, Option } from "commander";
import { packageInfo } from "../client/about.js";
import type { RunOptions } from "../protocol/runs/options.js";
import { STALE_CHOICES } from "../protocol/work/changes.js";
import type { PruneFlags } from "./commands/cache.js";
import type { TurnFlag } from "./commands/changes.js";
import type { ResumeFlags, RunFlags } from "./commands/run.js";
import type { SessionFlags } from "./commands/session.js";
import {
  ITEM,
  RUN,
  repeated,
  SCRIPT,
  TASK,
  withEvents,
  withJson,
  withPermissionOptions,
  withPlugins,
  withRunOptions,
  withSharedOptions,
  withStartOptions,
} from "./options.js";
import type { JsonFlag, OutputFlags, PluginFlags } from "./outcome.js";
import { addA2aCommands } from "./program/a2a.js";
import { addRecordCommands } from "./program/records.js";
import { addScheduleCommands } from "./program/schedules.js";

// Each command is loaded when it is run, so that `--help` and the commands that only read answer quickly.
const runCommands = (): Promise<typeof import("./commands/run.js")> => import("./commands/run.js");
const sessionCommands = (): Promise<typeof import("./commands/session.js")> => import("./commands/session.js");
const steerCommands = (): Promise<typeof import("./commands/steer.js")> => import("./commands/steer.js");
const projectCommands = (): Promise<typeof import("./commands/project.js")> => import("./commands/project.js");
const checkCommands = (): Promise<typeof import("./commands/check.js")> => import("./commands/check.js");
const changeCommands = (): Promise<typeof import("./commands/changes.js")> => import("./commands/changes.js");
const cacheCommands = (): Promise<typeof import("./commands/cache.js")> => import("./commands/cache.js");
const pluginCommands = (): Promise<typeof import("./commands/plugins.js")> => import("./commands/plugins.js");
const engineCommands = (): Promise<typeof import("./commands/engine.js")> => import("./commands/engine.js");

function addSessionCommands(program: Command): void {
  const command = (name: string, description: string): Command =>
    withSharedOptions(program.command(name).description(description), "turn")
      .option("--session <id>", "go on with this session")
      .addOption(new Option("-c, --continue", "go on with the session that was last used").conflicts("session"));
  const TEXT = "with none, standard input is the text; with some, standard input is attached as data";
  command("chat", "talk to the main agent").action(async (flags: SessionFlags) =>
    (await sessionCommands()).chat(flags),
  );
  const turns = {
    prompt: "give the main agent one message, and print its answer",
    ultraloop: "the same, with authorization to use subagents and workflows",
  };
  for (const name of ["prompt", "ultraloop"] as const) {
    withJson(command(name, turns[name]))
      .argument("[text...]", TEXT)
      .action(async (words: string[], flags: SessionFlags) => (await sessionCommands())[name](words, flags));
  }
  withJson(command("agent", "give one role one task, and print its answer"))
    .argument("<name>", "a role from `stepflow agents`")
    .argument("[task...]", TEXT)
    .action(async (role: string, words: string[], flags: SessionFlags) =>
      (await sessionCommands()).agent(role, words, flags),
    );
}

function addRunCommands(program: Command): void {
  const script = new Argument("<script>", SCRIPT);
  withStartOptions(withRunOptions(program.command("run")))
    .description("run a script")
    .option("--answers <file>", "with --rehearse: a JSON object of results by label, in place of placeholders")
    .addArgument(script)
    .usage("[options] <script>")
    .helpOption(false)
    .option("-h, --help", "display this help, or with a script, its description and args")
    // Help needs no script.
    .on("option:help", () => script.argOptional())
    .action(async (name: string | undefined, flags: RunFlags & { help?: boolean }, command: Command) => {
      if (name === undefined) command.help();
      if (flags.help) await (await import("./commands/script-help.js")).scriptHelp(name, flags);
      else await (await runCommands()).run(name, flags);
    });
  withRunOptions(program.command("resume"))
    .description("continue a run or a session, or retry what failed in it")
    .argument("[run]", RUN)
    .option("--script <script>", "go on with an edited script, reusing the calls that are the same")
    .option("--rerun <task>", "discard a task's result (can be repeated)", repeated)
    .option("--args <value>", "go on with other args, reusing the calls that are the same")
    .addOption(new Option("--args-file <path>", "read --args from a file").conflicts("args"))
    .addOption(new Option("--stale <choice>", "run the stale results again, or accept them").choices(STALE_CHOICES))
    .addOption(
      new Option("--all", "resume every interrupted run and session of this project").conflicts([
        "script",
        "rerun",
        "args",
        "argsFile",
      ]),
    )
    .action(async (run: string | undefined, flags: ResumeFlags) => (await runCommands()).resume(run, flags));
  withEvents(program.command("attach"))
    .description("watch a run or a session's turn, without changing it")
    .argument("<run>", RUN)
    .action(async (run: string, flags: OutputFlags) => (await runCommands()).attach(run, flags));
  withJson(program.command("dashboard"))
    .description("open a live web page with the runs and sessions of all your projects")
    .argument("[run]", RUN)
    .action(async (run: string | undefined, flags: JsonFlag) =>
      (await import("./commands/dashboard.js")).dashboard(run, flags),
    );
  withPermissionOptions(withJson(program.command("prove")))
    .description("run a finding's proof again, on the files as they are now")
    .argument("<run>", "a run, or a file that --sarif or --json wrote")
    .argument("[finding]", "a finding's id (default: all that have a proof and are not refuted)")
    .action(async (run: string, finding: string | undefined, flags: RunOptions & JsonFlag) =>
      (await import("./commands/prove.js")).prove(run, finding, flags),
    );
  withPlugins(withJson(program.command("check")))
    .description("find what is wrong with scripts, roles, skills and settings, without running anything")
    .argument("[files...]", "files, folders, plugins or saved scripts' names (default: all that a run would find)")
    .action(async (files: string[], flags: PluginFlags) => (await checkCommands()).check(files, flags));
}

function addSteeringCommands(program: Command): void {
  const halts = {
    pause: "start nothing more until the run is resumed",
    stop: "end a run and its processes, keeping its finished work",
  };
  for (const how of ["pause", "stop"] as const) {
    withJson(program.command(how))
      .description(halts[how])
      .argument("<run>", RUN)
      .action(async (run: string, flags: JsonFlag) => (await steerCommands()).halt(how, run, flags));
  }
  const onTask = (name: string, description: string): Command =>
    program.command(name).description(description).argument("<run>", RUN).argument("<task>", TASK);
  onTask("send", "give an agent a message before its next step")
    .argument("<message...>")
    .action(async (run: string, task: string, words: string[]) =>
      (await steerCommands()).steer({ kind: "send", run, task, text: words.join(" ") }),
    );
  const controls = {
    skip: "give a task up, and let the script go on without it",
    retry: "drop what a task is stuck on, or run one that has ended again",
  };
  for (const kind of ["skip", "retry"] as const) {
    onTask(kind, controls[kind]).action(async (run: string, task: string) =>
      (await steerCommands()).steer({ kind, run, task }),
    );
  }
}

function addInboxCommands(program: Command): void {
  withJson(program.command("inbox"))
    .description("list the approvals and questions that wait for you")
    .argument("[run]", RUN)
    .action(async (run: string | undefined, flags: JsonFlag) => (await steerCommands()).inbox(run, flags));
  program
    .command("approve")
    .description("allow what a task has asked to do")
    .argument("<id...>", ITEM)
    .action(async (ids: string[]) => (await steerCommands()).settle("approve", ids));
  program
    .command("deny")
    .description("refuse what a task has asked to do")
    .argument("<id>", ITEM)
    .argument("[reason...]", "what the agent is told")
    .action(async (id: string, words: string[]) => (await steerCommands()).settle("deny", [id], words.join(" ")));
  program
    .command("answer")
    .description("answer a script's question")
    .argument("<id>", ITEM)
    .argument("<text...>", "the answer, or one of the choices")
    .action(async (id: string, words: string[]) => (await steerCommands()).settle("answer", [id], words.join(" ")));
}

function addSetupCommands(program: Command): void {
  withPlugins(withJson(program.command("agents")))
    .description("list the roles that agents can take")
    .action(async (flags: PluginFlags) => (await projectCommands()).agents(flags));
  withPlugins(withJson(program.command("skills")))
    .description("list the skills that agents can load")
    .action(async (flags: PluginFlags) => (await projectCommands()).skills(flags));
}

function addChangeCommands(program: Command): void {
  const command = (name: string, description: string): Command =>
    program
      .command(name)
      .description(description)
      .argument("<run>", RUN)
      .option("--turn <n>", "which turn of a session, counted from 1 (default: the latest)", Number);
  command("diff", "print the patch of what a run, a turn or one task has changed")
    .argument("[task]", TASK)
    .action(async (run: string, task: string | undefined, flags: TurnFlag) =>
      (await changeCommands()).diff(run, task, flags),
    );
  withJson(
    command("undo", "take back what a run or a turn has changed in the checkout, and keep your own work"),
  ).action(async (run: string, flags: TurnFlag) => (await changeCommands()).undo(run, flags));
}

function addOperatingCommands(program: Command): void {
  program
    .command("new")
    .description("write a typed workflow and its test, to start from")
    .argument("<name>", "the name to give to `stepflow run`")
    .option("--force", "replace the files of that name")
    .action(async (name: string, flags: { force?: boolean }) => (await projectCommands()).create(name, flags));
  program
    .command("save")
    .description("keep a run's script under a name, for `stepflow run <name>`")
    .argument("<run>", "a run's id, a unique prefix of it, or `last`")
    .argument("<name>")
    .option("--force", "replace a saved script of that name")
    .action(async (run: string, name: string, flags: { force?: boolean }) =>
      (await projectCommands()).save(run, name, flags),
    );
  withJson(program.command("clean"))
    .description("remove the worktrees and branches of runs that have ended, except unmerged work")
    .argument("[run]", RUN)
    .option("--force", "discard the named run's unmerged work too")
    .action(async (run: string | undefined, flags: JsonFlag) => (await steerCommands()).clean(run, flags));
  program
    .command("trust")
    .description(
      "let this project's config set providers, permissions and programs to launch, and agents use its roles unasked",
    )
    .option("--revoke", "take the trust back")
    .action(async (flags: { revoke?: boolean }) => (await projectCommands()).trust(flags));
  withJson(program.command("doctor"))
    .description("check the engine, config, model, git and sandbox, and say how to mend each")
    .option("--live", "also make a few small, paid calls to the model: text, a tool, a schema and a cache hit")
    .option("--notify", "also send a trial notification to the command and the webhook under [notify]")
    .option("--model <provider/id>", "the model to check, in place of the usual one")
    .action(async (flags: JsonFlag) => (await checkCommands()).doctor(flags));
  program
    .command("ui")
    .description("open Temporal's web UI, and print its address")
    .argument("[run]", RUN)
    .action(async (run: string | undefined) => (await engineCommands()).ui(run));
  program
    .command("worker")
    .description("serve this project's runs, with the other workers of a shared Temporal cluster and task queue")
    .action(async () => (await engineCommands()).worker());
  withSharedOptions(program.command("mcp"), "run")
    .description("serve workflows to a coding CLI or an editor, as an MCP server over stdio")
    .option("--cwd <folder>", "the project, if the client starts the server elsewhere")
    .action(async (flags: RunOptions) => (await import("./mcp/server.js")).serveMcp(flags));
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

function addCacheCommands(program: Command): void {
  const cache = program.command("cache").description("show, prune or clear the store of replies that runs reuse");
  withJson(cache.command("status", { isDefault: true }))
    .description("show its size and hit rate (the default)")
    .allowExcessArguments()
    .action(async (flags: JsonFlag, command: Command) => {
      if (command.args.length > 0)
        command.error(`Error: unknown command '${command.args[0]}'. Use status, prune or clear.`);
      await (await cacheCommands()).status(flags);
    });
  withJson(cache.command("prune"))
    .description("remove the least recently used entries")
    .option("--max-size <mb>", "keep at most this much (default: the store's limit)")
    .option("--older-than <days>", "also remove what has not been used for this long")
    .action(async (flags: PruneFlags) => (await cacheCommands()).prune(flags));
  withJson(cache.command("clear"))
    .description("remove every entry, and reset the hit rate")
    .action(async (flags: JsonFlag) => (await cacheCommands()).clear(flags));
}

function addPluginCommands(program: Command): void {
  const plugin = program.command("plugin").description("add, list or remove plugins, for all of your projects");
  plugin
    .command("add")
    .description("add a plugin, or all of a marketplace's; adding a URL again updates it")
    .argument("<source>", "a folder, or a git URL with an optional #branch")
    .action(async (source: string) => (await pluginCommands()).add(source));
  withJson(plugin.command("list"))
    .description("list the plugins, with those that Claude Code has enabled")
    .action(async (flags: JsonFlag) => (await pluginCommands()).list(flags));
  plugin
    .command("remove")
    .description("remove a plugin that was added")
    .argument("<name>", "its name, or the folder or URL that was added")
    .action(async (name: string) => (await pluginCommands()).remove(name));
}

export function createProgram(): Command {
  const { version, description } = packageInfo();
  const program = new Command("stepflow").description(`${description}.`).version(version).exitOverride();
  program.configureOutput({ outputError: (text, write) => write(text.replace(/^error/, "Error")) });
  program.showHelpAfterError("Add --help for usage.");
  addSessionCommands(program);
  addRunCommands(program);
  addRecordCommands(program);
  addSetupCommands(program);
  addChangeCommands(program);
  addSteeringCommands(program);
  addInboxCommands(program);
  addScheduleCommands(program);
  addCacheCommands(program);
  addPluginCommands(program);
  addOperatingCommands(program);
  addA2aCommands(program);
  return program;
}
