import { extname, resolve } from "node:path";
import { type Catalog, readOrReport } from "../../project/records/catalog.js";
import { readProgress } from "../../project/records/report.js";
import { UsageError } from "../../protocol/errors.js";
import { activeMs } from "../../protocol/runs/active-time.js";
import type { RunHeader, RunListing } from "../../protocol/runs/listings.js";
import { buildReport } from "../../protocol/runs/report.js";
import { EXIT_CODES, isAtWork } from "../../protocol/runs/status.js";
import { listingOf } from "../inspect.js";
import { projectsIn, recordsIn, timeAgo } from "./scope.js";

export interface RunFilter {
  all?: boolean;
  /** Each may be a list with commas. */
  status?: string[];
  script?: string;
  since?: string;
  olderThan?: string;
}

type Entry = Catalog["runs"][number];

function parseStatuses(given: string[]): string[] {
  const known = Object.keys(EXIT_CODES);
  const statuses = given.flatMap((list) => list.split(",")).map((word) => word.trim());
  const unknown = statuses.find((word) => !known.includes(word));
  if (unknown === undefined) return statuses;
  throw new UsageError(`--status cannot be "${unknown}". Give any of: ${known.join(", ")}.`);
}

function isOfScript({ folder, manifest }: Entry, script: string, cwd: string): boolean {
  return manifest.name === script || (extname(script) !== "" && folder.runSetup().script.path === resolve(cwd, script));
}

/** Reads the events and not the report, which holds a result of any size. */
function totalsOf(
  { folder, manifest }: Entry,
  { status }: RunHeader,
): Pick<RunListing, "durationMs" | "usage" | "agents"> {
  const events = folder.events().entries;
  const { usage, agents } = buildReport(manifest, readProgress(folder, events), status);
  return { durationMs: activeMs(events, isAtWork(status) ? Date.now() : undefined), usage, agents };
}

/** The runs that pass the filter, newest first, and what could not be read. */
export async function findRuns(cwd: string, filter: RunFilter): Promise<{ runs: RunListing[]; problems: string[] }> {
  const { script, since, olderThan } = filter;
  const statuses = filter.status && parseStatuses(filter.status);
  const from = since === undefined ? -Infinity : timeAgo(since, "--since");
  const to = olderThan === undefined ? Infinity : timeAgo(olderThan, "--older-than");
  const problems: string[] = [];
  const rowOf = (entry: Entry): RunListing | undefined => {
    if (entry.at < from || entry.at >= to || (script !== undefined && !isOfScript(entry, script, cwd)))
      return undefined;
    const listing = listingOf(entry);
    if (statuses && !statuses.includes(listing.status)) return undefined;
    const totals = readOrReport(entry.folder.path, problems, () => totalsOf(entry, listing));
    return { ...listing, project: entry.folder.projectRoot, durationMs: null, usage: null, agents: null, ...totals };
  };
  const entries = recordsIn(await projectsIn(cwd, filter, problems), ["run"], problems);
  const runs = entries.flatMap((entry) => readOrReport(entry.folder.path, problems, () => rowOf(entry)) ?? []);
  return { runs, problems };
}
