import { DefaultLogger, Runtime, Worker } from "@temporalio/worker";
import { expect, test } from "vitest";
import { enableInterpreter, loadBundle } from "../../../dist/engine/bundle.js";
import { call, KEY } from "../../support/model.js";
import { createProject } from "../../support/project.js";

enableInterpreter();
// With the SDK's signal handlers, this process would outlive the suite.
Runtime.install({
  shutdownSignals: [],
  logger: new DefaultLogger("ERROR"),
  telemetryOptions: { logging: { filter: "ERROR" } },
});

test("a run's history has one activity per agent, holds no key or large payload, and replays", async () => {
  const project = await createProject({
    respond: ({ step, prompt }) => (step < 3 ? call("list_directory", {}) : prompt),
  });
  const run = await project.run(`
    const sizes = await pipeline([1, 2, 3], (n) => agent(String(n).repeat(100_000), { label: "big " + n, agentType: "explore" }), (text) => text.length);
    return [sizes, await agent("last")];`);
  expect(run.value).toEqual([[100_000, 100_000, 100_000], "last"]);

  const history = await project.temporal("show");
  const scheduled = history.events.filter((event) => event.activityTaskScheduledEventAttributes);
  const summaries = scheduled.map(({ userMetadata }) =>
    JSON.parse(Buffer.from(userMetadata.summary.data, "base64").toString()),
  );
  expect(summaries).toEqual(["explore: big 1", "explore: big 2", "explore: big 3", "general: last"]);
  expect(history.events.at(-1).eventType).toBe("EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED");
  const payloads = [...JSON.stringify(history).matchAll(/"data":"([^"]*)"/g)]
    .map(([, data]) => Buffer.from(data, "base64").toString())
    .join();
  expect(payloads).toContain('"prompt":"last"');
  expect(payloads).not.toContain(KEY);
  expect(payloads.length).toBeLessThan(100_000);

  const options = {
    workflowBundle: loadBundle(),
    reuseV8Context: false,
    sinks: { records: { write: { fn: () => undefined } } },
    dataConverter: { payloadCodecs: [project.codec()] },
  };
  await Worker.runReplayHistory(options, history, run.runId);
  scheduled[0].activityTaskScheduledEventAttributes.activityType.name = "somethingElse";
  await expect(Worker.runReplayHistory(options, history, run.runId)).rejects.toThrow(/Nondeterminism/i);
});
