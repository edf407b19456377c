import { readSessionListing } from "../../client/sessions/listing.js";
import { readTurnReport, readTurns } from "../../client/sessions/turn-report.js";
import { readInbox, runAwaitedBy } from "../../project/records/report.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import type { TurnReport } from "../../protocol/sessions/report.js";
import type { WaitingItem } from "../api.js";

export interface SessionFacts {
  title: string;
  turns: number;
  /** The latest. */
  turn?: TurnReport;
  /** Set if it has nothing to do. A turn that failed or was stopped can be resumed. */
  settledAs?: "idle" | "failed" | "stopped";
  /** What waits in the run that the session waits for. */
  runInbox: WaitingItem[];
}

export function readSessionFacts(folder: RunFolder): SessionFacts {
  const { title, turns, status } = readSessionListing(folder);
  const [latest, run] = [readTurns(folder).at(-1), runAwaitedBy(folder)];
  const turn = latest && readTurnReport(folder, latest);
  const ending = turn?.status === "failed" || turn?.status === "stopped" ? turn.status : "idle";
  return { title, turns, turn, settledAs: status === "idle" ? ending : undefined, runInbox: run ? readInbox(run) : [] };
}
