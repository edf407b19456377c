// A small coding CLI on the official ACP SDK. Its model is the test's, and it asks before each tool call.
// The argument says how it continues a session: resume, load or none. It keeps sessions and a log in $HOME.
import { exec } from "node:child_process";
import { randomUUID } from "node:crypto";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { Readable, Writable } from "node:stream";
import { promisify } from "node:util";
import { agent, ndJsonStream, PROTOCOL_VERSION, RequestError } from "@agentclientprotocol/sdk";

const CAPABILITIES = { resume: { sessionCapabilities: { resume: {} } }, load: { loadSession: true }, none: {} };
const CENTS_PER_CALL = 1;
const OPTIONS = ["allow_always", "allow_once", "reject_once"].map((kind) => ({ kind, optionId: kind, name: kind }));
const TOOLS = {
  run_command: { kind: "execute", run: async ({ command }) => (await promisify(exec)(command)).stdout },
  read_file: { kind: "read", run: ({ path }) => readFileSync(path, "utf8") },
  write_file: { kind: "edit", run: ({ path, content }) => writeFileSync(path, content) ?? "Written." },
};

const log = (what) => appendFileSync(join(process.env.HOME, "cli.log"), `${process.pid} ${what}\n`);
const fileOf = (sessionId) => join(process.env.HOME, `${sessionId}.json`);
const load = (sessionId) => JSON.parse(readFileSync(fileOf(sessionId), "utf8"));
const save = (sessionId, messages) => writeFileSync(fileOf(sessionId), JSON.stringify(messages));
const said = (text) => ({ sessionUpdate: "agent_message_chunk", content: { type: "text", text } });
let isCancelled = false;

async function callModel(messages) {
  const response = await fetch(`${process.env.STEP_BASE_URL}/chat/completions`, {
    method: "POST",
    body: JSON.stringify({ model: "the-cli's-own", messages }),
  });
  const { error, choices, usage } = await response.json();
  if (error)
    throw response.status === 401 ? RequestError.authRequired() : new RequestError(response.status, error.message);
  return { message: choices[0].message, usage };
}

async function useTool(client, sessionId, { id: toolCallId, function: { name, arguments: json } }) {
  const rawInput = JSON.parse(json);
  const locations = rawInput.path ? [{ path: resolve(rawInput.path) }] : [];
  const toolCall = { toolCallId, title: name, kind: TOOLS[name].kind, rawInput, locations };
  await client.notify("session/update", { sessionId, update: { sessionUpdate: "tool_call", ...toolCall } });
  const { outcome } = await client.request("session/request_permission", { sessionId, toolCall, options: OPTIONS });
  log(outcome.optionId ?? outcome.outcome);
  const isAllowed = outcome.optionId?.startsWith("allow");
  const text = isAllowed ? await TOOLS[name].run(rawInput) : "Denied.";
  const result = {
    status: isAllowed ? "completed" : "failed",
    content: [{ type: "content", content: { type: "text", text } }],
  };
  await client.notify("session/update", {
    sessionId,
    update: { sessionUpdate: "tool_call_update", toolCallId, ...result },
  });
  return { role: "tool", tool_call_id: toolCallId, content: text };
}

async function takeTurn({ params: { sessionId, prompt }, client }) {
  const messages = [...load(sessionId), { role: "user", content: prompt[0].text }];
  const usage = { inputTokens: 0, outputTokens: 0, totalTokens: 0 };
  const update = (body) => client.notify("session/update", { sessionId, update: body });
  for (isCancelled = false; !isCancelled; ) {
    save(sessionId, messages);
    const reply = await callModel(messages);
    if (reply.message.content === "Fail as Codex does") {
      await update({ sessionUpdate: "notice", severity: "warning", title: "An unknown model" });
      await update({
        sessionUpdate: "session_info_update",
        _meta: { codex: { threadStatus: { type: "systemError" } } },
      });
    }
    usage.inputTokens += reply.usage.prompt_tokens;
    usage.outputTokens += reply.usage.completion_tokens;
    usage.totalTokens = usage.inputTokens + usage.outputTokens;
    messages.push(reply.message);
    const amount = (messages.filter(({ role }) => role === "assistant").length * CENTS_PER_CALL) / 100;
    await update({ sessionUpdate: "usage_update", used: 100, size: 1000, cost: { amount, currency: "USD" } });
    if (reply.message.content) await update(said(reply.message.content));
    for (const call of reply.message.tool_calls ?? []) messages.push(await useTool(client, sessionId, call));
    save(sessionId, messages);
    if (!reply.message.tool_calls) return { stopReason: "end_turn", usage };
  }
  return { stopReason: "cancelled", usage };
}

agent({ name: "coding-cli" })
  .onRequest("initialize", () => {
    log(`initialize, with the key ${process.env.STEP_API_KEY}`);
    return { protocolVersion: PROTOCOL_VERSION, agentCapabilities: CAPABILITIES[process.argv[2]] };
  })
  .onRequest("session/new", () => {
    log("session/new");
    const sessionId = randomUUID();
    save(sessionId, []);
    return { sessionId };
  })
  .onRequest("session/resume", () => log("session/resume") ?? {})
  .onRequest("session/load", async ({ params: { sessionId }, client }) => {
    log("session/load");
    for (const { content } of load(sessionId))
      await client.notify("session/update", { sessionId, update: said(`Replayed: ${content}`) });
    return {};
  })
  .onRequest("session/prompt", takeTurn)
  .onNotification("session/cancel", () => {
    isCancelled = true;
  })
  .connect(ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
