import type { RunFolder } from "../../project/records/run-folder.js";
import { escapeTags, fromStepflow, withAttachment } from "../../protocol/sessions/markup.js";
import type { FollowUp, Message } from "../../protocol/sessions/turns.js";
import { findSkill } from "../../protocol/setup/skills.js";
import { formatBudget } from "../../protocol/work/budget.js";
import { isFollowUp } from "../../protocol/work/transcript.js";
import { notificationTexts } from "../delegation/reports.js";
import { skillText } from "../skills/text.js";
import type { TaskContext } from "../tasks/context.js";
import type { Transcript } from "../tasks/transcript.js";

const ULTRALOOP =
  "Ultraloop is on, for this message only: the user wants multi-agent work. Use it for all but a trivial request.";
const HEADLESS =
  "Nobody can reply to this message, so decide for yourself. Only your last reply is shown, once all background work has ended: make it complete, and kill any job that would not end by itself.";

function messageParts(message: Message): string[] {
  const { authority, budget, isHeadless } = message;
  const notes = [
    authority === "ultraloop" && ULTRALOOP,
    budget &&
      `The budget of this turn is ${formatBudget(budget)}, for you and all that you start. Scale the work to it.`,
    isHeadless && HEADLESS,
  ].filter(Boolean);
  return [withAttachment(message), ...(notes.length > 0 ? [fromStepflow("note", notes.join("\n"))] : [])];
}

function followUpText(folder: RunFolder, { message, notifications = [] }: FollowUp, failure?: string): string {
  return [
    ...(failure === undefined ? [] : [fromStepflow("note", `Your last turn did not finish. ${escapeTags(failure)}`)]),
    ...notificationTexts(folder, notifications),
    ...(message ? messageParts(message) : []),
  ].join("\n\n");
}

/** Why the previous turn did not finish, if it did not. `stepflow stop` leaves no `end` entry in the transcript. */
function lastFailure({ steps }: Transcript): string | undefined {
  // A compaction that the user asked for since then is no turn of the agent's.
  const turnAt = steps.findLastIndex(isFollowUp);
  const compactAt = steps.findIndex(({ kind }, index) => kind === "compact" && index > turnAt);
  const last = steps.at(compactAt === -1 ? -1 : compactAt - 1);
  if (last?.kind === "end") return last.outcome.kind === "failed" ? last.outcome.error : undefined;
  return last?.kind === "start" ? undefined : "It was stopped.";
}

/** Adds the task's follow-up (a message or notifications) to the conversation, unless it is there already. */
export async function addFollowUp(context: TaskContext): Promise<void> {
  const { run, transcript } = context;
  const { followUp } = context.task;
  if (!followUp || transcript.hasNote(followUp.id)) return;
  const failure = lastFailure(transcript);
  // Providers refuse a conversation in which a tool call has no result.
  for (let next = transcript.nextToolCall(); next; next = transcript.nextToolCall()) {
    const output = "The turn was stopped before this call had a result. Check what it did before you repeat it.";
    await transcript.addResult(next.call, { output, isError: true });
  }
  if (followUp.message?.compact) return transcript.add({ kind: "compact", order: followUp.id });
  const reason = followUp.message ? "follow-up" : "notification";
  const { name = "", args } = followUp.message?.skill ?? {};
  const skill = findSkill(run.setup.skills ?? [], name);
  const text = [
    followUpText(run.folder, followUp, failure),
    ...(skill ? [await skillText(context, skill, args)] : []),
  ].join("\n\n");
  await transcript.add({ kind: "note", reason, text, order: followUp.id });
}
