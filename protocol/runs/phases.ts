import { addUsage, NO_USAGE, type Usage } from "../work/usage.js";
import type { RunProgress, TaskProgress } from "./progress.js";

export interface PhaseTotals {
  /** `null` for the tasks that are in no phase. */
  title: string | null;
  agents: number;
  jobs: number;
  usage: Usage;
}

export interface Phase extends PhaseTotals {
  tasks: TaskProgress[];
  /** How many tasks have ended, including the failed ones. */
  ended: number;
  failed: number;
}

export const NO_PHASE = "(no phase)";

/** The phases in the order in which the script reached them, and then the `planned` ones that it has not. */
export function phasesOf(progress: RunProgress, planned: readonly { title: string }[] = []): Phase[] {
  const phases = new Map<string | null, Phase>();
  for (const title of [...progress.phases, ...planned.map((phase) => phase.title)]) {
    phases.set(title, { title, agents: 0, jobs: 0, usage: { ...NO_USAGE }, tasks: [], ended: 0, failed: 0 });
  }
  for (const task of progress.tasks.values()) {
    const phase = phases.get(task.phase ?? null);
    if (!phase) continue;
    phase.tasks.push(task);
    if (task.kind === "agent") phase.agents++;
    if (task.kind === "job") phase.jobs++;
    if (task.endedAt !== undefined) phase.ended++;
    if (task.error !== undefined) phase.failed++;
    addUsage(phase.usage, task.usage);
  }
  return [...phases.values()];
}
