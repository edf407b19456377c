import type { RunFolder } from "../../project/records/run-folder.js";
import { type ChannelPlan, hasSubagents, RESULT_CHARS, type Step } from "../../protocol/sessions/channels.js";
import { asData, fromStepflow } from "../../protocol/sessions/markup.js";
import type { Notification, UserAction } from "../../protocol/sessions/turns.js";
import { excerpt, plural, someOf } from "../../protocol/text.js";
import type { Matches } from "../../protocol/work/calls.js";
import { tokensOf } from "../../protocol/work/usage.js";

type ReportedStep = Omit<Step, "call">;

const MAX_UNDONE_FILES = 100;

function matchesText(job: string, { lines, more, last }: Matches): string {
  const rest = more > 0 ? [`${plural(more, "more line")} matched.`] : [];
  const found = lines.length > 0 ? [`job: the watch on ${job} matched:`, asData(lines.join("\n"))] : [];
  return [...found, ...rest, ...(last ? [`job: the watch on ${job} has ended. ${last}`] : [])].join("\n");
}

function questionText(task: string, question: string): string {
  const how = `Answer with subagent_control, child_id "${task}" and the action "answer". It waits until you do.`;
  return `${task} is input-required. It asks you:\n${asData(question)}\n${how}`;
}

function stepText(folder: RunFolder, mode: ChannelPlan["mode"], { task, label, question, end }: ReportedStep): string {
  if (question !== undefined) return questionText(task, question);
  if (!end) return `${task} has not ended.`;
  if (mode === "run")
    return `The run ${label} is ${end.state}. If the user wants it finished, give workflow that resumeFromRunId.`;
  const { state, usage, error, exitCode, result, matches } = end;
  // These differ in each run, and would make a script's agent miss the store, so only a session gets them.
  const details = `, after ${plural(tokensOf(usage), "token")}. Its transcript is ${folder.transcriptPath(task)}`;
  const head = hasSubagents({ mode })
    ? `${task} ${state}${folder.isSession ? details : "."}`
    : `job: ${task} ${exitCode === undefined ? state : `exited with ${exitCode}`}. job_output gives all of its output.`;
  const body = [error, result].filter(Boolean).join("\n\n");
  return [...(matches ? [matchesText(task, matches)] : []), head, ...(body ? [asData(body)] : [])].join("\n");
}

/** The state and result of each task in a channel, as text for the model. */
export function channelText(
  folder: RunFolder,
  { mode, steps }: Pick<ChannelPlan, "mode"> & { steps: ReportedStep[] },
): string {
  return steps.map((step) => stepText(folder, mode, step)).join("\n\n");
}

function actionText(action: UserAction, maxChars: number): string {
  if (action.kind === "undo") {
    const facts = asData(`Message: ${action.title}\nFiles: ${someOf(action.files, MAX_UNDONE_FILES)}`);
    return `The user has undone all the changes to files that followed from one of their messages. Do not make them again unless you are asked, and read these files again before you rely on them.\n${facts}`;
  }
  const ending = action.exitCode === null ? "and canceled it" : `which exited with ${action.exitCode}`;
  return `The user ran a command of their own, ${ending}.\n${asData(`$ ${action.command}\n${excerpt(action.output, maxChars)}`)}`;
}

function notificationText(folder: RunFolder, notification: Exclude<Notification, { kind: "action" }>): string {
  const text =
    notification.kind === "ended"
      ? channelText(folder, notification)
      : notification.kind === "question"
        ? questionText(notification.task, notification.text)
        : matchesText(notification.task, notification.matches);
  return fromStepflow("notification", text);
}

export function notificationTexts(folder: RunFolder, notifications: Notification[]): string[] {
  const results = notifications.flatMap((notification) => (notification.kind === "ended" ? notification.steps : []));
  const share = Math.floor(RESULT_CHARS / results.length);
  const shorten = ({ end, ...step }: ReportedStep): ReportedStep => ({
    ...step,
    end: end && { ...end, result: end.result && excerpt(end.result, share) },
  });
  const commands = notifications.filter((one) => one.kind === "action" && one.action.kind === "command");
  return notifications.map((notification) =>
    notification.kind === "action"
      ? fromStepflow("notification", actionText(notification.action, Math.floor(RESULT_CHARS / commands.length)))
      : notificationText(
          folder,
          notification.kind === "ended" && notification.steps.length < results.length
            ? { ...notification, steps: notification.steps.map(shorten) }
            : notification,
        ),
  );
}
