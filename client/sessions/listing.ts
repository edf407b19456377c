import { EITHER, findRun, readCatalog } from "../../project/records/catalog.js";
import { readStatus, sessionAwaiting } from "../../project/records/report.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import type { SessionListing } from "../../protocol/sessions/report.js";
import { headline } from "../../protocol/text.js";
import { SessionFeed } from "./feed.js";
import { readTurns } from "./turn-report.js";

function statusOf(folder: RunFolder): SessionListing["status"] {
  const feed = new SessionFeed(folder);
  feed.read();
  return feed.hasSettled() ? "idle" : readStatus(folder);
}

export function readSessionListing(folder: RunFolder): Omit<SessionListing, "updatedAt"> {
  const turns = readTurns(folder);
  const title = headline(turns[0]?.message.text ?? "", 80);
  const { createdAt } = folder.manifest();
  return { sessionId: folder.runId, title, status: statusOf(folder), turns: turns.length, createdAt };
}

/** The project's sessions, the one that was last used first, and why any others cannot be opened. */
export function listSessions(cwd: string): { sessions: SessionListing[]; problems: string[] } {
  const { runs, problems } = readCatalog(cwd, ["session"]);
  return {
    sessions: runs.map(({ folder, at }) => ({ ...readSessionListing(folder), updatedAt: new Date(at).toISOString() })),
    problems,
  };
}

/** Resolves an id, a unique prefix or `last`. For a run, `awaitedBy` is the session whose turn waits for it. */
export function identify(cwd: string, reference: string): { id: string; isSession: boolean; awaitedBy?: string } {
  const folder = findRun(cwd, reference, EITHER);
  return { id: folder.runId, isSession: folder.isSession, awaitedBy: sessionAwaiting(folder)?.runId };
}
