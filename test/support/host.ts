import { recall } from "../../dist/protocol/runs/journal.js";
import { completedWith } from "../../dist/protocol/work/calls.js";
import { enableInterpreter } from "../../dist/worker/bundle.js";
import { ScriptHost } from "../../dist/workflows/script/host.js";

enableInterpreter();

/** Starts a script in the real interpreter, outside any workflow. It adds to `journal`, and to `events` by their ids. Its result is the host's `json`. */
export async function startScript(code, { pass = 1, journal = [], events = new Map() } = {}) {
  const script = { name: "script", path: "script.js", file: "script.js", dialect: "claude", meta: {}, code };
  const host = new ScriptHost(
    { script, limits: {}, pass, memory: recall(journal, pass) },
    {
      journal: (entry) => journal.push(entry),
      event: (body, key) => events.set(`${pass}/${key}`, body),
      returned: (json) => Object.assign(host, { json }),
    },
  );
  await host.start();
  return host;
}

/** Runs a script to its end, with `respond` giving the value of each call. */
export async function playScript(code, respond = ({ prompt }) => `<${prompt}>`) {
  const events = new Map();
  const host = await startScript(code, { events });
  while (!host.isDone) {
    if (host.deliverNext()) continue;
    for (const { id, call } of host.takeLiveCalls()) host.arrive(id, completedWith(respond(call) ?? null));
  }
  host.finish();
  const ofType = (type) => [...events.values()].filter((event) => event.type === type);
  return {
    value: JSON.parse(host.json ?? "null"),
    warnings: ofType("warning").map(({ text }) => text),
    failures: ofType("failure").map(({ error }) => error),
  };
}
