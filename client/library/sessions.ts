import pLimit from "p-limit";
import * as z from "zod";
import { findRun } from "../../project/records/catalog.js";
import { timeOfControl } from "../../project/records/control-store.js";
import { UsageError } from "../../protocol/errors.js";
import { asJson } from "../../protocol/json.js";
import type { RunOptions } from "../../protocol/runs/options.js";
import type { SessionListing, TurnReport } from "../../protocol/sessions/report.js";
import { checkKnownOptions, checkSessionOptions, PROJECT_OPTIONS } from "../runs/options.js";
import { SessionFeed, type SessionUpdate } from "../sessions/feed.js";
import { beginHeadlessTurn } from "../sessions/headless.js";
import * as listing from "../sessions/listing.js";
import { readMessage } from "../sessions/message.js";
import * as sessions from "../sessions/session.js";
import { latestTurn, type Turn } from "../sessions/turn-report.js";
import { callerOf, checkTexts } from "./calls.js";
import { steering } from "./steering.js";
import type { ProjectOptions, SendOptions, Session } from "./types.js";

const SEND_OPTIONS = {
  attachment: z.string().optional(),
  ultraloop: z.boolean().optional(),
  agent: z.string().optional(),
  detach: z.boolean().optional(),
};

/** A session that is not `isEntered` takes this process's options and environment with its first message. */
function handleOf(session: sessions.Session, given: RunOptions, { isEntered }: { isEntered: boolean }): Session {
  const caller = callerOf(given);
  const common = steering(session.id, caller);
  // Calls take effect in the order in which they were made, even if the caller awaits none of them.
  const inOrder = pLimit(1);
  let entered = isEntered ? session : undefined;

  const folder = findRun(caller.cwd, session.id, ["session"]);
  const follow = (turn: Turn): AsyncIterable<SessionUpdate[]> => new SessionFeed(folder).follow(turn.id);

  async function resultOf(turn: Turn): Promise<TurnReport> {
    for await (const _updates of follow(turn));
    return asJson(session.report(turn));
  }

  async function sendMessage(message: string, options: SendOptions = {}): Promise<TurnReport> {
    checkTexts({ message });
    checkKnownOptions(options, SEND_OPTIONS);
    if (options.agent !== undefined && options.ultraloop)
      throw new UsageError(
        "ultraloop authorizes the main agent, and agent names a role in its place. Give one of them.",
      );
    const read = readMessage(message, options.attachment);
    const turn = await inOrder(async () => {
      entered ??= await sessions.Session.enter({ ...given, ...caller, session: session.id });
      return beginHeadlessTurn(entered, read, options);
    });
    return options.detach ? asJson(session.report(turn)) : resultOf(turn);
  }

  function send(message: string, options?: SendOptions): Promise<TurnReport>;
  function send(task: string, message: string): Promise<void>;
  function send(first: string, second?: SendOptions | string): Promise<unknown> {
    return typeof second === "string" ? common.send(first, second) : sendMessage(first, second);
  }

  const halt = (how: "pause" | "stop") => () =>
    inOrder(async () => {
      if (session.turns.length === 0) return undefined;
      await session[how]();
      return asJson(session.report());
    });

  return {
    ...common,
    send,
    async *events() {
      const turn = await inOrder(() => latestTurn(folder));
      const since = timeOfControl(turn.id);
      for await (const updates of follow(turn))
        for (const { event, run = session.id } of updates)
          if (event.at >= since) yield asJson({ runId: run, ...event });
    },
    result: async () => resultOf(await inOrder(() => latestTurn(folder))),
    report: () => asJson(session.report()),
    pause: halt("pause"),
    stop: halt("stop"),
  };
}

/** Begins a conversation with the main agent. `budget` applies to each turn. */
export async function startSession(options: RunOptions = {}): Promise<Session> {
  checkSessionOptions(options);
  return handleOf(await sessions.Session.enter(options), options, { isEntered: true });
}

/** Opens the session that an id, a unique prefix or `last` names. The options apply from its next message. */
export function openSession(session: string, options: RunOptions = {}): Session {
  checkTexts({ session });
  checkSessionOptions(options);
  return handleOf(sessions.Session.open(session, options), options, { isEntered: false });
}

/** Continues a session's latest turn, and the run that it waits for. A turn that failed or was stopped is retried. */
export async function resumeSession(session: string, options: RunOptions = {}): Promise<Session> {
  const handle = openSession(session, options);
  await sessions.Session.open(handle.id, options).resume();
  return handle;
}

/** The project's sessions that have had a message, the last used first. */
export async function listSessions(options: ProjectOptions = {}): Promise<SessionListing[]> {
  checkKnownOptions(options, PROJECT_OPTIONS);
  const { cwd, onNotice } = callerOf(options);
  const found = listing.listSessions(cwd);
  for (const problem of found.problems) onNotice({ kind: "warning", text: problem });
  return found.sessions;
}
