import { expect, inject, test } from "vitest";
import { failingOn, holding } from "../../support/model.js";
import { createProject, kill } from "../../support/project.js";

/** The web UI's own source of data. */
async function fromUi(path, query = {}) {
  const url = `${inject("suite").sharedServer.uiUrl}/api/v1/namespaces/default/${path}?${new URLSearchParams(query)}`;
  return (await fetch(url)).json();
}

const valueOf = ({ payloads: [{ data }] }) => JSON.parse(Buffer.from(data, "base64").toString());
const historyOf = async (id, runId) =>
  (await fromUi(`workflows/${id}/history`, runId ? { "execution.runId": runId } : {})).history.events;
const attributesOf = (event) => event[Object.keys(event).find((key) => key.endsWith("EventAttributes"))];

/** The project's executions that match, the oldest first. */
async function listed(project, filter = "") {
  const { executions = [] } = await fromUi("workflows", { query: `StepflowProject="${project.dir}"${filter}` });
  return executions.toSorted((a, b) => Date.parse(a.startTime) - Date.parse(b.startTime));
}

const statesOf = async (project, filter) =>
  (await listed(project, filter)).map(({ status }) => status.replace("WORKFLOW_EXECUTION_STATUS_", ""));

test("only a completed run is shown as completed, and the others say why not", async () => {
  const project = await createProject({ respond: failingOn("bad") });
  const good = await project.run(
    `export const meta = { name: "good" }; return { said: await agent("Say it") };`,
    "--args",
    '{"n":1}',
  );
  const events = (await historyOf(good.runId)).map(attributesOf);
  expect(valueOf(events[0].input)).toMatchObject({ script: "good", args: { n: 1 } });
  expect(valueOf(events.find((one) => one.activityType).input).call.prompt).toBe("Say it");
  expect(valueOf(events.find((one) => one.result).result).value).toBe("<Say it>");
  expect(valueOf(events.at(-1).result)).toMatchObject({
    value: { said: "<Say it>" },
    cost: "110 tokens, price unknown",
  });

  expect((await project.temporal("result", good.runId)).result.value).toEqual({ said: "<Say it>" });

  const failureOf = async (script) => attributesOf((await historyOf((await project.run(script)).runId)).at(-1)).failure;
  expect(await failureOf(`return [await agent("fine"), await agent("bad")];`)).toMatchObject({
    message: expect.stringMatching(/is partial.*bad: .*no can do/s),
    applicationFailureInfo: { type: "RunPartial" },
  });
  expect((await failureOf(`throw new Error("Out of luck");`)).message).toMatch(/failed.*Out of luck/s);

  await expect.poll(() => statesOf(project)).toEqual(["COMPLETED", "FAILED", "FAILED"]);
  expect(await statesOf(project, ` AND StepflowScript="good"`)).toEqual(["COMPLETED"]);
  expect(await statesOf(project, ` AND StepflowStatus="partial"`)).toEqual(["FAILED"]);
});

test("a waiting, paused, replaced or stopped execution says so", async () => {
  const hold = holding(() => true);
  const project = await createProject({ respond: hold.respond });
  const { runId } = await project.run(`phase("Decide"); await ask("Go?"); return agent("slow");`, "--detach");
  const [{ id }] = await project.inbox();
  await expect.poll(() => statesOf(project, ` AND StepflowStatus="waiting"`)).toEqual(["RUNNING"]);
  const labels = (await historyOf(runId)).filter((event) => event.timerStartedEventAttributes);
  expect(labels.map(({ userMetadata }) => valueOf({ payloads: [userMetadata.summary] }))).toEqual([
    "Phase: Decide",
    `Waiting for you: Go? • stepflow answer ${id} <text>`,
  ]);

  await project.cli("pause", "last");
  await expect.poll(() => statesOf(project, ` AND StepflowStatus="paused"`)).toEqual(["TERMINATED"]);
  expect(attributesOf((await historyOf(runId)).at(-1)).reason).toMatch(new RegExp(`^Paused.*stepflow resume ${runId}`));

  await project.cli("answer", id, "yes");
  await project.resume("--detach");
  const heartbeat = async () => {
    const details = (await fromUi(`workflows/${runId}`)).pendingActivities?.[0]?.heartbeatDetails;
    return details && valueOf(details);
  };
  await expect.poll(heartbeat).toMatchObject({ doing: "waiting for the model", silentMs: expect.any(Number) });

  const worker = project.workerPid();
  process.kill(worker, "SIGSTOP");
  // A workflow task is in progress, and a new worker does not wait for that to time out.
  await project.temporal("signal", runId, "--name", "nothing").catch(() => undefined);
  await expect.poll(async () => (await fromUi(`workflows/${runId}`)).pendingWorkflowTask?.state).toMatch(/STARTED/);
  kill(worker);
  await expect.poll(() => hold.held.length).toBe(2);
  await project.cli("stop", "last");
  await expect.poll(async () => (await statesOf(project)).at(-1)).toBe("CANCELED");
  expect(await statesOf(project, ` AND StepflowStatus="stopped"`)).toEqual(["CANCELED"]);
  const replaced = (await listed(project))[1].execution.runId;
  expect(attributesOf((await historyOf(runId, replaced)).at(-1)).reason).toMatch(
    /^Replaced, because the run has crashed/,
  );
});

test("a run that ends because its last task was skipped closes its execution, and records nothing after its end", async () => {
  const project = await createProject();
  await project.run(`await job("touch started; sleep 600", { label: "endless" });`, "--detach");
  await expect.poll(() => project.has("started")).toBe(true);
  await project.cli("skip", "last", "endless");
  expect(await project.ended()).toMatchObject({ status: "partial" });
  await expect.poll(() => statesOf(project, ` AND StepflowStatus="partial"`)).toEqual(["FAILED"]);
  expect(project.events().at(-1).type).toBe("run.ended");
});
