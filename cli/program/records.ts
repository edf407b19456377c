import { type Command, Option } from "commander";
import type { PruneOptions } from "../../client/history/prune.js";
import type { RunFilter } from "../../client/history/runs.js";
import type { UsageOptions } from "../../client/history/usage.js";
import type { ShowFlags } from "../commands/records.js";
import { RUN, repeated, TASK, withJson, withPlugins } from "../options.js";
import type { JsonFlag, PluginFlags } from "../outcome.js";

const recordCommands = (): Promise<typeof import("../commands/records.js")> => import("../commands/records.js");

const historyCommands = (): Promise<typeof import("../commands/history.js")> => import("../commands/history.js");

function addHistoryCommands(program: Command): void {
  withJson(program.command("runs"))
    .description("list this project's runs, with their duration, agents and cost")
    .option("--status <status>", "only runs with this status (can be repeated, or a list with commas)", repeated)
    .option("--script <name>", "only runs of the script with this name or file")
    .option("--since <age>", "only runs that started within this time, such as 7d or 12h")
    .option("--older-than <age>", "only runs that started longer ago than this")
    .option("--all", "list the runs of every project")
    .action(async (flags: RunFilter & JsonFlag) => (await historyCommands()).runs(flags));
  withJson(program.command("usage"))
    .description("sum what runs and sessions have cost, by day, workflow and model")
    .option("--since <age>", "only what was spent within this time, such as 7d or 12h")
    .option("--all", "sum over every project")
    .action(async (flags: UsageOptions & JsonFlag) => (await historyCommands()).usage(flags));
  withJson(program.command("prune"))
    .description("remove the records of old runs and sessions, except those with unfinished or unmerged work")
    .requiredOption("--older-than <age>", "how long ago they must have ended, such as 30d")
    .option("--dry-run", "say what would be removed, and change nothing")
    .option("--all", "prune every project")
    .action(async (flags: PruneOptions & JsonFlag) => (await historyCommands()).prune(flags));
}

export function addRecordCommands(program: Command): void {
  addHistoryCommands(program);
  withPlugins(withJson(program.command("workflows")))
    .description("list the saved scripts, and the recent runs")
    .action(async (flags: PluginFlags) => (await recordCommands()).workflows(flags));
  withJson(program.command("sessions"))
    .description("list this project's sessions")
    .action(async (flags: JsonFlag) => (await import("../commands/session.js")).sessions(flags));
  withJson(program.command("show"))
    .description("show a run or a session, or one task's transcript")
    .argument("<run>", RUN)
    .argument("[task]", TASK)
    .addOption(
      new Option("--html [file]", "write one page with the timeline, transcripts, costs and result").conflicts("json"),
    )
    .addOption(new Option("--result", "print only the result, as `run` does").conflicts(["json", "html"]))
    .action(async (run: string, task: string | undefined, flags: ShowFlags) =>
      (await recordCommands()).show(run, task, flags),
    );
}
