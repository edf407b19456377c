import { randomUUID } from "node:crypto";
import { GetTaskRequest, ListTasksRequest, Message, SendMessageRequest, StreamResponse, Task } from "@a2a-js/sdk";
import { ClientFactory, JsonRpcTransportFactory } from "@a2a-js/sdk/client";
import { expect } from "vitest";

export const A2A_TOKEN = "a2a-token-for-tests";

const fetchImpl = (url, init) => {
  const headers = new Headers(init?.headers);
  headers.set("authorization", `Bearer ${A2A_TOKEN}`);
  return fetch(url, { ...init, headers });
};

async function* asJson(events) {
  for await (const event of events) yield StreamResponse.toJSON(event);
}

/** `input` is a text, or a list of parts. */
function request(input, { skill, configuration, ...more } = {}) {
  const parts = typeof input === "string" ? [{ text: input }] : input;
  const message = { messageId: randomUUID(), role: "ROLE_USER", parts, metadata: skill && { skill }, ...more };
  return SendMessageRequest.fromJSON({ message, configuration });
}

/** Starts `stepflow a2a serve`, and calls it through the SDK's client. Requests and answers are in their JSON form. */
export async function serveA2a(project, ...flags) {
  const env = { STEPFLOW_A2A_TOKEN: A2A_TOKEN };
  const { child, output, done } = project.spawn(["a2a", "serve", "--port", "0", "--json", ...flags], { env });
  await expect.poll(() => output.stdout || (child.exitCode !== null && output.stderr), { interval: 20 }).toBeTruthy();
  expect(child.exitCode, output.stderr).toBeNull();
  const { url } = JSON.parse(output.stdout);
  const client = await new ClientFactory({ transports: [new JsonRpcTransportFactory({ fetchImpl })] }).createFromUrl(
    url,
  );
  return {
    url,
    output,
    card: await (await fetch(`${url}/.well-known/agent-card.json`)).json(),
    async kill() {
      child.kill("SIGKILL");
      await done;
    },
    async send(input, options) {
      const answer = await client.sendMessage(request(input, options));
      return "messageId" in answer ? Message.toJSON(answer) : Task.toJSON(answer);
    },
    stream: (input, options) => asJson(client.sendMessageStream(request(input, options))),
    subscribe: (id) => asJson(client.resubscribeTask({ id, tenant: "" })),
    get: async (id, more) => Task.toJSON(await client.getTask(GetTaskRequest.fromJSON({ id, ...more }))),
    cancel: async (id) => Task.toJSON(await client.cancelTask({ id, tenant: "" })),
    async list(filter = {}) {
      const page = await client.listTasks(ListTasksRequest.fromJSON(filter));
      return { ...page, tasks: page.tasks.map((task) => Task.toJSON(task)) };
    },
  };
}
