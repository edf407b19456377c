import type { OpenedRun } from "../../protocol/runs/activities.js";
import type { RunEventBody } from "../../protocol/runs/events.js";
import type { JournalEntry, JournaledResult } from "../../protocol/runs/journal.js";
import type { Ending } from "../../protocol/runs/run.js";
import { siteOf } from "../../protocol/setup/script.js";
import type { Call, Outcome } from "../../protocol/work/calls.js";
import type { Task } from "../../protocol/work/tasks.js";
import { tokensOf } from "../../protocol/work/usage.js";
import { workspacesReadBy } from "../../protocol/work/workspaces.js";
import { submission, taskEnd } from "../task-events.js";
import { CallIds } from "./call-ids.js";
import { Deliveries } from "./deliveries.js";
import { Interpreter } from "./interpreter.js";
import type { CallRequest, GuestMessage } from "./messages.js";
import { PromptLinter } from "./prompt-lint.js";
import { Writes } from "./writes.js";

const NEVER_SETTLES =
  "The script waits on something that can never happen: a promise is pending, and no call is left to settle it.";

/** How many identical calls in a row can be taken out of a script before those after them lose their results. */
const MAX_DISPLACED = 8;

/** `agentNumber` counts the script's agents from 1, journaled ones included. */
export type LiveCall = Task<Call> & { agentNumber?: number };

/** `site` is where in the script the call is, as `file:line:column`. */
type Pending = CallRequest & { isTask: boolean; site: string };

type Setting = Pick<OpenedRun, "script" | "args" | "limits" | "pass" | "memory">;

interface Records {
  journal(entry: JournalEntry): void;
  event(body: RunEventBody, key: string): void;
  returned(json: string): void;
}

/** Runs the script, answers its calls from the journal where it can, and journals the results of the rest. */
export class ScriptRunner {
  agents = 0;
  private readonly setting: Setting;
  private readonly records: Records;
  private readonly deliveries: Deliveries;
  private readonly ids = new CallIds();
  private readonly linter = new PromptLinter();
  private readonly pending = new Map<string, Pending>();
  private readonly live: LiveCall[] = [];
  private readonly writes: Writes;
  /** The latest pass in which each workspace was changed, as format 1 recorded it. */
  private readonly changedIn: Map<string, number>;
  private interpreter!: Interpreter;
  private ending: Ending | undefined;

  constructor(setting: Setting, records: Records) {
    this.setting = setting;
    this.records = records;
    this.changedIn = new Map(setting.memory.changes);
    this.writes = new Writes(setting.memory.results.filter(({ pass }) => pass < setting.pass));
    this.deliveries = new Deliveries(setting.memory.results);
  }

  async start(pulse?: () => void): Promise<void> {
    const { script, args, limits } = this.setting;
    this.interpreter = await Interpreter.create((message, text) => this.receive(message, text), pulse);
    this.linter.learn(script.code);
    this.linter.learn(JSON.stringify(args ?? null));
    this.interpreter.start({
      script,
      args,
      tokenBudget: limits.budget?.unit === "tokens" ? limits.budget.amount : null,
    });
  }

  /** A script that has returned is not kept waiting by a timer or a question, which only it could have used. */
  get isDone(): boolean {
    if (!this.ending) return this.pending.size === 0;
    return this.ending.kind === "failed" || this.forgottenCalls().next().done === true;
  }

  get hasResults(): boolean {
    return !this.deliveries.isEmpty;
  }

  /** The calls that the journal could not answer, since this was last asked. */
  takeLiveCalls(): LiveCall[] {
    return this.live.splice(0).filter(({ id }) => this.pending.has(id));
  }

  arrive(id: string, outcome: Outcome): void {
    this.deliveries.arrive(id, outcome);
  }

  /** Gives the script its next result, and says whether there was one. */
  deliverNext(): boolean {
    const ready = this.deliveries.next();
    const request = ready && this.pending.get(ready.id);
    if (!ready || !request) return ready !== undefined;
    const { id, outcome, pass = this.setting.pass } = ready;
    const { call } = request;
    this.pending.delete(id);
    if (ready.pass === undefined) this.records.journal({ kind: call.kind, id, pass, outcome });
    else if (pass < this.setting.pass) this.records.journal({ kind: "reuse", id, pass: this.setting.pass });
    this.writes.delivered.add({ id, pass, outcome }, request.scopePath);
    if (request.isTask) {
      const reused = pass < this.setting.pass || outcome.isReused;
      this.records.event({ type: "task.ended", task: id, ...taskEnd(call, outcome), reused }, `${id}/ended`);
    }
    const failure = outcome.kind === "failed" ? { cause: outcome.cause, error: outcome.error } : undefined;
    const { json = "null" } = outcome;
    this.linter.learn(json);
    this.interpreter.deliver({ id, tokens: tokensOf(outcome.usage), failure }, json);
    return true;
  }

