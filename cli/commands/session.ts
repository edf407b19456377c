import { readDetails } from "../../client/inspect.js";
import { beginHeadlessTurn, type HeadlessOptions } from "../../client/sessions/headless.js";
import { listSessions } from "../../client/sessions/listing.js";
import { readMessage } from "../../client/sessions/message.js";
import { Session, type SessionOptions } from "../../client/sessions/session.js";
import type { Turn } from "../../client/sessions/turn-report.js";
import { UsageError } from "../../protocol/errors.js";
import type { Notify } from "../../protocol/notices.js";
import { EXIT_CODES } from "../../protocol/runs/status.js";
import type { TurnReport } from "../../protocol/sessions/report.js";
import { localTime } from "../../protocol/wording/format.js";
import { type JsonFlag, type OutputFlags, printOutcome } from "../outcome.js";
import { readPipedInput } from "../piped-input.js";
import { print, printJson, say, showNotice, showWarnings } from "../terminal.js";
import { taskTable } from "../views/summary.js";
import { table } from "../views/table.js";
import { turnSummary } from "../views/turn.js";
import { pauseOnInterrupt, watchTurn } from "../watch.js";

export type SessionFlags = SessionOptions & JsonFlag & { continue?: boolean };

function openSession(
  { continue: continues, session, ...flags }: SessionFlags,
  onNotice: Notify,
  role?: string,
): Promise<Session> {
  return Session.enter({ ...flags, session: continues ? "last" : session, onNotice }, role);
}

/** Follows the turn until it ends or pauses, unless `--detach` is given. */
export async function followTurn(
  session: Session,
  turn: Turn | undefined,
  since: number,
  { json, events, detach }: OutputFlags,
): Promise<TurnReport> {
  say(`Session ${session.id}, on ${session.setup.models.default}`);
  if (!detach) await watchTurn(session, turn?.id, since, events);
  const report = session.report(turn);
  printOutcome(session.id, report, { json, events, detach });
  say(...turnSummary(report));
  if (!detach) process.exitCode ||= EXIT_CODES[report.status];
  return report;
}

/** Runs one turn without the chat. Piped input is the message if `words` is empty, and attached data otherwise. */
async function headless(words: string[], flags: SessionFlags, options: HeadlessOptions): Promise<void> {
  const piped = await readPipedInput(words.length > 0);
  const message = words.length > 0 ? readMessage(words.join(" "), piped) : readMessage(piped ?? "");
  const session = await openSession(flags, showNotice, options.agent);
  const since = Date.now();
  const turn = await beginHeadlessTurn(session, message, options).finally(() => session.leave());
  pauseOnInterrupt([session]);
  const report = await followTurn(session, turn, since, flags);
  if (flags.json) printJson(report);
}

export function prompt(words: string[], flags: SessionFlags): Promise<void> {
  return headless(words, flags, {});
}

export function ultraloop(words: string[], flags: SessionFlags): Promise<void> {
  return headless(words, flags, { ultraloop: true });
}

export function agent(role: string, words: string[], flags: SessionFlags): Promise<void> {
  return headless(words, flags, { agent: role });
}

export async function chat(flags: SessionFlags): Promise<void> {
  if (!process.stdin.isTTY || !process.stdout.isTTY)
    throw new UsageError("The chat needs a terminal. In a pipe or a script, use: stepflow prompt <text>");
  const { runChat } = await import("../chat/chat.js");
  await runChat((onNotice) => openSession(flags, onNotice));
}

export async function haltSession(how: "pause" | "stop", id: string, { json }: JsonFlag): Promise<void> {
  const session = Session.open(id, { onNotice: showNotice });
  await session[how]();
  if (json) printJson(session.report());
  say(`${how === "pause" ? "Paused" : "Stopped"} ${id}. To continue it: stepflow resume ${id}`);
}

export function showSession(id: string, { json }: JsonFlag): void {
  const report = Session.open(id).report();
  if (json) return printJson(report);
  const sections = [turnSummary(report), taskTable(readDetails(process.cwd(), id).tasks), [report.value ?? ""]];
  print(sections.flatMap((lines) => lines.join("\n").trimEnd() || []).join("\n\n"));
}

export function sessions({ json }: JsonFlag): void {
  const { sessions: listed, problems } = listSessions(process.cwd());
  showWarnings(problems);
  const rows = listed.map(({ sessionId, status, updatedAt, turns, title }) => [
    sessionId,
    status,
    localTime(updatedAt),
    `${turns}`,
    title,
  ]);
  if (json) printJson(listed);
  else if (rows.length > 0) print(...table([["SESSION", "STATUS", "LAST USED", "TURNS", "FIRST MESSAGE"], ...rows]));
  else say("This project has no sessions yet. Begin one: stepflow chat");
}
