import { stripVTControlCharacters } from "node:util";
import { digest } from "../../protocol/digest.js";
import type { RunReport } from "../../protocol/runs/run.js";
import type { RunStatus } from "../../protocol/runs/status.js";
import { headline } from "../../protocol/text.js";

const LINE_WIDTH = 400;

/** What `[notify] command` reads on standard input. docs/notifications.md describes it. */
export interface Notification extends Partial<Pick<RunReport, "runId" | "usage" | "gate">> {
  /** The same if the notification is delivered again. */
  id: string;
  /** A `notice` belongs to no run. */
  event: Exclude<RunStatus, "running"> | "notice";
  at: string;
  /** The project's root. */
  project: string;
  title: string;
  text: string;
  /** The command that goes on, to be given in the project. */
  command: string;
}

export interface NotificationDraft extends Omit<Notification, "id" | "at" | "text"> {
  /** Names the fact within the project. A second notification with the same key is not sent. */
  key: string;
  lines: string[];
}

/** Models write parts of a line, so it loses whatever could start another line or drive a terminal. */
export function plainLine(text: string, width = LINE_WIDTH): string {
  return headline(stripVTControlCharacters(text).replace(/[\p{Cc}\p{Cs}\p{Bidi_Control}]/gu, " "), width);
}

export function notificationOf({ key, title, lines, ...facts }: NotificationDraft): Notification {
  return {
    id: digest(`${facts.project}\n${key}`),
    at: new Date().toISOString(),
    ...facts,
    title: plainLine(title),
    text: [...lines, `Project: ${facts.project}`].map((line) => plainLine(line)).join("\n"),
  };
}
