import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { cpus, totalmem } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { readLines } from "../../dist/project/system/json-lines.js";
import { isAlive } from "../../dist/project/system/processes.js";
import { waitUntil } from "../../dist/project/system/wait.js";

const REPORTER = fileURLToPath(new URL("report-usage.cjs", import.meta.url));
const TICKS_PER_SECOND = 100;

export const HARDWARE = `${cpus().length} cores of ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`;

export const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

function cpuOf(pid) {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ");
  return (Number(fields[11]) + Number(fields[12])) / TICKS_PER_SECOND;
}

const peakMemoryOf = (pid) => Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) / 1024;

/**
 * Runs Node to its exit, beside the site's server. Times are in seconds, and memory is the peak resident size in MiB.
 * `cpu` and `memory` add up every Node process that it started, and the server if `usesServer`. It needs Linux.
 */
export async function measure(site, args, { usesServer }) {
  const file = join(site.root, "usage.jsonl");
  rmSync(file, { force: true });
  const server = JSON.parse(readFileSync(join(site.engineHome, "engine", "server.json"), "utf8"));
  // This sets the peak back to the present size.
  writeFileSync(`/proc/${server.pid}/clear_refs`, "5");
  const [serverCpu, startedAt] = [cpuOf(server.pid), performance.now()];
  const ended = await site.node(args, { NODE_OPTIONS: `--require "${REPORTER}"`, USAGE_FILE: file }).done;
  const wall = (performance.now() - startedAt) / 1000;
  if (ended.code !== 0 || !isAlive(server)) throw new Error(`${args.join(" ")} failed:\n${ended.stderr.slice(-2000)}`);
  const worker = () => readLines(file).entries.find(({ program }) => program.endsWith("worker/main.js"));
  if (usesServer) await waitUntil(worker);
  const parts = readLines(file).entries;
  if (usesServer) parts.push({ cpu: cpuOf(server.pid) - serverCpu, memory: peakMemoryOf(server.pid) });
  const sum = (key) => parts.reduce((total, part) => total + part[key], 0);
  return { wall, cpu: sum("cpu"), memory: sum("memory"), parts, worker: worker(), stdout: ended.stdout };
}

export function printTable(head, rows) {
  for (const cells of [head, head.map(() => "---"), ...rows]) console.log(`| ${cells.join(" | ")} |`);
}
