import type { PruneResult } from "../../client/history/prune.js";
import type { Spending, UsageReport } from "../../client/history/usage.js";
import type { RunHeader, RunListing } from "../../protocol/runs/listings.js";
import { formatCount, formatDuration, headline, plural } from "../../protocol/text.js";
import { localTime } from "../../protocol/wording/format.js";
import { describeCost, type Usage } from "../../protocol/work/usage.js";
import { table } from "./table.js";

export const NO_RUNS = "This project has no runs yet. Try one: stepflow run audit --rehearse";

export function statusText({ status, rehearsal }: RunHeader): string {
  return rehearsal ? `${status} (rehearsal)` : status;
}

function costText(usage: Usage): string {
  const cost = describeCost(usage, "");
  return cost ? `${usage.estimated ? "about " : ""}${cost}` : "unknown";
}

function agentsText({ total, failed }: NonNullable<RunListing["agents"]>): string {
  return formatCount(total) + (failed > 0 ? ` (${formatCount(failed)} failed)` : "");
}

export function runLines(runs: RunListing[], { all }: { all?: boolean }): string[] {
  const rows = runs.map((run) => [
    run.runId,
    statusText(run),
    localTime(run.createdAt),
    run.durationMs === null ? "?" : formatDuration(run.durationMs),
    run.agents ? agentsText(run.agents) : "?",
    run.usage ? costText(run.usage) : "?",
    headline(run.name, 60),
    ...(all ? [run.project] : []),
  ]);
  return table([
    ["RUN", "STATUS", "STARTED", "DURATION", "AGENTS", "COST", "NAME", ...(all ? ["PROJECT"] : [])],
    ...rows,
  ]);
}

export function usageLines(
  { total, days, workflows, models, projects }: UsageReport,
  { all }: { all?: boolean },
): string[] {
  const row = (name: string, sum: Spending): string[] => [
    name,
    formatCount(sum.inputTokens),
    formatCount(sum.outputTokens),
    costText(sum),
  ];
  const section = <T extends Spending>(title: string, sums: T[], nameOf: (sum: T) => string): string[][] => [
    [title, "TOKENS IN", "TOKENS OUT", "COST"],
    ...sums.map((sum) => row(nameOf(sum), sum)),
    ["", "", "", ""],
  ];
  return table([
    ...section("DAY", days, ({ day }) => day),
    ...section("WORKFLOW", workflows, ({ workflow }) => headline(workflow ?? "(sessions)", 60)),
    ...section("MODEL", models, ({ model }) => headline(model ?? "(not recorded)", 60)),
    ...(all ? section("PROJECT", projects, ({ project }) => project) : []),
    row("Total", total),
  ]);
}

export function pruneLines({ dryRun, removed, kept }: PruneResult, { all }: { all?: boolean }): string[] {
  const [remove, keep] = dryRun ? ["Would remove", "Would keep"] : ["Removed", "Kept"];
  const nameOf = ({ id, project }: PruneResult["removed"][number]): string => (all ? `${id} in ${project}` : id);
  const counts = (["run", "session"] as const).map((noun) =>
    plural(removed.filter(({ kind }) => kind === noun).length, noun),
  );
  return [
    ...removed.map((records) => `${remove} ${nameOf(records)}`),
    ...kept.map((records) => `${keep} ${nameOf(records)}: ${records.reason}`),
    removed.length + kept.length > 0 ? `${remove} ${counts.join(" and ")}.` : "No run or session is that old.",
  ];
}
