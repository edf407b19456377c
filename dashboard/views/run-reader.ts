import { basename } from "node:path";
import { WorkingTasks } from "../../client/working-tasks.js";
import { projectKey } from "../../project/records/projects.js";
import { readReport, readStatus, reportSoFar, undecided } from "../../project/records/report.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import type { ReportedFinding } from "../../protocol/findings/finding.js";
import type { Json } from "../../protocol/json.js";
import { ActiveClock } from "../../protocol/runs/active-time.js";
import type { RunEvent } from "../../protocol/runs/events.js";
import { RunProgress, type TaskProgress } from "../../protocol/runs/progress.js";
import { projectUsage } from "../../protocol/runs/projection.js";
import { buildReport } from "../../protocol/runs/report.js";
import type { RunReport } from "../../protocol/runs/run.js";
import { isAtWork, type RunStatus } from "../../protocol/runs/status.js";
import { excerpt } from "../../protocol/text.js";
import { statusText } from "../../protocol/wording/tasks.js";
import { valueText } from "../../protocol/wording/transcript.js";
import { callOf } from "../../protocol/work/changes.js";
import type { LogLine, RunFacts, RunIdentity, RunRow, RunState, RunView, Standing, TaskRow } from "../api.js";
import { logLineOf } from "./log.js";
import { readSessionFacts, type SessionFacts } from "./session.js";
import { plainOutput } from "./steps.js";

const RESULT_CHARS = 2_000_000;
const ARGS_CHARS = 20_000;
const LOG_LINES = 2000;

function withPlainOutput(finding: ReportedFinding): ReportedFinding {
  return { ...finding, evidence: finding.evidence.map((step) => ({ ...step, output: plainOutput(step.output) })) };
}

function resultOf(value: Json): RunView["result"] {
  return value === null
    ? null
    : { text: excerpt(valueText(value), RESULT_CHARS), isMarkdown: typeof value === "string" };
}

/** Builds the views of a run or a session. Each call reads only the events that are new, and must end before the next. */
export class RunReader {
  readonly folder: RunFolder;
  private readonly progress = new RunProgress();
  private readonly working: WorkingTasks;
  private readonly clock = new ActiveClock();
  private offset = 0;
  private log: LogLine[] = [];
  private passStart = 0;
  private hold: RunState["hold"];
  private interruption: string | undefined;

  constructor(folder: RunFolder) {
    this.folder = folder;
    this.working = new WorkingTasks(folder);
  }

  /** The run as a list shows it. It leaves the result, which may be large, unread. */
  async row(at: number): Promise<RunRow> {
    const { folder, progress } = this;
    const { status, inbox, durationMs, interruption, session } = await this.catchUp();
    const manifest = folder.manifest();
    const { agents, usage, rehearsal } = buildReport(manifest, progress, "running");
    return {
      ...this.identity(session),
      status,
      durationMs,
      interruption,
      at,
      agents,
      usage,
      rehearsal,
      paused: manifest.paused,
      // The items of a session's run are in that run's row.
      inbox: inbox.filter(({ runId }) => runId === folder.runId),
    };
  }

  async view(): Promise<RunView> {
    const { folder, progress } = this;
    const { session, recorded, ...standing } = await this.catchUp();
    const atWork = isAtWork(standing.status);
    const { value, findings, failures, ...report } = this.report(recorded, session);
    const { facts, planned } = this.facts(session);
    const { wrote, sets } = folder.changes.read();
    return {
      facts,
      state: {
        ...standing,
        isAtWork: atWork,
        report,
        span: { from: this.passStart, to: this.clock.read(atWork ? Date.now() : undefined) },
        phases: [...new Set([...progress.phases, ...planned])],
        projected: atWork ? projectUsage(progress) : undefined,
        changeCount: sets.length,
        hold: atWork ? this.hold : undefined,
      },
      failures,
      findings: findings.map(withPlainOutput),
      result: resultOf(value),
      log: { lines: this.log.slice(-LOG_LINES), omitted: Math.max(0, this.log.length - LOG_LINES) },
      tasks: [...progress.tasks.values()].map((task) => this.rowOf(task, atWork, wrote.has(callOf(task.id)))),
    };
  }

  private async catchUp(): Promise<Standing & { recorded: RunStatus; session?: SessionFacts }> {
    const { folder, progress } = this;
    // Read before the events, so that a run is never shown as ended with its last events missing.
    const recorded = readStatus(folder, () => false);
    const { entries, end } = folder.events(this.offset);
    this.offset = end;
    for (const event of entries) this.apply(event);
    await this.working.read(progress);
    const session = folder.isSession ? readSessionFacts(folder) : undefined;
    const inbox = folder.manifest().ended ? [] : [...undecided(folder, progress), ...(session?.runInbox ?? [])];
    const status = session?.settledAs ?? (recorded === "running" && inbox.length > 0 ? "waiting" : recorded);
    const durationMs = session ? undefined : this.clock.read(recorded === "running" ? Date.now() : undefined);
    const interruption = status === "interrupted" ? this.interruption : undefined;
    return { recorded, status, inbox, durationMs, interruption, session };
  }

  private apply(event: RunEvent): void {
    const at = this.clock.add(event);
    this.progress.apply({ ...event, at });
    if (event.type === "run.started") [this.log, this.passStart] = [[], at];
    if (event.type === "run.held") this.hold = { reason: event.reason, until: event.until };
    this.interruption = event.type === "run.interrupted" ? event.reason : undefined;
    const line = logLineOf(event);
    if (line) this.log.push(line);
  }

  /** A session has the answer and the failures of its latest turn, with the tasks and costs of all turns. */
  private report(status: RunStatus, session?: SessionFacts): RunReport {
    if (!["running", "paused", "interrupted"].includes(status)) return readReport(this.folder);
    const report = reportSoFar(this.folder, this.progress, status);
    return session?.turn ? { ...report, value: session.turn.value, failures: session.turn.failures } : report;
  }

  private identity(session?: SessionFacts): RunIdentity {
    const { projectRoot, runId: run, isSession } = this.folder;
    const { name, schedule } = this.folder.manifest();
    const title = session?.title ?? name;
    return { project: projectKey(projectRoot), projectName: basename(projectRoot), run, isSession, title, schedule };
  }

  private facts(listing?: SessionFacts): { facts: RunFacts; planned: string[] } {
    const { folder } = this;
    const { createdAt, session, rehearsal } = folder.manifest();
    const setup = folder.isSession ? undefined : folder.runSetup();
    const { models, limits } = setup ?? folder.setup();
    const facts = {
      ...this.identity(listing),
      createdAt: Date.parse(createdAt),
      description: setup?.script.meta.description,
      model: rehearsal ? undefined : models.default,
      args: setup?.args === undefined ? undefined : excerpt(valueText(setup.args), ARGS_CHARS),
      budget: limits.budget,
      session,
      turns: listing?.turns,
    };
    return { facts, planned: (setup?.script.meta.phases ?? []).map(({ title }) => title) };
  }

  /** Without a worker no task works, whatever its last event says. */
  private rowOf(
    { result: _result, matches: _matches, ...task }: TaskProgress,
    isAtWork: boolean,
    hasChanges: boolean,
  ): TaskRow {
    const row: TaskRow = { ...task, usage: { ...task.usage }, hasChanges: hasChanges || undefined };
    if (task.state !== "working") return row;
    if (!isAtWork) return { ...row, state: "submitted", health: undefined };
    return { ...row, doing: plainOutput(statusText(task, this.working.activities.get(task.id))) };
  }
}
