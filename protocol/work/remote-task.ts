// What a transcript records of the work that a remote agent does for it.
import { isFollowUp, type RemoteStep, type TranscriptEntry } from "./transcript.js";

type Step<S extends RemoteStep["step"]> = Extract<RemoteStep, { step: S }>;

/** A message to a remote agent that has no result on record, so its task may still be working. */
export interface OpenMessage extends Step<"message"> {
  /** The name of the role that sent it. */
  role: string;
  /** Unset until the remote agent has acknowledged the message. */
  task?: Step<"task">;
  /** The latest question. `line` is its position in the transcript. */
  question?: Step<"question"> & { line: number; answer?: Step<"answer">; isAnswered?: true };
  /** The agent has ended since it last followed the task, so stepflow may have cancelled that. */
  isAbandoned?: true;
  /** The task had failed or was unknown. Its server's operator may have mended that since, so a retry looks at it first. */
  hasFailed?: true;
  /** The agent has started over or was given a follow-up since, so the task's result is no longer wanted. */
  isSuperseded?: true;
}

function withStep(open: OpenMessage, entry: RemoteStep, line: number): OpenMessage | undefined {
  const { question } = open;
  switch (entry.step) {
    case "task":
      return { ...open, task: entry, pass: entry.pass, isAbandoned: undefined, hasFailed: undefined };
    case "question":
      return { ...open, question: { ...entry, line } };
    case "answer":
      return { ...open, question: question && { ...question, answer: entry } };
    case "answered":
      return { ...open, question: question && { ...question, isAnswered: true } };
    default:
      return entry.step === "closed" && entry.error !== undefined ? { ...open, hasFailed: true } : undefined;
  }
}

/** `entries` are all of a transcript's, since a remote task outlasts a restart of its agent. */
export function openMessageOf(entries: readonly TranscriptEntry[]): OpenMessage | undefined {
  let open: OpenMessage | undefined;
  let role = "";
  for (const [line, entry] of entries.entries()) {
    if (entry.kind === "start") role = entry.role;
    if (entry.kind === "remote" && entry.step === "message") open = { ...entry, role };
    else if (!open || entry.kind === "reply") open = undefined;
    else if (entry.kind === "remote") open = withStep(open, entry, line);
    else if (entry.kind === "end") open.isAbandoned = true;
    else if (entry.kind === "start" || isFollowUp(entry)) open.isSuperseded = true;
  }
  return open;
}
