import type { Answers } from "../../protocol/rehearsal/answers.js";
import type { RunExecutionState } from "../../protocol/runs/activities.js";
import type { RunEventBody } from "../../protocol/runs/events.js";
import type { JournalEntry, JournaledResult } from "../../protocol/runs/journal.js";
import type { Ending, Limits } from "../../protocol/runs/run.js";
import { authoredText } from "../../protocol/setup/script.js";
import type { Call, Outcome } from "../../protocol/work/calls.js";
import type { Reuse, Task } from "../../protocol/work/tasks.js";
import { tokensOf } from "../../protocol/work/usage.js";
import { workspacesReadBy } from "../../protocol/work/workspaces.js";
import { submission, taskEnd } from "../task-events.js";
import { AnswerMatcher } from "./answer-matcher.js";
import { CallIds } from "./call-ids.js";
import { Deliveries } from "./deliveries.js";
import { Interpreter } from "./interpreter.js";
import type { CallRequest, GuestMessage } from "./messages.js";
import { PromptLinter } from "./prompt-lint.js";
import { Writes } from "./writes.js";

const NEVER_SETTLES =
  "The script waits on something that can never happen: a promise is pending, and no call is left to settle it.";

/** How many identical calls in a row can be taken out of a script before those after them lose their results. */
const MAX_SKIPPED_IDS = 8;

export interface LiveCall extends Task<Call> {
  /** Counts the script's agents from 1, journaled ones included. */
  agentNumber?: number;
  /** The call's answer among those of a rehearsal or a test, as it was written. */
  matched?: { key: string; given: unknown };
}

/** `site` is where in the script the call is, as `file:line:column`. */
type Pending = CallRequest & { isTask: boolean; site: string };

interface ScriptInput extends Pick<RunExecutionState, "script" | "args" | "reuse" | "pass" | "journalState"> {
  limits: Pick<Limits, "budget">;
  answers?: Answers;
}

interface Records {
  journal(entry: JournalEntry): void;
  event(body: RunEventBody, key: string): void;
  returned(json: string): void;
}

/** Runs the script, answers its calls from the journal where it can, and journals the results of the rest. */
export class ScriptRunner {
  agents = 0;
  private readonly input: ScriptInput;
  private readonly records: Records;
  private readonly deliveries: Deliveries;
  private readonly ids = new CallIds();
  private readonly linter = new PromptLinter();
  private readonly pending = new Map<string, Pending>();
  private readonly live: LiveCall[] = [];
  private readonly writes: Writes;
  private readonly answers: AnswerMatcher | undefined;
  /** The latest pass in which each workspace was changed, as format 1 recorded it. */
  private readonly changedIn: Map<string, number>;
  private interpreter!: Interpreter;
  private ending: Ending | undefined;

  constructor(input: ScriptInput, records: Records) {
    this.input = input;
    this.records = records;
    this.answers = input.answers && new AnswerMatcher(input.answers, input.journalState.answers);
    this.changedIn = new Map(input.journalState.changes);
    this.writes = new Writes(input.journalState.results.filter(({ pass }) => pass < input.pass));
    this.deliveries = new Deliveries(input.journalState.results);
  }

  async createInterpreter(reportAlive?: () => void): Promise<void> {
    this.interpreter = await Interpreter.create((message, text) => this.receive(message, text), reportAlive);
  }

  /** Runs the script until it first waits. */
  start(): void {
    const { script, args, limits } = this.input;
    this.linter.learn(authoredText(script));
    this.linter.learn(JSON.stringify(args ?? null));
    this.interpreter.start({
      script,
      args,
      tokenBudget: limits.budget?.unit === "tokens" ? limits.budget.amount : null,
    });
  }

  /** Whether the script is done. Once it has returned, pending timers and questions are not waited for. */
  get isDone(): boolean {
    if (!this.ending) return this.pending.size === 0;
    return this.ending.kind === "failed" || this.forgottenCalls().next().done === true;
  }

  get hasResults(): boolean {
    return !this.deliveries.isEmpty;
  }

  /** Returns the calls made since the previous invocation that the journal could not answer. */
  takeLiveCalls(): LiveCall[] {
    return this.live.splice(0).filter(({ id }) => this.pending.has(id));
  }

  arrive(id: string, outcome: Outcome): void {
    this.deliveries.arrive(id, outcome);
  }

