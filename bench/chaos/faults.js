// Each fault takes the round and a seeded random source, and resolves once the disruption is over.
import { appendFileSync, readdirSync, rmSync, statSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { readLines } from "../../dist/project/system/json-lines.js";
import { signalProcess } from "../../dist/project/system/processes.js";
import { encodeReply } from "../support/model.js";

const TARGETS = ["CLI", "host", "worker", "server"];

/** The longest freeze exceeds the time after which Temporal abandons an activity attempt. */
const FREEZES_MS = [500, 2000, 7000];

const failWith = (status, headers) => (response) =>
  response.writeHead(status, headers).end(JSON.stringify({ error: { message: "A fault of the chaos run" } }));

const halfOf = (reply) => encodeReply(reply).split("\n\n")[0].concat("\n\n");

const MODEL_FAULTS = {
  "HTTP 429": failWith(429, { "retry-after": "1" }),
  "HTTP 500": failWith(500),
  "cut stream": (response, reply) => response.end(halfOf(reply)),
  "hanging stream"(response, reply) {
    response.write(halfOf(reply));
    setTimeout(() => response.destroy(), 3000);
  },
};

function tearLastLine({ folder }, chance) {
  const transcripts = readdirSync(folder.file("transcripts")).map((name) => join(folder.file("transcripts"), name));
  for (const path of [folder.file("events"), folder.file("journal"), chance.pick(transcripts)]) {
    const { size } = statSync(path);
    // An edit is made only after its `intent` line is on disk, so a real crash cannot tear that line and keep the edit.
    const isIntent = readLines(path).entries.at(-1)?.kind === "intent";
    if (chance.pick([true, false]) && size > 10 && !isIntent) truncateSync(path, size - 10);
    else appendFileSync(path, '{"kind":"re');
  }
  appendFileSync(folder.file("changes"), '{"kind":"ch');
}

async function fillDisk(round) {
  const filler = join(round.site.root, "filler");
  try {
    for (;;) appendFileSync(filler, Buffer.alloc(2 ** 24));
  } catch (error) {
    if (error.code !== "ENOSPC") throw error;
  }
  round.release();
  await sleep(4000);
  rmSync(filler);
}

const remove = (path) => rmSync(path, { recursive: true, force: true, maxRetries: 5 });

export const FULL_DISK = "full disk";

export const FAULTS = {
  ...Object.fromEntries(TARGETS.map((target) => [`SIGKILL of the ${target}`, (round) => round.kill(target)])),
  ...Object.fromEntries(
    TARGETS.map((target) => [
      `SIGSTOP of the ${target}`,
      async (round, chance) => {
        const pid = await round.pidOf(target);
        signalProcess(pid, "SIGSTOP");
        round.release();
        await sleep(chance.pick(FREEZES_MS));
        signalProcess(pid, "SIGCONT");
      },
    ]),
  ),
  ...Object.fromEntries(
    Object.entries(MODEL_FAULTS).map(([name, spoil]) => [
      name,
      (round, chance) => round.spoil(spoil, chance.pick([1, 2, 3])),
    ]),
  ),
  "SIGKILL of all four": (round) => round.crash(TARGETS),
  "torn last lines": (round, chance) => round.crash(["CLI", "host", "worker"], () => tearLastLine(round, chance)),
  "two resumes at once": (round) => round.crash(["CLI", "host", "worker"], () => round.follow("resume")),
  "a file saved by hand while it runs": (round) => round.saveByHand(),
  "a file saved by hand in a crash": (round) => round.crash(["CLI", "host", "worker"], () => round.saveByHand()),
  "engine's folder deleted while it runs": ({ site }) => remove(join(site.engineHome, "engine")),
  "engine's folder and key deleted in a crash": (round) =>
    round.crash(TARGETS, () => {
      for (const name of ["engine", "host", "workers", "signing.key"]) remove(join(round.site.engineHome, name));
    }),
  [FULL_DISK]: fillDisk,
};
