import { isDeepStrictEqual } from "node:util";
import { ControlStore } from "../../project/records/control-store.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import { isRecord, type Json } from "../../protocol/json.js";
import type { Notify } from "../../protocol/notices.js";
import type { Decision, InboxItem } from "../../protocol/runs/control.js";
import { passOf } from "../../protocol/runs/events.js";
import type { A2aRequest } from "../../protocol/runs/run.js";
import { openFolder } from "../runs/run.js";
import { decide } from "../steer.js";
import { StatusFeed } from "./status.js";

/** A question of the run's, with its answer if the caller or the operator has given one. */
export interface Exchange {
  question: InboxItem;
  answer?: Decision;
}

/** A run that was started over A2A. The task's id is the run's, and all of its state is in the run's records. */
export class ServedTask {
  readonly id: string;
  readonly request: A2aRequest;
  private readonly folder: RunFolder;
  private readonly shown: Set<string>;

  /** `shown` has the ids of the questions that this server has sent to any caller. */
  constructor(folder: RunFolder, request: A2aRequest, shown: Set<string>) {
    this.shown = shown;
    this.id = folder.runId;
    this.folder = folder;
    this.request = request;
  }

  follow(): StatusFeed {
    return new StatusFeed(this.folder);
  }

  /** The questions of every pass, oldest first. */
  exchanges(): Exchange[] {
    const exchanges = new Map<string, Exchange>();
    for (const event of this.folder.events().entries) {
      if (event.type !== "inbox" || event.item.kind !== "question") continue;
      const { item: question } = event;
      const controls = new ControlStore(this.folder.file("controls"), passOf(event));
      exchanges.set(question.id, { question, answer: controls.decisionOn(question.id) });
    }
    return [...exchanges.values()];
  }

  noteShown({ id }: InboxItem): void {
    this.shown.add(id);
  }

  /**
   * If no caller has seen `question`, an answer must be meant for an earlier one. This is the latest of those that timed
   * out or that the operator answered.
   */
  missedBefore(question: InboxItem): InboxItem | undefined {
    if (this.shown.has(question.id)) return undefined;
    const exchanges = this.exchanges();
    const earlier = exchanges.slice(
      0,
      exchanges.findIndex((one) => one.question.id === question.id),
    );
    return earlier.findLast(({ answer }) => !answer?.a2a)?.question;
  }

  /** Whether this very message has already started the task or answered a question. */
  hasTaken(message: Json): boolean {
    const said = (one: Json): unknown => isRecord(one) && [one["messageId"], one["parts"]];
    if (isDeepStrictEqual(said(message), said(this.request.message))) return true;
    return this.exchanges().some(({ answer }) => isDeepStrictEqual(answer?.a2a, message));
  }

  /** The message is stored in the same file as the answer, so no crash can keep one without the other. */
  async answer(question: InboxItem, text: string, message: Json, notify: Notify): Promise<void> {
    await decide(
      this.folder.projectRoot,
      { kind: "answer", run: this.id, item: question.id, text, a2a: message },
      notify,
    );
  }

  async cancel(): Promise<void> {
    await openFolder(this.folder).stop();
  }
}