  finish(): Ending {
    this.interpreter.reportUnhandled();
    return this.ending ?? { kind: "failed", error: NEVER_SETTLES };
  }

  private receive(message: GuestMessage, text: string): string {
    if (message.type === "call") return this.accept(message, siteOf(text) ?? "script");
    if (message.type === "withdraw") this.pending.delete(message.id);
    else if (message.type === "returned") this.takeResult(text);
    else if (message.type === "failed") this.ending = { kind: "failed", error: text };
    else if (message.event.type === "warning") this.warn(message.event.text);
    else this.records.event(message.event, this.ids.next(message.event, "event"));
    return "";
  }

  private accept(request: CallRequest, site: string): string {
    const { call, options, scope } = request;
    const id = this.ids.next(call, scope, (idAt) => this.countDisplaced(request, idAt));
    const submitted = submission(id, call, options);
    this.pending.set(id, { ...request, site, isTask: submitted !== undefined });
    if (submitted) this.records.event(submitted, `${id}/submitted`);
    const mistake = call.kind === "agent" && this.linter.find(call.prompt);
    if (mistake) this.warn(`${site}: the prompt contains "${mistake}". Check the values that are put into it.`);

    const agentNumber = call.kind === "agent" ? ++this.agents : undefined;
    const { memory, pass } = this.setting;
    const result = this.deliveries.find(id);
    const unseen = this.unseenWrites(request, id);
    const changedIn = Math.max(0, ...workspacesReadBy(call).map((workspace) => this.changedIn.get(workspace) ?? 0));
    const isStale = result !== undefined && this.lastUsedIn(result) < changedIn;
    if (unseen.length === 0 && !isStale && this.deliveries.claim(id)) return id;
    if (result && !isStale) this.records.journal({ kind: "outdated", id, pass, files: [] });
    this.live.push({
      id,
      call,
      options: { ...options, label: submitted?.label },
      notBefore: isStale ? pass : memory.discards[id],
      unseen: unseen.length > 0 ? unseen : undefined,
      outdated: memory.outdated[id],
      agentNumber,
    });
    return id;
  }

  private lastUsedIn({ id, pass }: JournaledResult): number {
    return Math.max(pass, this.setting.memory.reuses[id] ?? 0);
  }

  /** The writes before the call that its earlier work knew nothing of. A result that this pass has used stands. */
  private unseenWrites({ call, scopePath }: CallRequest, id: string): string[] {
    const result = this.deliveries.find(id);
    const seen = result ? (result.outcome.basis?.seen ?? 0) : this.setting.memory.unfinished[id];
    const pass = result ? this.lastUsedIn(result) : this.setting.pass - 1;
    if (seen === undefined || pass === this.setting.pass) return [];
    return this.writes.unseenBy({ workspaces: workspacesReadBy(call), scopePath, seen, pass });
  }

  /**
   * Identical calls are numbered in their order, so if an earlier one has gone from the script, the next id is that of a
   * result from before writes that this call comes after. Gives how many ids to skip for the one that fits best.
   */
  private countDisplaced(request: CallRequest, idAt: (offset: number) => string): number {
    let best = { offset: 0, unseen: Infinity };
    for (let offset = 0; offset <= MAX_DISPLACED && best.unseen > 0; offset++) {
      const id = idAt(offset);
      const hasResult = this.deliveries.find(id) !== undefined;
      if (!hasResult && (offset === 0 || !(id in this.setting.memory.unfinished))) break;
      const unseen = this.unseenWrites(request, id).length;
      if (unseen < best.unseen) best = { offset, unseen };
    }
    return best.offset;
  }

  private takeResult(json: string): void {
    this.ending = { kind: "returned" };
    this.records.returned(json);
    for (const { site } of this.forgottenCalls()) {
      this.warn(
        `${site}: the script returned before this call had finished, so the run waits for it. Is an await missing?`,
      );
    }
  }

  private *forgottenCalls(): Generator<Pending> {
    for (const request of this.pending.values()) {
      if (request.call.kind !== "timer" && request.call.kind !== "question") yield request;
    }
  }

  private warn(text: string): void {
    this.records.event({ type: "warning", text }, `warning/${text}`);
  }
}
