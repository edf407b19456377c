import { enableInterpreter } from "../../dist/engine/bundle.js";
import { journalStateOf } from "../../dist/protocol/runs/journal.js";
import { completedWith } from "../../dist/protocol/work/calls.js";
import { ScriptRunner } from "../../dist/workflows/script/runner.js";

enableInterpreter();

/** Starts a script in the real interpreter, outside any workflow. It adds to `journal`, and to `events` by their ids. Its result is the runner's `json`. */
export async function startScript(code, { pass = 1, journal = [], events = new Map() } = {}) {
  const script = { name: "script", path: "script.js", file: "script.js", dialect: "claude", meta: {}, code };
  const runner = new ScriptRunner(
    { script, limits: {}, pass, journalState: journalStateOf(journal, pass) },
    {
      journal: (entry) => journal.push(entry),
      event: (body, key) => events.set(`${pass}/${key}`, body),
      returned: (json) => Object.assign(runner, { json }),
    },
  );
  await runner.start();
  return runner;
}

/** Runs a script to its end, with `respond` giving the value of each call. */
export async function playScript(code, respond = ({ prompt }) => `<${prompt}>`) {
  const events = new Map();
  const runner = await startScript(code, { events });
  while (!runner.isDone) {
    if (runner.deliverNext()) continue;
    for (const { id, call } of runner.takeLiveCalls()) runner.arrive(id, completedWith(respond(call) ?? null));
  }
  runner.finish();
  const ofType = (type) => [...events.values()].filter((event) => event.type === type);
  return {
    value: JSON.parse(runner.json ?? "null"),
    warnings: ofType("warning").map(({ text }) => text),
    failures: ofType("failure").map(({ error }) => error),
  };
}
