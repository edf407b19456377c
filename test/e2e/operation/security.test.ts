import { lstatSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Client, Connection } from "@temporalio/client";
import { expect, onTestFinished, test } from "vitest";
import { call, holding, httpError, KEY } from "../../support/model.js";
import { createProject } from "../../support/project.js";

async function clientOf(project, payloadCodecs = []) {
  const connection = await Connection.connect({ address: (await project.engineStatus()).server.address });
  onTestFinished(() => connection.close());
  return new Client({ connection, dataConverter: { payloadCodecs } });
}

const pathsUnder = (folder) => readdirSync(folder, { recursive: true }).map((name) => join(folder, name));

test("a client without the key cannot start a run, approve, answer, send, skip or give a result", async () => {
  const hold = holding(({ prompt }) => prompt === "slow");
  const project = await createProject({ respond: hold.respond });
  const { done } = project.start(`return parallel([agent("slow"), ask("Go?"), job("rm -r gone")]);`);
  const items = await project.inbox(2);
  const [question, approval] = ["question", "approval"].map((kind) => items.find((item) => item.kind === kind));
  const { runId } = question;
  const { task } = project.events().find(({ label }) => label === "slow");
  const messages = [
    { kind: "answer", item: question.id, text: "forged" },
    { kind: "approve", item: approval.id, text: "" },
    { kind: "send", task, text: "forged" },
    { kind: "skip", task },
    { kind: "pause" },
  ].map((message) => ({ ...message, id: message.kind, pass: 1 }));

  for (const client of [await clientOf(project), await clientOf(project, [project.codec("a guess at the key")])]) {
    const run = client.workflow.getHandle(runId);
    for (const args of [[messages], []]) {
      const failure = await run.executeUpdate("control", { args }).catch(({ cause }) => cause);
      expect(failure.message).toBe("This Update is not signed with our key.");
    }
    const { raw, taskQueue } = await run.describe();
    const [{ activityId }] = raw.pendingActivities;
    await client.activity.complete({ workflowId: runId, activityId }, { kind: "completed", json: '"forged"' });
    for (const [workflow, args] of Object.entries({ run: [{ historyLimit: 100 }], session: [] })) {
      const start = { taskQueue, workflowId: `${runId}-stranger`, args };
      const failure = await client.workflow.execute(workflow, start).catch(({ cause }) => cause);
      expect(failure.message).toBe("This start is not signed with our key.");
    }
  }
  const first = (await project.temporal("describe")).workflowExecutionInfo.execution.runId;
  const reference = {
    encoding: Buffer.from("json/protobuf"),
    messageType: Buffer.from("temporal.api.sdk.v1.ExternalStorageReference"),
  };
  await (await clientOf(project)).workflowService.signalWorkflowExecution({
    namespace: "default",
    workflowExecution: { workflowId: runId },
    signalName: "control",
    input: { payloads: [{ metadata: reference, data: Buffer.from("{"), externalPayloads: [{ sizeBytes: 1 }] }] },
  });

  // The SDK fails every workflow task that has such a reference, so the worker replaces the execution.
  const executionId = async () => (await project.temporal("describe")).workflowExecutionInfo.execution.runId;
  await expect.poll(executionId, { interval: 500 }).not.toBe(first);

  // With the key, the same Update is applied.
  const owner = await clientOf(project, [project.codec()]);
  await owner.workflow.getHandle(runId).executeUpdate("control", { args: [[{ ...messages[0], text: "signed" }]] });
  await project.cli("deny", approval.id);
  hold.open();
  expect((await done).json).toMatchObject({
    value: ["<slow>", "signed", { ok: false }],
    failures: [{ error: expect.stringContaining("a person denied it") }],
  });
  expect(project.model.prompts()).toEqual(["slow"]);
});

test("no key is in the history, the records, the logs or a command's environment, and the records are private", async () => {
  const respond = ({ prompt, step, last }) =>
    prompt === "echoes"
      ? httpError(400, `Bad key ${KEY}`)
      : step === 0
        ? call("run_command", { command: "env" })
        : last;
  const project = await createProject({ respond, engine: {} });
  Object.assign(project.env, { OPENAI_API_KEY: KEY, TEMPORAL_API_KEY: KEY, TEMPORAL_GRPC_META_AUTHORIZATION: KEY });
  const script = `return [await agent("env"), (await job("env")).output, await agent("echoes"), await agent("x".repeat(20_000))];`;
  const run = await project.run(script, "--model", "step/stand-in");
  expect(run.value.slice(0, 2)).toEqual([expect.stringContaining("PATH="), expect.stringContaining("PATH=")]);
  expect(run.failures).toMatchObject([{ error: expect.stringContaining("Bad key <key>") }]);
  await project.cli("engine", "stop");

  const keyFile = join(project.engineHome, "signing.key");
  const records = pathsUnder(project.record(run.runId));
  const files = [...records, ...pathsUnder(join(project.engineHome, "engine"))].filter((path) =>
    lstatSync(path).isFile(),
  );
  const filesWith = (secret) => files.filter((path) => readFileSync(path).includes(secret));
  expect(filesWith("Bad key <key>").join()).toMatch(/journal.jsonl.*temporal.db/);
  expect([...filesWith(KEY), ...filesWith(readFileSync(keyFile, "utf8").trim())]).toEqual([]);
  expect(run.stderr).not.toContain(KEY);

  const isOpen = (path) => !lstatSync(path).isSymbolicLink() && (lstatSync(path).mode & 0o077) !== 0;
  expect([keyFile, join(project.engineHome, "engine"), project.record(run.runId), ...records].filter(isOpen)).toEqual(
    [],
  );
});
