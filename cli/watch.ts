import type { Run } from "../client/runs/run.js";
import type { Session } from "../client/sessions/session.js";
import { listInbox } from "../client/steer.js";
import type { InboxItem } from "../protocol/runs/control.js";
import type { RunEvent } from "../protocol/runs/events.js";
import { EXIT_CODES } from "../protocol/runs/status.js";
import { MAIN } from "../protocol/sessions/channels.js";
import { toolSubject } from "../protocol/wording/tool-call.js";
import { toolCallsOf } from "../protocol/work/transcript.js";
import { InlineInbox } from "./inline-inbox.js";
import { printJsonLine, say } from "./terminal.js";
import { inboxLines } from "./views/inbox.js";
import { notificationLines, sessionWarning } from "./views/notices.js";
import { ProgressLines } from "./views/progress-lines.js";

/** Makes Ctrl-C pause the work. The control message is written at once, so a second Ctrl-C can exit without waiting. */
export function pauseOnInterrupt(work: { pause(): Promise<unknown> }[]): void {
  process.once("SIGINT", () => {
    say("Pausing. Finished work is kept.");
    process.once("SIGINT", () => process.exit(EXIT_CODES.paused));
    for (const one of work) void one.pause();
  });
}

/** Prints the events of a run or session from the time `since` on, and any older inbox items that still wait. */
class EventPrinter {
  private readonly since: number;
  private readonly lines = new ProgressLines();
  private readonly shown = new Set<string>();
  private readonly waiting: Set<string>;

  constructor(id: string, since: number) {
    this.since = since;
    this.waiting = new Set(listInbox(process.cwd(), id).map((item) => item.id));
  }

  get inbox(): InboxItem[] {
    return [...this.lines.progress.inbox.values()].filter(({ id }) => this.shown.has(id));
  }

  print(event: RunEvent, isQuiet = false): void {
    const { lines, since, shown } = this;
    const line = lines.lineFor(event);
    if (line !== undefined && event.at >= since && !isQuiet) say(line);
    if (event.type !== "inbox" || shown.has(event.item.id)) return;
    if (event.at < since && !this.waiting.has(event.item.id)) return;
    shown.add(event.item.id);
    say(...inboxLines(event.item, lines.progress.tasks.get(event.item.task)?.label ?? ""));
  }
}

/** Prints a run's progress as plain lines. With `streams`, each event also goes to standard output as JSON. */
export async function watchRun(run: Run, since: number, streams = false): Promise<void> {
  const printer = new EventPrinter(run.id, since);
  const inline = new InlineInbox();
  for await (const event of run.events()) {
    if (streams) printJsonLine({ runId: run.id, ...event });
    printer.print(event);
    inline.update(printer.inbox);
  }
  inline.close();
}

/** Prints a turn's progress until the turn and its background work have ended, or the session pauses. */
export async function watchTurn(
  { id, feed }: Session,
  turn: string | undefined,
  since: number,
  streams = false,
): Promise<void> {
  const printers = new Map<string, EventPrinter>();
  const inline = new InlineInbox();
  const main = feed.transcript(MAIN);
  for await (const updates of feed.follow(turn)) {
    for (const entry of main.read()) {
      if (entry.kind === "reply" && entry.at >= since)
        say(...toolCallsOf(entry).map((call) => `> ${call.name} ${toolSubject(call)}`.trimEnd()));
    }
    for (const update of updates) {
      const { event, run = id, notification } = update;
      const printer = printers.get(run) ?? new EventPrinter(run, since);
      printers.set(run, printer);
      // Skip the main agent's start and end, which are the turn's own, and end lines that a notification replaces.
      const isMainStep = "task" in event && event.task === MAIN && event.type !== "task.health";
      printer.print(event, isMainStep || (notification?.kind === "ended" && notification.steps.length === 1));
      if (event.at < since) continue;
      if (streams) printJsonLine({ runId: run, ...event });
      const warning = sessionWarning(update);
      if (warning) say(`Warning: ${warning}`);
      if (notification && (notification.kind !== "ended" || notification.steps.length === 1))
        say(...notificationLines(notification));
    }
    inline.update([...printers.values()].flatMap(({ inbox }) => inbox));
  }
  inline.close();
}
