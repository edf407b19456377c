import pLimit from "p-limit";
import { messageOf } from "../protocol/errors.js";
import { tryParseJson } from "../protocol/json.js";
import { type Answers, type GivenAnswer, readAnswer } from "../protocol/rehearsal/answers.js";
import { delayOf } from "../protocol/rehearsal/outcomes.js";
import type { RunEventBody } from "../protocol/runs/events.js";
import { journalStateOf } from "../protocol/runs/journal.js";
import { RunProgress } from "../protocol/runs/progress.js";
import { buildReport, statusOf } from "../protocol/runs/report.js";
import type { Ending, RunSetup } from "../protocol/runs/run.js";
import { formatCount } from "../protocol/text.js";
import type { Call } from "../protocol/work/calls.js";
import type { Task } from "../protocol/work/tasks.js";
import { type LiveCall, ScriptRunner } from "../workflows/script/runner.js";
import { VirtualClock } from "../workflows/script/virtual-clock.js";
import { describeCall } from "./calls.js";
import { Responder } from "./responder.js";
import { withTimeLimit } from "./time-limit.js";
import type { TestCall, TestRun } from "./types.js";

/** Timers do not wait, so a loop that polls for an answer that never comes would otherwise spin for ever. */
const MAX_WAITS = 10_000;

/** Creating an interpreter replaces the global `WebAssembly` for a moment, so tests that run at once take turns. */
const oneAtATime = pLimit(1);

interface TestSetup extends Pick<RunSetup, "script" | "args"> {
  answers: Answers;
  cwd: string;
  /** From checking the args. */
  warnings: string[];
  maxAgents: number;
}

/** Takes the place of the workflow and its worker: it answers the script's calls in order, and collects its events. */
export class TestDriver {
  private readonly setup: TestSetup;
  private readonly runner: ScriptRunner;
  private readonly responder: Responder;
  private readonly clock = new VirtualClock();
  private readonly events = new Map<string, RunEventBody>();
  private readonly calls: TestCall[] = [];
  /** The calls whose time has come. */
  private readonly due: Task<Call>[] = [];
  private json = "null";
  private isOverAgentLimit = false;

  constructor(setup: TestSetup) {
    const { script, args, answers, cwd } = setup;
    this.setup = setup;
    this.responder = new Responder(cwd, (text) => this.warn(text));
    this.runner = new ScriptRunner(
      { script, args, answers, limits: {}, pass: 1, journalState: journalStateOf([], 1) },
      {
        journal: () => undefined,
        event: (body, key) => this.events.set(key, body),
        returned: (json) => {
          this.json = json;
        },
      },
    );
  }

  async run(): Promise<TestRun> {
    for (const text of this.setup.warnings) this.warn(text);
    const ending = await this.drive();
    if (ending.kind === "failed") this.events.set("failed", { type: "failure", label: "run", error: ending.error });
    const events = [...this.events].map(([id, body]) => ({ ...body, id, at: 0 }));
    const progress = RunProgress.of(events);
    const status = (ending.kind === "paused" ? "paused" : statusOf(ending, progress)) as TestRun["status"];
    const facts = { runId: "test", name: this.setup.script.name, rehearsal: true };
    const { failures, warnings, findings, unusedAnswers = [] } = buildReport(facts, progress, status);
    return {
      status,
      result: ending.kind === "returned" ? JSON.parse(this.json) : null,
      calls: this.calls,
      failures,
      logs: events.flatMap((event) => (event.type === "log" ? event.text : [])),
      warnings,
      findings,
      unusedAnswers,
    };
  }

  private warn(text: string): void {
    this.events.set(`warning/${text}`, { type: "warning", text });
  }

  private async drive(): Promise<Ending> {
    const { runner } = this;
    await oneAtATime(() => runner.createInterpreter());
    for (let waits = 0; waits <= MAX_WAITS; waits++) {
      try {
        if (waits === 0) withTimeLimit(() => runner.start());
        while (!runner.isDone && runner.hasResults) withTimeLimit(() => runner.deliverNext());
        if (runner.isDone) return runner.finish();
      } catch (error) {
        // The script had to be stopped. An error outside this block is the test's own, and is passed on.
        return { kind: "failed", error: messageOf(error) };
      }
      for (const call of runner.takeLiveCalls()) await this.start(call);
      if (this.due.length === 0 && this.isOverAgentLimit) return { kind: "paused", reason: "--max-agents" };
      if (this.due.length === 0 && !this.clock.jump()) return runner.finish();
      for (const task of this.due.splice(0)) runner.arrive(task.id, await this.responder.outcomeOf(task));
    }
    throw new Error(
      `The script has waited ${formatCount(MAX_WAITS)} times in a row, the limit for a test. Its last call is "${this.calls.at(-1)?.label}". Does it wait for an answer that the test does not give?`,
    );
  }

  private async start({ agentNumber = 0, matched, ...live }: LiveCall): Promise<void> {
    if (agentNumber > this.setup.maxAgents) {
      this.isOverAgentLimit = true;
      return;
    }
    const call = describeCall(live.call, live.options);
    if (call) this.calls.push(call);
    const task = { ...live, answer: call && matched && (await resolveAnswer(matched, call)) };
    const delayMs = delayOf(task);
    if (delayMs === undefined) this.due.push(task);
    else this.clock.after(delayMs, () => this.due.push(task));
  }
}

/** Calls the answer if it is a function, and makes JSON of it, as a file's would be. */
async function resolveAnswer({ key, given }: NonNullable<LiveCall["matched"]>, call: TestCall): Promise<GivenAnswer> {
  const value: unknown = typeof given === "function" ? await (given as (call: TestCall) => unknown)(call) : given;
  const answer = readAnswer(key, value);
  return { ...answer, value: tryParseJson(JSON.stringify(answer.value)) };
}
