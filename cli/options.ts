// The arguments and options that several commands share.

import { type Command, Option } from "commander";
import { SEVERITIES } from "../protocol/findings/finding.js";
import { APPROVAL_POLICIES, PERMISSION_PRESETS, SANDBOX_MODES } from "../protocol/setup/permissions.js";
import { DIALECTS } from "../protocol/setup/script.js";

export const SCRIPT = "a file, or the name of a saved script such as `audit`";
export const RUN = "the id of a run or a session, a unique prefix of it, or `last`";
export const TASK = "a task's id, a unique prefix of it, or its label";
export const ITEM = "an id from `stepflow inbox`";

export function withJson(command: Command): Command {
  return command.option("--json", "print JSON");
}

/** Gathers the values of an option that can be repeated. */
export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function withPlugins(command: Command): Command {
  return command.option("--plugin-dir <folder>", "also load this plugin or marketplace (can be repeated)", repeated);
}

export function withEvents(command: Command): Command {
  return withJson(command).addOption(
    new Option("--events", "print each event as a line of JSON, and last the report").conflicts("json"),
  );
}

export function withSharedOptions(command: Command, scope: "run" | "turn"): Command {
  withPlugins(command)
    .option("--model <provider/id>", "the model for agents that name none")
    .option("--concurrency <n>", "agents that work at once (default 8)", Number)
    .option("--max-agents <n>", "agents in a whole run (default 1000)", Number)
    .option("--budget <amount>", `pause once the ${scope} has spent this: tokens (500k) or dollars ('$5')`);
  return withPermissionOptions(command);
}

export function withPermissionOptions(command: Command): Command {
  return command
    .addOption(
      new Option("--on-approval <policy>", "wait in the inbox (default), or deny at once").choices(APPROVAL_POLICIES),
    )
    .addOption(
      new Option("--permissions <preset>", "what agents may do unasked (default approve-for-me)").choices(
        PERMISSION_PRESETS,
      ),
    )
    .addOption(new Option("--sandbox <mode>", "how commands are confined (default auto)").choices(SANDBOX_MODES));
}

/** What a run can be given when it starts, and again when it is resumed. */
export function withRunSettings(command: Command): Command {
  return withSharedOptions(command, "run")
    .option("--reuse", "answer model requests that an earlier run has made from the store, at no cost")
    .option("--no-reuse", "leave the store alone, even if the script turns reuse on")
    .option("--fresh", "read nothing from the store, and refill it")
    .option("--economy", "use the providers' half-price tiers, which can take hours")
    .option("--no-economy", "go back to the full price and speed")
    .addOption(
      new Option("--fail-on <severity>", "exit with 5 if a finding this severe is not refuted").choices(SEVERITIES),
    )
    .option("--sarif <file>", "write the findings as SARIF")
    .option("--baseline <run or file>", "tell new findings from those of an earlier run, and gate only on the new")
    .option("--timeout <duration>", "pause the run after this long, such as 45m")
    .option("--unattended", "never wait for a person: refuse what needs approval, and give questions their default")
    .option("--no-unattended", "wait for a person again");
}

/** The settings, and how the command follows the run. */
export function withRunOptions(command: Command): Command {
  return withRunSettings(withEvents(command)).addOption(
    new Option("--detach", "print the run's id and leave it running").conflicts("events"),
  );
}

/** What only a new run can be given. */
export function withStartOptions(command: Command): Command {
  return command
    .option("--args <value>", "the script's `args`: JSON if it parses, else text")
    .addOption(new Option("--args-file <path>", "read --args from a file").conflicts("args"))
    .addOption(new Option("--dialect <name>", "how failures and nulls behave").choices(DIALECTS))
    .option("--rehearse", "answer every agent with a placeholder, at no cost");
}
