import { addUsage, NO_USAGE, sumUsage, tokensOf, type Usage } from "../work/usage.js";
import type { RunProgress, TaskProgress } from "./progress.js";

/** The groups whose finished agents predict this one's cost, the most alike first. */
function groupsOf({ phase, usage }: TaskProgress): string[] {
  const ofPhase = JSON.stringify(phase ?? null);
  // Reused agents end first and cost nothing, so they say little of one that is paying.
  return tokensOf(usage) > 0 ? [`paid ${ofPhase}`, "paid", ofPhase, "all"] : [ofPhase, "all"];
}

function stillToPay(total: Usage, count: number, spent: Usage): Usage {
  const rest = (sum: number, own: number): number => Math.max(0, sum / count - own);
  return {
    inputTokens: rest(total.inputTokens, spent.inputTokens),
    outputTokens: rest(total.outputTokens, spent.outputTokens),
    costUsd: total.costUsd === null || spent.costUsd === null ? null : rest(total.costUsd, spent.costUsd),
  };
}

/**
 * What the run will have cost once the agents that the script has asked for so far are done, if each costs the mean of
 * the completed ones like it. `undefined` while there is nothing to go by, or nothing more to pay.
 */
export function projectUsage({ tasks, spending }: RunProgress): Usage | undefined {
  const agents = [...tasks.values()].filter(({ kind }) => kind === "agent");
  const groups = new Map<string, { total: Usage; count: number }>();
  for (const agent of agents.filter(({ state }) => state === "completed")) {
    for (const name of groupsOf(agent)) {
      const group = groups.get(name) ?? { total: { ...NO_USAGE }, count: 0 };
      addUsage(group.total, agent.usage);
      group.count++;
      groups.set(name, group);
    }
  }
  const rest = sumUsage(
    agents.flatMap((agent) => {
      const group = agent.endedAt === undefined && groupsOf(agent).flatMap((name) => groups.get(name) ?? [])[0];
      return group ? [stillToPay(group.total, group.count, agent.usage)] : [];
    }),
  );
  return tokensOf(rest) > 0 ? sumUsage([rest, ...spending.values()]) : undefined;
}
