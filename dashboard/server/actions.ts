// Each action is one `stepflow` command, so the page and the terminal cannot come to differ.
import * as z from "zod";
import { findTask } from "../../client/inspect.js";
import { runCli } from "../../host/run-cli.js";
import { EITHER, findRun } from "../../project/records/catalog.js";
import { UsageError } from "../../protocol/errors.js";
import { STALE_CHOICES } from "../../protocol/work/changes.js";
import type { Action, ActionResult } from "../api.js";
import { rootOf } from "./projects.js";
import type { DashboardState } from "./state.js";

const word = z.string().refine((given) => !given.includes("\0"));
const text = word.optional();

const actionSchema: z.ZodType<Action> = z.object({ project: word }).and(
  z.discriminatedUnion("kind", [
    z.object({ kind: z.enum(["approve", "deny", "answer"]), item: word, text }),
    z.object({ kind: z.enum(["send", "skip", "retry"]), run: word, task: word, text }),
    z.object({ kind: z.enum(["pause", "stop"]), run: word }),
    z.object({
      kind: z.literal("resume"),
      run: word,
      budget: text,
      maxAgents: text,
      stale: z.enum(STALE_CHOICES).optional(),
    }),
    z.object({ kind: z.literal("schedule"), name: word, how: z.enum(["pause", "resume", "trigger"]) }),
    z.object({
      kind: z.literal("start"),
      workflow: word,
      args: text,
      budget: text,
      rehearse: z.boolean().optional(),
    }),
  ]),
);

function flags(values: Record<string, string | boolean | undefined>): string[] {
  return Object.entries(values).flatMap(([name, value]) =>
    value === true ? `--${name}` : value ? `--${name}=${value}` : [],
  );
}

/** Texts come after `--` or `=`, so that none is taken for a flag. */
function commandFor(action: Action): string[] {
  switch (action.kind) {
    case "approve":
      return ["approve", "--", action.item];
    case "deny":
    case "answer":
      return [action.kind, "--", action.item, action.text ?? ""];
    case "send":
      return ["send", "--", action.run, action.task, action.text ?? ""];
    case "skip":
    case "retry":
      return [action.kind, "--", action.run, action.task];
    case "pause":
    case "stop":
      return [action.kind, "--", action.run];
    case "resume": {
      const { run, budget, maxAgents, stale } = action;
      return ["resume", ...flags({ detach: true, budget, "max-agents": maxAgents, stale }), "--", run];
    }
    case "schedule":
      return ["schedule", action.how, "--", action.name];
    case "start": {
      const { workflow, args, budget, rehearse } = action;
      return ["run", ...flags({ detach: true, args, budget, rehearse }), "--", workflow];
    }
  }
}

/** Whether the action gives a run the environment of its command. Retrying a task that has ended resumes its run. */
function passesEnvironmentOn(action: Action, root: string): boolean {
  if (action.kind === "schedule") return action.how !== "pause";
  if (action.kind !== "retry") return action.kind === "start" || action.kind === "resume";
  const folder = findRun(root, action.run, EITHER);
  return folder.manifest().ended !== undefined || findTask(folder, action.task).endedAt !== undefined;
}

export async function perform(body: unknown, state: DashboardState): Promise<ActionResult> {
  const action = actionSchema.safeParse(body).data;
  if (!action) throw new UsageError("That is not an action of this dashboard. Load the page again.");
  // A schedule is found by its name, even if its project is gone.
  const root = action.kind === "schedule" ? "/" : rootOf(action.project);
  if (!state.environment && passesEnvironmentOn(action, root))
    throw new UsageError(
      "The dashboard was restarted, and no longer has your keys and variables. Run `stepflow dashboard` in a shell that has them, and try again.",
    );
  const { exitCode, stdout, stderr } = await runCli(
    commandFor(action),
    root,
    state.environment ?? state.plainEnvironment,
  );
  // The page follows the run itself, and needs no advice on how to do that in a terminal.
  const message = stderr
    .replace(/\s*(It goes on in the background\. )?To (follow|continue) (it|the run): stepflow .*/g, "")
    .replace(/takes effect with: stepflow resume .*/, "takes effect when you resume it.")
    .trim();
  if (exitCode !== 0) throw new UsageError(message.replace(/^Error: /m, "") || "The command was killed.");
  return { message, run: action.kind === "start" ? stdout.trim() : undefined };
}
