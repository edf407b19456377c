import { cleanRuns } from "../../client/clean.js";
import { identify } from "../../client/sessions/listing.js";
import { decide, haltRun, listInbox, steerTask, type TaskCommand } from "../../client/steer.js";
import { subjectOf } from "../inbox-prompt.js";
import type { JsonFlag } from "../outcome.js";
import { print, printJson, say, showNotice } from "../terminal.js";
import { inboxLines } from "../views/inbox.js";

const DONE = {
  approve: "Approved",
  deny: "Denied",
  answer: "Answered",
  send: "The agent gets the message before its next step",
  skip: "Skipped",
  retry: "Trying again",
};

export function inbox(run: string | undefined, { json }: JsonFlag): void {
  const entries = listInbox(process.cwd(), run);
  if (json) printJson(entries);
  else if (entries.length === 0) say("Nothing waits for you.");
  else print(entries.map((entry) => inboxLines(entry, `${entry.label} in ${entry.runId}`).join("\n")).join("\n\n"));
}

export async function settle(kind: "approve" | "deny" | "answer", items: string[], text = ""): Promise<void> {
  for (const item of items) {
    const entry = await decide(process.cwd(), { kind, item, text }, showNotice);
    say(`${DONE[kind]} ${entry.id}: ${subjectOf(entry, 100)}`);
  }
}

export async function steer(command: TaskCommand): Promise<void> {
  const { label, runId } = await steerTask(process.cwd(), command, showNotice);
  say(
    `${DONE[command.kind]}: ${label}`,
    ...(command.kind === "retry" ? [`To follow the run: stepflow attach ${runId}`] : []),
  );
}

export async function halt(how: "pause" | "stop", reference: string, { json }: JsonFlag): Promise<void> {
  const { id, isSession } = identify(process.cwd(), reference);
  if (isSession) return (await import("./session.js")).haltSession(how, id, { json });
  const report = await haltRun(process.cwd(), id, how, showNotice);
  if (json) printJson(report);
  const [status, done] = how === "pause" ? ["paused", "Paused"] : ["stopped", "Stopped"];
  say(
    report.status === status
      ? `${done} ${id}. To continue it: stepflow resume ${id}`
      : `Nothing to ${how}: run ${id} is ${report.status}.`,
  );
}

export async function clean(
  run: string | undefined,
  { json, force = false }: JsonFlag & { force?: boolean },
): Promise<void> {
  const cleaning = await cleanRuns(process.cwd(), run, force);
  const { removed, kept, reasons, problems } = cleaning;
  if (json) printJson(cleaning);
  say(
    ...removed.map((branch) => `Removed ${branch}`),
    ...kept.map((branch) => `Kept ${branch}: ${reasons[branch]}`),
    ...problems.map((problem) => `Error: ${problem}`),
  );
  if (kept.length > 0) say("Merge or move that work and clean again, or discard it with: stepflow clean <run> --force");
  if (kept.length + problems.length > 0) process.exitCode = 1;
  else if (removed.length === 0) say("No run that has ended has a worktree.");
}