  /** Delivers the next result to the script, and returns whether there was one. */
  deliverNext(): boolean {
    const ready = this.deliveries.next();
    const request = ready && this.pending.get(ready.id);
    if (!ready || !request) return ready !== undefined;
    const { id, outcome, pass = this.input.pass } = ready;
    const { call } = request;
    this.pending.delete(id);
    if (ready.pass === undefined) this.records.journal({ kind: call.kind, id, pass, outcome });
    else if (pass < this.input.pass) this.records.journal({ kind: "reuse", id, pass: this.input.pass });
    this.writes.delivered.add({ id, pass, outcome }, request.scopePath);
    if (request.isTask) {
      const end = taskEnd(call, outcome);
      const reused = pass < this.input.pass || outcome.isReused || end.reused;
      this.records.event({ type: "task.ended", task: id, ...end, reused }, `${id}/ended`);
    }
    const failure = outcome.kind === "failed" ? { cause: outcome.cause, error: outcome.error } : undefined;
    const { json = "null" } = outcome;
    this.linter.learn(json);
    const isPlaceholder = outcome.kind === "completed" && outcome.isPlaceholder;
    this.interpreter.deliver({ id, tokens: tokensOf(outcome.usage), failure, isPlaceholder }, json);
    return true;
  }

  finish(): Ending {
    this.interpreter.reportUnhandled();
    for (const warning of this.answers?.unused() ?? []) this.records.event(warning, `unused/${warning.unusedAnswer}`);
    return this.ending ?? { kind: "failed", error: NEVER_SETTLES };
  }

  private receive(message: GuestMessage, text: string): string {
    if (message.type === "call") return this.accept(message, this.interpreter.sites.of(text) ?? "script");
    if (message.type === "withdraw") this.pending.delete(message.id);
    else if (message.type === "returned") this.takeResult(text);
    else if (message.type === "failed") this.ending = { kind: "failed", error: text };
    else if (message.event.type === "warning") this.warn(message.event.text);
    else this.records.event(message.event, this.ids.next(message.event, "event"));
    return "";
  }

  private accept(request: CallRequest, site: string): string {
    const { call, options, scope } = request;
    const id = this.ids.next(call, scope, (idAt) => this.idsToSkip(request, idAt));
    const submitted = submission(id, call, options);
    this.pending.set(id, { ...request, site, isTask: submitted !== undefined });
    if (submitted) this.records.event(submitted, `${id}/submitted`);
    const mistake = call.kind === "agent" && this.linter.find(call.prompt);
    if (mistake) this.warn(`${site}: the prompt contains "${mistake}". Check the values that are put into it.`);

    const agentNumber = call.kind === "agent" ? ++this.agents : undefined;
    const reuse = this.reuseFor(request);
    const { journalState, pass } = this.input;
    const matched = this.answers?.take(id, call, options);
    if (matched) this.records.journal({ kind: "answer", id, pass, key: matched.key, position: matched.position });
    const result = this.deliveries.find(id);
    const unseen = this.unseenWrites(request, id);
    const changedIn = Math.max(0, ...workspacesReadBy(call).map((workspace) => this.changedIn.get(workspace) ?? 0));
    const isStaleByFormat1 = result !== undefined && this.lastUsedIn(result) < changedIn;
    if (unseen.length === 0 && !isStaleByFormat1 && this.deliveries.claim(id)) return id;
    if (result && !isStaleByFormat1) this.records.journal({ kind: "outdated", id, pass, files: [] });
    this.live.push({
      id,
      call,
      options: { ...options, label: submitted?.label ?? options.label },
      notBefore: isStaleByFormat1 ? pass : journalState.discards[id],
      unseen: unseen.length > 0 ? unseen : undefined,
      outdated: journalState.outdated[id],
      agentNumber,
      reuse,
      matched,
    });
    return id;
  }

  private reuseFor({ call, options }: CallRequest): Reuse | undefined {
    const { reuse, script } = this.input;
    const isOn = reuse !== "off" && (options.reuse ?? (reuse !== undefined || script.meta.reuse));
    return call.kind === "agent" && isOn ? { occurrence: this.ids.countInRun(call) } : undefined;
  }

  private lastUsedIn({ id, pass }: JournaledResult): number {
    return Math.max(pass, this.input.journalState.reuses[id] ?? 0);
  }

  /**
   * The ids of earlier calls whose writes this call did not see when it last ran. Empty if this pass has already used
   * the call's result.
   */
  private unseenWrites({ call, scopePath }: CallRequest, id: string): string[] {
    const result = this.deliveries.find(id);
    const seen = result ? (result.outcome.basis?.seen ?? 0) : this.input.journalState.unfinished[id];
    const pass = result ? this.lastUsedIn(result) : this.input.pass - 1;
    if (seen === undefined || pass === this.input.pass) return [];
    return this.writes.unseenBy({ workspaces: workspacesReadBy(call), scopePath, seen, pass });
  }

  /**
   * Identical calls are numbered in order. If an edit removes one, the next would inherit its id, and with it a result
   * from before later writes. Returns how many ids to skip to reach the result that has missed the fewest writes.
   */
  private idsToSkip(request: CallRequest, idAt: (offset: number) => string): number {
    let best = { offset: 0, unseen: Infinity };
    for (let offset = 0; offset <= MAX_SKIPPED_IDS && best.unseen > 0; offset++) {
      const id = idAt(offset);
      const hasResult = this.deliveries.find(id) !== undefined;
      if (!hasResult && (offset === 0 || !(id in this.input.journalState.unfinished))) break;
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
