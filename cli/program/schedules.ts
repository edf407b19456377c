import type { Command } from "commander";
import type { AddFlags } from "../commands/schedules.js";
import { SCRIPT, withJson, withRunSettings, withStartOptions } from "../options.js";
import type { JsonFlag } from "../outcome.js";

const commands = (): Promise<typeof import("../commands/schedules.js")> => import("../commands/schedules.js");

const NAME = "a name from `stepflow schedule list`";

export function addScheduleCommands(program: Command): void {
  const schedule = program.command("schedule").description("start runs at set times, with no terminal open");
  const add = withJson(schedule.command("add"))
    .description("run a script in this folder, at the times of --cron or --every")
    .argument("<name>", "lower-case letters, digits, - and _")
    .argument("<script>", SCRIPT)
    .option("--cron <times>", 'five fields as in a crontab, in your time zone, such as "0 2 * * *"')
    .option("--every <duration>", "an interval that is counted from now, such as 6h");
  withStartOptions(withRunSettings(add)).action(async (name: string, script: string, flags: AddFlags) =>
    (await commands()).add(name, script, flags),
  );
  withJson(schedule.command("list"))
    .description("list the schedules of all your projects, or one schedule's latest firings")
    .argument("[name]")
    .action(async (name: string | undefined, flags: JsonFlag) =>
      (await import("../commands/schedule-list.js")).list(name, flags),
    );
  const descriptions = {
    pause: "start no more runs until the schedule is resumed",
    resume: "lift a pause, or go on after a reboot, with this shell's environment",
    trigger: "fire a schedule now, and print the run's id",
    remove: "remove a schedule, and keep its runs",
  };
  for (const action of ["pause", "resume", "trigger", "remove"] as const) {
    withJson(schedule.command(action))
      .description(descriptions[action])
      .argument("<name>", NAME)
      .action(async (name: string, flags: JsonFlag) => (await commands())[action](name, flags));
  }
  schedule
    .command("serve")
    .description("give all schedules this environment, and stay in the foreground, as a service for systemd")
    .action(async () => (await commands()).serve());
  schedule
    .command("fire", { hidden: true })
    .argument("<name>")
    .action(async (name: string) => (await import("../../client/schedules/fire.js")).fireForWorker(name));
}
