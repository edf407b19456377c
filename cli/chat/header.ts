import type { SessionFeed } from "../../client/sessions/feed.js";
import type { TaskProgress } from "../../protocol/runs/progress.js";
import { MAIN } from "../../protocol/sessions/channels.js";
import { headline } from "../../protocol/text.js";
import { stateOf } from "../../protocol/wording/tasks.js";
import { shortId } from "../../protocol/work/tasks.js";
import { bold, caution, dim, sanitize, wrap } from "../views/style.js";
import { table } from "../views/table.js";
import { elapsed, isInProgress, isUnhealthy, spinner, styleOf, urgencyOf } from "../views/task-style.js";

interface Member {
  task: TaskProgress;
  depth: number;
}

/** The tasks of the open channels, each child under its parent. A run is followed by its tasks that are in progress. */
function flockOf(feed: SessionFeed, parent = MAIN, depth = 0): Member[] {
  const { state, progress, run } = feed;
  const steps = state.channels.flatMap((channel) =>
    channel.parent === parent && !channel.isClosed ? channel.steps : [],
  );
  return steps.flatMap(({ task: id }) => {
    const task = progress.tasks.get(id);
    if (!task) return [];
    const ofRun = task.kind === "run" ? [...(run?.progress.tasks.values() ?? [])] : [];
    const inProgress = ofRun.filter(isInProgress);
    const below = flockOf(feed, id, depth + 1);
    return [{ task, depth }, ...inProgress.map((one) => ({ task: one, depth: depth + 1 })), ...below];
  });
}

function labelOf({ kind, label, phase }: TaskProgress, { run }: SessionFeed): string {
  if (kind !== "run") return phase ? `${headline(phase, 30)}: ${label}` : label;
  const tasks = [...(run?.progress.tasks.values() ?? [])];
  return `${label}, ${tasks.filter(({ endedAt }) => endedAt !== undefined).length}/${tasks.length} tasks done`;
}

function stateCounts(members: Member[]): string {
  const counts = new Map<string, number>();
  for (const { task } of members) {
    const word = isUnhealthy(task) ? `${task.health}` : task.state;
    if (task.kind !== "run") counts.set(word, (counts.get(word) ?? 0) + 1);
  }
  return [...counts].map(([word, count]) => `${count} ${word}`).join(", ");
}

/** The list of tasks above the composer. If not all fit, tasks that need attention are kept and ended ones dropped. */
export function flockLines(feed: SessionFeed, now: number, maxRows: number): string[] {
  const members = flockOf(feed);
  if (members.length === 0) return [];
  const urgency = ({ task }: Member): number => (task.kind === "run" ? -1 : urgencyOf(task));
  const kept = new Set(members.toSorted((a, b) => urgency(a) - urgency(b)).slice(0, maxRows));
  const shown = members.filter((member) => kept.has(member));
  const rows = table(
    shown.map(({ task, depth }) => [
      "  ".repeat(depth) + shortId(task.id),
      sanitize(headline(task.role ?? task.kind, 16)),
      stateOf(task),
      elapsed(task, now),
      sanitize(labelOf(task, feed)),
    ]),
  );
  const more = members.length > shown.length ? ` (${members.length - shown.length} not shown)` : "";
  return [
    `${bold("Flock")} ${dim(stateCounts(members) + more)}`,
    ...shown.map(({ task }, index) => styleOf(task)(`  ${rows[index]}`)),
  ];
}

/** The status line that says whether the focused agent is working, or why the session is paused. */
export function activityLines(feed: SessionFeed, focus: string, now: number, width: number): string[] {
  if (feed.halt && !feed.hasSettled()) {
    const more = feed.halt.flags?.replace(/^--budget '?([^']*)'?$/, " +$1").replace(/^--/, " --") ?? "";
    return wrap(
      `Paused. ${feed.halt.reason}\n/resume${more} goes on. /cancel or a new message ends the turn.`,
      width,
      caution,
      "‖ ",
    );
  }
  const task = feed.task(focus);
  const isActive = task !== undefined && task.endedAt === undefined;
  if (!isActive && (focus !== MAIN || feed.waitingMessages.length === 0)) return [];
  if (task?.state === "input-required") return [];
  const facts = [
    isActive && elapsed(task, now),
    isActive && isUnhealthy(task) && task.health,
    focus === MAIN && "Esc cancels",
  ];
  const isCompacting = focus === MAIN && feed.state.activation?.message?.compact !== undefined;
  const doing = task?.state === "submitted" && focus !== MAIN ? "Queued" : isCompacting ? "Summing up" : "Working";
  return [`${spinner(now)} ${doing} ${dim(facts.filter(Boolean).join(" · "))}`];
}
