import assert from "node:assert/strict";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { readCatalog } from "../../dist/project/records/catalog.js";
import { readInbox } from "../../dist/project/records/report.js";
import { listFolder, readJson } from "../../dist/project/system/files.js";
import { readLines } from "../../dist/project/system/json-lines.js";
import { endProcess, identify, isAlive } from "../../dist/project/system/processes.js";
import { waitUntil } from "../../dist/project/system/wait.js";
import { usageOf } from "../../dist/protocol/work/transcript.js";
import { tokensOf } from "../../dist/protocol/work/usage.js";
import { CLI } from "../support/site.js";
import { COMMANDS, FILES, MODEL_CALLS, replyTo } from "./work.js";

const TIMEOUT_MS = 90_000;
/** Stays below the five consecutive broken replies at which an agent is meant to fail. */
const MAX_SPOILT = 3;
const HOST_LIFETIMES_MS = [100, 300, 700, 1500, 3000, 6000];

async function expectSoon(what, isSo) {
  assert.ok(await waitUntil(isSo, TIMEOUT_MS), `Waited in vain for ${what}`);
}

/** One run of the script, with a simulated user who answers its questions and resumes it whenever the CLI exits. */
export class Round {
  /** Seconds from each `resume` after a crash to the next model call. */
  recoveries = [];
  repeatedCalls = 0;
  hostKills = 0;
  #launches;
  #earlierRuns;
  #asked = new Map();
  #requests = 0;
  #held = 0;
  #paidTwice = [];
  #spoilers = [];
  /** How many model calls get a reply. Later calls are held, so that the next fault hits work in flight. */
  #allowance = Infinity;
  #nextAllowance = Infinity;
  #answering;
  #viewers = new Set();
  #isCrashed = false;
  #report;
  #savedByHand = [];

  constructor(site, launches) {
    this.site = site;
    this.#launches = launches;
    this.#earlierRuns = readCatalog(site.dir).runs.length;
    writeFileSync(launches, "");
  }

  get folder() {
    const { runs } = readCatalog(this.site.dir);
    return runs.length > this.#earlierRuns ? runs[0].folder : undefined;
  }

  get tokensOfCutReplies() {
    return tokensOf(
      usageOf(
        this.#transcripts()
          .flat()
          .filter(({ kind }) => kind === "spending"),
      ),
    );
  }

