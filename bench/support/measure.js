import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { cpus, totalmem } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { readLines } from "../../dist/project/system/json-lines.js";
import { listProcesses } from "../../dist/project/system/processes.js";
import { waitUntil } from "../../dist/project/system/wait.js";
import { CLI } from "./site.js";

const REPORTER = fileURLToPath(new URL("report-usage.cjs", import.meta.url));
const REPORTING = { NODE_OPTIONS: `--require "${REPORTER}"` };
const TICKS_PER_SECOND = 100;

export const HARDWARE = `${cpus().length} cores of ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`;

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[Math.floor((sorted.length - 1) / 2)] + sorted[Math.floor(sorted.length / 2)]) / 2;
}

function cpuOf(pid) {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ");
  return (Number(fields[11]) + Number(fields[12])) / TICKS_PER_SECOND;
}

const memoryOf = (pid, field) =>
  Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) / 1024;

/** Starts the engine if need be, and waits until the host's spare worker has loaded. Gives the processes' ids. */
async function warmEngine(site) {
  const { stdout } = await site.node([CLI, "engine", "start", "--json"], REPORTING).done;
  const { server, host } = JSON.parse(stdout);
  const children = () => listProcesses().filter(({ parent }) => parent === host.pid);
  // An earlier worker or spare may still be on its way out.
  await waitUntil(() => children().length === 1);
  const [{ pid: spare }] = children();
  for (let before; before !== cpuOf(spare); await sleep(300)) before = cpuOf(spare);
  return { server: server.pid, host: host.pid, spare };
}

/** The resident size in MiB of the host and its spare together. */
export async function idleMemory(site) {
  const { host, spare } = await warmEngine(site);
  return memoryOf(host, "VmRSS") + memoryOf(spare, "VmRSS");
}

/**
 * Runs Node to its exit, beside a warm engine. Times are in seconds, and memory is the peak resident size in MiB. With
 * `usesEngine`, `cpu` and `memory` include the server, the host, and the worker from its start as a spare. It needs Linux.
 */
export async function measure(site, args, { usesEngine }) {
  const file = join(site.root, "usage.jsonl");
  rmSync(file, { force: true });
  const { server, host } = await warmEngine(site);
  // This sets the peak back to the present size.
  writeFileSync(`/proc/${server}/clear_refs`, "5");
  const before = new Map([server, host].map((pid) => [pid, cpuOf(pid)]));
  const startedAt = performance.now();
  const ended = await site.node(args, { ...REPORTING, USAGE_FILE: file }).done;
  const wall = (performance.now() - startedAt) / 1000;
  if (ended.code !== 0) throw new Error(`${args.join(" ")} failed:\n${ended.stderr.slice(-2000)}`);
  const worker = () => readLines(file).entries.find(({ program }) => program.endsWith("worker/main.js"));
  if (usesEngine) await waitUntil(worker);
  const parts = readLines(file).entries;
  if (usesEngine)
    for (const [pid, cpu] of before) parts.push({ cpu: cpuOf(pid) - cpu, memory: memoryOf(pid, "VmHWM") });
  const sum = (key) => parts.reduce((total, part) => total + part[key], 0);
  return { wall, cpu: sum("cpu"), memory: sum("memory"), parts, worker: worker(), stdout: ended.stdout };
}

export function printTable(head, rows) {
  for (const cells of [head, head.map(() => "---"), ...rows]) console.log(`| ${cells.join(" | ")} |`);
}
