// A remote agent on the A2A SDK's own server, which does not recognize a message that it is sent twice.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { AgentCard, formatSSEEvent, Message, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import {
  AgentEvent,
  DefaultRequestHandler,
  InMemoryTaskStore,
  JsonRpcTransportHandler,
  ServerCallContext,
} from "@a2a-js/sdk/server";
import { onTestFinished } from "vitest";

export const REMOTE_TOKEN = "remote-token-for-tests";

export function remoteRole(name, endpoint, { more = "", a2a = "", body = "" } = {}) {
  const table = `a2a:\n  endpoint: ${endpoint}\n  token_env: REMOTE_TOKEN\n${a2a}`;
  return `---\nname: ${name}\ndescription: Works elsewhere\ntransport: a2a-remote\n${table}${more}\n---\n${body}`;
}

const asParts = (said) => (typeof said === "string" ? [{ text: said }] : said);
const agentMessage = (said) => said && { messageId: randomUUID(), role: "ROLE_AGENT", parts: asParts(said) };

function taskControls({ taskId, contextId, task }, bus) {
  let hasBegun = task !== undefined;
  const status = (state, said) => {
    const status = { state: `TASK_STATE_${state}`, message: agentMessage(said) };
    if (hasBegun) bus.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ taskId, contextId, status })));
    else bus.publish(AgentEvent.task(Task.fromJSON({ id: taskId, contextId, status })));
    hasBegun = true;
  };
  return {
    status,
    reply: (said) => bus.publish(AgentEvent.message(Message.fromJSON(agentMessage(said)))),
    /** Each of `chunks` is appended to one artifact. */
    complete(...chunks) {
      status("WORKING");
      for (const [index, said] of chunks.entries()) {
        const update = { taskId, contextId, append: index > 0, artifact: { artifactId: "a", parts: asParts(said) } };
        bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON(update)));
      }
      status("COMPLETED");
    },
  };
}

/**
 * `work` is given each message's text, and the means to answer it. `intercept` sees each request first, and has handled
 * it if it returns true. It can call `serve` to have the request carried out, and then lose the response.
 */
export async function startRemoteAgent(work, { streaming = true, intercept } = {}) {
  const running = new Map();
  const agent = { url: "", messages: [], cancelled: [], requests: [] };
  const executor = {
    async execute(context, bus) {
      const { messageId, metadata, parts } = context.userMessage;
      const message = { messageId, metadata, text: parts[0].content.value, taskId: context.taskId };
      agent.messages.push({ ...message, contextId: context.contextId });
      running.set(context.taskId, taskControls(context, bus));
      await work({ ...message, isAnswer: context.task !== undefined, ...running.get(context.taskId) });
    },
    async cancelTask(id) {
      agent.cancelled.push(agent.messages.find(({ taskId }) => taskId === id).text);
      running.get(id).status("CANCELED");
    },
  };
  const server = createServer(async (request, response) => {
    const body = await text(request);
    const call = { path: request.url, token: request.headers.authorization, ...(body && JSON.parse(body)) };
    const serve = () => rpc.handle(body, new ServerCallContext({ requestedVersion: "1.0" }));
    const json = (value) => response.setHeader("content-type", "application/json").end(JSON.stringify(value));
    agent.requests.push(call);
    if (await intercept?.({ ...call, response, serve, json })) return;
    if (call.path === "/.well-known/agent-card.json") return json(AgentCard.toJSON(card));
    if (call.path !== "/rpc") return response.writeHead(404).end();
    if (call.token !== `Bearer ${REMOTE_TOKEN}`) return response.writeHead(401).end();
    const result = await serve();
    if (!(Symbol.asyncIterator in result)) return json(result);
    response.writeHead(200, { "content-type": "text/event-stream" });
    try {
      for await (const event of result) response.write(formatSSEEvent(event));
    } catch {
      // The task had ended already.
    }
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  agent.url = `http://127.0.0.1:${server.address().port}`;
  const card = AgentCard.fromJSON({
    name: "test",
    supportedInterfaces: [{ url: `${agent.url}/rpc`, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
    capabilities: { streaming },
  });
  const rpc = new JsonRpcTransportHandler(new DefaultRequestHandler(card, new InMemoryTaskStore(), executor));
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  return Object.assign(agent, {
    dropConnections: () => server.closeAllConnections(),
    texts: () => agent.messages.map((message) => message.text),
    count: (method) => agent.requests.filter((call) => call.method === method).length,
  });
}