  async respond(turn, response) {
    const key = `${turn.prompt}/${turn.step}`;
    if (this.#isCheckpointed(turn)) this.#paidTwice.push(key);
    this.#requests++;
    if (this.#asked.has(key)) this.repeatedCalls++;
    else this.#asked.set(key, { number: this.#asked.size, spoilt: 0 });
    const call = this.#asked.get(key);
    this.#held++;
    await waitUntil(() => call.number < this.#allowance || response.destroyed);
    this.#held--;
    const spoil = !response.destroyed && call.spoilt < MAX_SPOILT && this.#spoilers.shift();
    if (!spoil) return replyTo(turn);
    call.spoilt++;
    spoil(response, replyTo(turn));
    return undefined;
  }

  /** Runs the script, injects each of `faults`, checks the durability guarantees, and returns the run's report. */
  async play(faults, chance) {
    const stride = Math.floor((MODEL_CALLS - 4) / (faults.length + 1));
    this.#allowance = stride;
    this.follow("run", "mixed.js");
    const person = this.#actAsPerson();
    const killer = faults.length > 0 && this.#killHosts(chance);
    for (const fault of faults) {
      await expectSoon("a model call to strike at", () => this.#asked.size > this.#allowance && this.#held > 0);
      this.#nextAllowance = this.#allowance + stride;
      await fault(this);
      this.release();
    }
    this.#allowance = Infinity;
    await expectSoon("the end of the run", () => this.#report && this.#viewers.size === 0);
    await Promise.all([person, killer]);

    const launches = readFileSync(this.#launches, "utf8").trim().split("\n");
    // A job that exited non-zero is meant to run again after someone else's edit.
    const mayRepeat = (line) => this.#savedByHand.length > 0 && Number(/^job (\d+)$/.exec(line)?.[1] ?? 0) % 3 !== 0;
    const repeated = launches.filter((line, index) => launches.indexOf(line) < index && !mayRepeat(line));
    assert.deepEqual([repeated, new Set(launches).size], [[], COMMANDS], "Each command is launched once");
    assert.deepEqual(this.#paidTwice, [], "No checkpointed model call is repeated");
    assert.deepEqual(this.#spoilers, [], "Every spoilt reply went out");
    return { ...this.#report, files: await this.#undo() };
  }

  saveByHand() {
    const name = `by-hand-${this.#savedByHand.length}.txt`;
    writeFileSync(join(this.site.dir, name), name);
    this.#savedByHand.push(name);
  }

  /** Returns the files that the run changed, and undoes the changes for the next round. */
  async #undo() {
    const { dir } = this.site;
    const read = (name) => readFileSync(join(dir, name), "utf8");
    for (const name of this.#savedByHand) {
      assert.equal(read(name), name, "What was saved by hand is kept");
      rmSync(join(dir, name));
    }
    const files = this.#report.changes
      .filter((name) => !this.#savedByHand.includes(name))
      .map((name) => [name, read(name)]);
    const { code, stderr } = await this.site.stepflow("undo", "last");
    const left = listFolder(dir).filter((name) => ![".git", ".stepcode"].includes(name));
    assert.deepEqual([code, Object.fromEntries(left.map((name) => [name, read(name)]))], [0, FILES], stderr);
    return files;
  }

  follow(command, subject = this.folder.runId) {
    const { child, done } = this.site.node([CLI, command, subject, "--json"]);
    this.#viewers.add(child);
    void done.then(({ stdout }) => {
      const report = stdout.endsWith("}\n") ? JSON.parse(stdout) : undefined;
      if (report && report.status !== "interrupted") this.#report = report;
      this.#viewers.delete(child);
    });
  }

  /** Lets the run continue until the next fault is due. */
  release() {
    this.#allowance = this.#nextAllowance;
  }

  spoil(spoiler, times) {
    this.#spoilers.push(...Array(times).fill(spoiler));
  }

  async pidOf(target) {
    const find = {
      CLI: () => identify([...this.#viewers][0]?.pid ?? 0),
      host: () => this.site.host(),
      worker: () => this.folder.worker(),
      server: () => [readJson(join(this.site.engineHome, "engine", "server.json"))].find((one) => one?.isReady),
    }[target];
    let found;
    await expectSoon(`the ${target}`, () => (found = find()) && isAlive(found));
    return found.pid;
  }

  async kill(...targets) {
    const pids = await Promise.all(targets.map((target) => this.pidOf(target)));
    if (targets.includes("CLI")) pids.push(...[...this.#viewers].map(({ pid }) => pid));
    await Promise.all(pids.flatMap((pid) => identify(pid) ?? []).map((victim) => endProcess(victim, 0)));
  }

  /** Kills the host again and again, whatever it is doing, until the run has ended. */
  async #killHosts(chance) {
    for (; !this.#report; await sleep(chance.pick(HOST_LIFETIMES_MS))) {
      const host = !this.#isCrashed && this.site.host();
      if (!host || !isAlive(host)) continue;
      await endProcess(host, 0);
      this.hostKills++;
    }
  }

  /** Kills `targets`, calls `meanwhile` while they are down, and then resumes the run. */
  async crash(targets, meanwhile) {
    for (const target of targets) await this.pidOf(target);
    this.#isCrashed = true;
    await this.#answering;
    // All die at once, since the host would revive the worker, and the worker the host.
    await this.kill(...targets);
    meanwhile?.();
    const [resumedAt, before] = [performance.now(), this.#requests];
    this.follow("resume");
    this.#isCrashed = false;
    await expectSoon("work to go on", () => this.#requests > before);
    this.recoveries.push((performance.now() - resumedAt) / 1000);
  }

  async #actAsPerson() {
    for (; !this.#report; await sleep(200)) {
      const { folder } = this;
      if (this.#isCrashed || !folder) continue;
      if (this.#viewers.size === 0) this.follow(folder.manifest().ended ? "attach" : "resume");
      const [item] = readInbox(folder);
      this.#answering = item && this.site.stepflow("answer", item.id, `Yes to ${item.text}`);
      await this.#answering;
    }
  }

  #transcripts() {
    const folder = this.folder.file("transcripts");
    return listFolder(folder).map((name) => readLines(join(folder, name)).entries);
  }

  #isCheckpointed({ prompt, step }) {
    return this.#transcripts().some(
      (entries) => entries[0]?.prompt === prompt && entries.filter(({ kind }) => kind === "reply").length > step,
    );
  }
}
