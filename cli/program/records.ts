import { type Command, Option } from "commander";
import type { ShowFlags } from "../commands/records.js";
import { RUN, TASK, withJson, withPlugins } from "../options.js";
import type { JsonFlag, PluginFlags } from "../outcome.js";

const recordCommands = (): Promise<typeof import("../commands/records.js")> => import("../commands/records.js");

export function addRecordCommands(program: Command): void {
  withJson(program.command("runs"))
    .description("list this project's runs")
    .action(async (flags: JsonFlag) => (await recordCommands()).runs(flags));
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
    .action(async (run: string, task: string | undefined, flags: ShowFlags) =>
      (await recordCommands()).show(run, task, flags),
    );
}
