import type { ChildProcess } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { fleetOf } from "../engine/engine.js";
import { loadEngineSettings } from "../engine/settings.js";
import { signingKeyPath } from "../engine/signing-key.js";
import { type FleetRole, spawnWorker } from "../project/control/worker.js";
import { projectRoot, stepflowHome } from "../project/paths.js";
import { readCatalog } from "../project/records/catalog.js";
import { DeletionDetector } from "../project/records/deletion-detector.js";
import type { RunFolder } from "../project/records/run-folder.js";
import { RecordsGoneError } from "../project/system/folders.js";
import { hasExited } from "../project/system/processes.js";
import { waitUntil } from "../project/system/wait.js";
import { messageOf, UsageError } from "../protocol/errors.js";
import type { Notify } from "../protocol/notices.js";
import type { Fleet } from "../protocol/runs/run.js";
import { resolveModel } from "../protocol/setup/model-names.js";
import { prepareEngine } from "./engine.js";

const LOOK_EVERY_MS = 500;
/** A process that keeps leaving soon after its start is started ever more seldom, up to this long apart. */
const LONGEST_DELAY_MS = 60_000;
/** How long model calls in flight are waited for, when the worker is told to go. */
const PATIENCE_MS = 30_000;

interface Post {
  child: ChildProcess;
  startedAt: number;
  delayMs: number;
}

/** One `stepflow worker`. It gives each of the fleet's runs a hand, and a lead if it has none. */
class Member {
  private readonly cwd: string;
  private readonly fleet: Fleet;
  private readonly notify: Notify;
  private readonly posts = new Map<string, Post>();
  private readonly records = new Map<string, DeletionDetector>();
  private readonly said = new Set<string>();

  constructor(cwd: string, fleet: Fleet, notify: Notify) {
    this.cwd = cwd;
    this.fleet = fleet;
    this.notify = notify;
  }

  async look(): Promise<void> {
    for (const { folder, manifest } of readCatalog(this.cwd).runs) {
      if (manifest.ended || manifest.paused) continue;
      await this.serve(folder, manifest.revision).catch((error: unknown) =>
        this.sayOnce("warning", `Cannot serve ${folder.runId}: ${messageOf(error)}`),
      );
    }
  }

  async leave(): Promise<void> {
    const children = [...this.posts.values()].map(({ child }) => child);
    for (const child of children) child.kill("SIGTERM");
    await waitUntil(() => children.every(hasExited), PATIENCE_MS);
  }

  private async serve(folder: RunFolder, revision: number): Promise<void> {
    // A lead that started during a deletion would do again the work whose records have gone so far.
    const key = `${folder.runId}/${revision}`;
    const records = this.records.get(key) ?? new DeletionDetector(folder);
    this.records.set(key, records);
    if (records.isGone()) throw new RecordsGoneError(folder.path);
    const { fleet, models } = folder.setup();
    if (fleet?.queue !== this.fleet.queue) return;
    if (fleet.keyId !== this.fleet.keyId)
      throw new Error(`it was started with another key. Every machine needs the same ${signingKeyPath()}.`);
    this.sayOnce("info", `Serving ${folder.runId}`);
    const { choice } = resolveModel(models);
    const variable = choice && "provider" in choice && choice.provider.apiKeyEnv;
    if (variable && !process.env[variable])
      this.sayOnce("warning", `${variable} is not set here, so a run whose agent comes to this worker is paused.`);
    if (!folder.lock.holder()) await this.fill(folder, revision, "lead");
    await this.fill(folder, revision, "hand");
  }

  private async fill(folder: RunFolder, revision: number, role: FleetRole): Promise<void> {
    const key = `${folder.runId}/${revision}/${role}`;
    const last = this.posts.get(key);
    const waitedMs = performance.now() - (last?.startedAt ?? -Infinity);
    if (last && (!hasExited(last.child) || waitedMs < last.delayMs)) return;
    const delayMs = last && waitedMs < 2 * LONGEST_DELAY_MS ? Math.min(2 * last.delayMs, LONGEST_DELAY_MS) : 1000;
    this.posts.set(key, { child: await spawnWorker(folder, role), startedAt: performance.now(), delayMs });
  }

  private sayOnce(kind: "info" | "warning", text: string): void {
    if (!this.said.has(text)) this.notify({ kind, text });
    this.said.add(text);
  }
}

/** Serves the project's runs on the shared task queue until `signal` is aborted. */
export async function joinFleet(cwd: string, notify: Notify, signal: AbortSignal): Promise<void> {
  const fleet = await fleetOf(loadEngineSettings().settings);
  if (!fleet) {
    throw new UsageError(
      `A worker needs a Temporal cluster and a queue to share: set \`address\` and \`task_queue\` in ${stepflowHome("temporal.yaml")}. Without them, each run starts a worker of its own.`,
    );
  }
  const { cluster } = await prepareEngine(notify);
  notify({ kind: "info", text: `Serving the runs of ${projectRoot(cwd)} on the queue ${fleet.queue} at ${cluster}.` });
  const member = new Member(cwd, fleet, notify);
  for (; !signal.aborted; await sleep(LOOK_EVERY_MS)) await member.look();
  await member.leave();
}
