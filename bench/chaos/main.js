// Runs one script again and again under random faults. Usage: npm run chaos -- [--seed 1] [--faults 240]
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { hash } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { listFolder, readJson } from "../../dist/project/system/files.js";
import { listProcesses, variableOf } from "../../dist/project/system/processes.js";
import { waitUntil } from "../../dist/project/system/wait.js";
import { tokensOf } from "../../dist/protocol/work/usage.js";
import { HARDWARE, median, printTable } from "../support/measure.js";
import { startModel } from "../support/model.js";
import { createSite } from "../support/site.js";
import { FAULTS, FULL_DISK } from "./faults.js";
import { Round } from "./round.js";
import { FILES } from "./work.js";

const FAULTS_PER_ROUND = 10;
/** `unshare` flags for namespaces in which an unprivileged user can mount a small disk and fill it. */
const OWN_MOUNTS = ["--user", "--map-root-user", "--mount"];

const text = (fallback) => ({ type: "string", default: fallback });
const { values } = parseArgs({ options: { seed: text("1"), faults: text("240"), scratch: { type: "string" } } });

function chanceOf(seed) {
  let draws = 0;
  const next = () => hash("sha256", `${seed}/${draws++}`, "buffer").readUInt32BE();
  return {
    pick: (choices) => choices[next() % choices.length],
    shuffle: (items) =>
      items
        .map((item) => [next(), item])
        .sort(([a], [b]) => a - b)
        .map(([, item]) => item),
  };
}

const commandOf = ({ pid }) => spawnSync("ps", ["-wwo", "args=", "-p", pid], { encoding: "utf8" }).stdout;

async function expectOnlyEngine(site, isUp) {
  const leftovers = () => {
    const server = isUp && readJson(join(site.engineHome, "engine", "server.json"));
    const ours = listProcesses().filter(({ pid }) => variableOf(pid, "STEPFLOW_HOME") === site.engineHome);
    const host = isUp && site.host();
    const others = ours.filter(({ pid }) => pid !== server?.pid && pid !== host?.pid);
    const spare = others.find((one) => one.parent === host?.pid && commandOf(one).includes("--spare"));
    return others
      .filter(
        (one) =>
          one !== spare ||
          listFolder(join(site.engineHome, "workers")).some((name) => name.endsWith(`.${one.pid}.json`)),
      )
      .map(commandOf);
  };
  await waitUntil(() => leftovers().length === 0, 10_000);
  assert.deepEqual(leftovers(), [], "No process is left over");
}

async function runRounds(scratch, kinds) {
  const chance = chanceOf(values.seed);
  const plan = [];
  while (plan.length < Number(values.faults)) plan.push(...chance.shuffle(kinds));
  plan.length = Number(values.faults);

  const launches = join(scratch, "launches");
  const rounds = [];
  const model = await startModel((turn, response) => rounds.at(-1).respond(turn, response));
  const site = await createSite(FILES, { ...model.env, LAUNCHES: launches }, join(scratch, "disk"));
  const play = async (names) => {
    const strike = (name) => (round) => {
      console.error(`Round ${rounds.length - 1}: ${name}`);
      return FAULTS[name](round, chance);
    };
    rounds.push(new Round(site, launches));
    const { status, value, usage, agents, failures, files } = await rounds
      .at(-1)
      .play(names.map(strike), chanceOf(`${values.seed}/${rounds.length}`));
    await expectOnlyEngine(site, true);
    const tokens = tokensOf(usage) - rounds.at(-1).tokensOfCutReplies;
    return { status, value, tokens, completed: agents.completed, failures, files };
  };
  try {
    const undisturbed = await play([]);
    assert.equal(undisturbed.status, "completed");
    for (let at = 0; at < plan.length; at += FAULTS_PER_ROUND)
      assert.deepEqual(await play(plan.slice(at, at + FAULTS_PER_ROUND)), undisturbed);
    await site.stepflow("engine", "stop");
    await expectOnlyEngine(site, false);
  } catch (error) {
    console.error(error, `\nThe records are kept in ${site.keep(tmpdir())}`);
    await site.stepflow("stop", "last");
    await site.close();
    process.exit(1);
  }
  await site.close();
  model.close();

  const recoveries = rounds.flatMap((round) => round.recoveries);
  console.log(`${HARDWARE}. Seed ${values.seed}: ${plan.length} faults in ${rounds.length - 1} runs.\n`);
  printTable(
    ["Fault", "Times"],
    kinds.map((kind) => [kind, plan.filter((name) => name === kind).length]),
  );
  console.log(
    "\nEvery result and file equals the undisturbed one. No finished work was repeated, and no process is left.",
  );
  console.log(
    `${rounds.reduce((sum, round) => sum + round.repeatedCalls, 0)} calls that a fault had cut off were made again.`,
  );
  console.log(
    `Besides, the host was killed ${rounds.reduce((sum, round) => sum + round.hostKills, 0)} times at random moments.`,
  );
  if (recoveries.length === 0) return;
  const [typical, longest] = [median(recoveries), Math.max(...recoveries)].map((seconds) => seconds.toFixed(1));
  console.log(
    `After ${recoveries.length} crashes, work went on in a median of ${typical} s, and at most ${longest} s.`,
  );
}

if (values.scratch) {
  execFileSync("mount", ["-t", "tmpfs", "-o", "size=256m", "tmpfs", join(values.scratch, "disk")]);
  await runRounds(values.scratch, Object.keys(FAULTS));
} else {
  const scratch = mkdtempSync(join(tmpdir(), "stepflow-chaos-"));
  mkdirSync(join(scratch, "disk"));
  process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));
  if (spawnSync("unshare", [...OWN_MOUNTS, "mount", "-t", "tmpfs", "tmpfs", scratch]).status === 0) {
    const again = [...OWN_MOUNTS, ...process.argv, "--scratch", scratch];
    process.exitCode = spawnSync("unshare", again, { stdio: "inherit" }).status ?? 1;
  } else {
    console.error("No disk can be mounted here, so none is filled. That needs Linux with user namespaces.");
    await runRounds(
      scratch,
      Object.keys(FAULTS).filter((kind) => kind !== FULL_DISK),
    );
  }
}
