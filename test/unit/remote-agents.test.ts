import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { Retries } from "../../activities/remote/retries.js";
import { parseRole } from "../../agents/role-file.js";
import { cancelRemoteTask } from "../../project/remote-agents/cancel.js";
import { RemoteConnection } from "../../project/remote-agents/connection.js";
import { RemoteError } from "../../project/remote-agents/errors.js";
import { UsageError } from "../../protocol/errors.js";
import { openMessageOf } from "../../protocol/work/remote-task.js";
import { gate } from "../support/model.js";
import { REMOTE_TOKEN, startRemoteAgent } from "../support/remote-agent.js";

const parse = (fields) => parseRole(`---\nname: a\n${fields}\n---\n`, { path: "a.md", source: "user" });
const withTable = (a2a) => parse(`description: d\ntransport: a2a-remote\na2a: ${a2a}`);

test("a remote role is read beside a description that is not YAML, and keeps no local setting", () => {
  const role = parse(
    "description: Use when: it breaks\ntransport: a2a-remote\na2a:\n  endpoint: https://a.example\n  tokenEnv: T\ntools: Read\nisolation: worktree",
  );
  expect(role).toMatchObject({
    remote: { endpoint: "https://a.example/", tokenEnv: "T" },
    tools: [],
    isolated: undefined,
  });
  expect(role.warnings).toEqual([
    expect.stringContaining('"tools" has no'),
    expect.stringContaining('"isolation" has no'),
  ]);
});

test.each([
  ["{ endpoint: http://a.example }", "must use HTTPS"],
  ["{ endpoint: http://localhost.a.example }", "must use HTTPS"],
  ["{ endpoint: a.example }", "must be an address"],
  ["{ endpoint: 'https://me:secret@a.example' }", "holds a login"],
  ["{ endpoint: https://a.example, token: secret }", "none of endpoint, token_env, skill"],
  ["{ endpoint: https://a.example, token_env: sk-secret }", "the name of a variable"],
  ["{ token_env: T }", "no a2a.endpoint"],
  ["https://a.example", "must be a table"],
])("a2a: %s is refused, and its secret is not repeated", (table, cause) => {
  expect(() => withTable(table)).toThrow(cause);
  expect(() => withTable(table)).not.toThrow("secret");
});

test("a role that is nearly remote does not run here", () => {
  for (const fields of ["a2a: { endpoint: https://a.example }", "transport: a2a", "transport: a2a-remot"])
    expect(() => parse(`description: d\n${fields}`)).toThrow("transport: a2a-remote");
  expect(parse("description: d\ntransport: local").remote).toBeUndefined();
});

test("any endpoint is refused with a cause, or is HTTPS or loopback", () => {
  const pieces = fc.constantFrom(
    "http://",
    "https://",
    "localhost",
    "127.0.0.1",
    "[::1]",
    "a.example",
    "@",
    ":80",
    "/",
    "\\",
    "#",
  );
  fc.assert(
    fc.property(fc.array(pieces, { maxLength: 6 }), (parts) => {
      try {
        const { endpoint } = withTable(JSON.stringify({ endpoint: parts.join("") })).remote;
        return /^(https:\/\/[^@/]+|http:\/\/(localhost|127\.0\.0\.1|\[::1\])(:\d+)?)\//.test(endpoint);
      } catch (error) {
        return error instanceof UsageError;
      }
    }),
    { numRuns: 500 },
  );
});

const { signal } = new AbortController();
const echoing = ({ text, reply }) => reply(text);
const agentAt = (endpoint) => {
  vi.stubEnv("REMOTE_TOKEN", REMOTE_TOKEN);
  onTestFinished(() => void vi.unstubAllEnvs());
  return { endpoint, tokenEnv: "REMOTE_TOKEN" };
};

async function send(endpoint) {
  const connection = await RemoteConnection.open(agentAt(endpoint), signal);
  return connection.send({ messageId: "m", text: "hi" }, signal).finally(() => connection.close());
}

test("the endpoint is a base address, a JSON-RPC address or a card's, and never another agent of its host", async () => {
  const { url } = await startRemoteAgent(echoing);
  for (const path of ["/", "/rpc", "/.well-known/agent-card.json"])
    expect(await send(url + path)).toEqual([{ kind: "text", text: "hi" }]);
  await expect(send(`${url}/other`)).rejects.toThrow(/HTTP 404.*no agent card/);
  await expect(send(`${url}/other.json`)).rejects.toThrow("There is no agent card");
});

test("the token goes to no other origin that a card or a redirect names", async () => {
  const other = await startRemoteAgent(echoing);
  const supportedInterfaces = [{ url: `${other.url}/rpc`, protocolBinding: "JSONRPC", protocolVersion: "1.0" }];
  const { url, messages } = await startRemoteAgent(echoing, {
    intercept({ path, response, json }) {
      if (path === "/card.json") return json({ name: "n", supportedInterfaces });
      const location = { "/away": `${other.url}/rpc`, "/moved": "/rpc" }[path];
      return location && response.writeHead(307, { location }).end();
    },
  });
  await send(`${url}/card.json`);
  await send(`${url}/moved`);
  await expect(send(`${url}/away`)).rejects.toThrow(`redirects to ${other.url}/rpc`);
  expect([messages.length, other.requests]).toEqual([2, []]);
});

test("an old card, a huge response and an error that repeats the token each get a clear error", async () => {
  const { url } = await startRemoteAgent(echoing, {
    intercept({ path, id, token, json }) {
      if (path === "/old.json") return json({ name: "n", url: "/rpc", protocolVersion: "0.3.0" });
      if (path === "/huge") return json("x".repeat(17 * 2 ** 20));
      return path === "/rude" && json({ jsonrpc: "2.0", id, error: { code: -32602, message: `No to ${token}` } });
    },
  });
  await expect(send(`${url}/old.json`)).rejects.toThrow("needs A2A 1.0");
  await expect(send(`${url}/huge`)).rejects.toThrow("limit of 16 MB");
  await expect(send(`${url}/rude`)).rejects.toThrow("answered: No to Bearer [masked REMOTE_TOKEN].");
});

test("a message that was never acknowledged has its task found and cancelled, and is not sent again", async () => {
  const remote = await startRemoteAgent(({ status }) => (status("WORKING"), gate().opened));
  await send(remote.url);
  const open = openMessageOf([
    { kind: "start", role: "far" },
    { kind: "remote", step: "message", endpoint: remote.url, messageId: "m" },
  ]);
  expect(await cancelRemoteTask([{ name: "far", remote: agentAt(remote.url) }], open)).toBe("canceled");
  expect([remote.texts(), remote.cancelled]).toEqual([["hi"], ["hi"]]);
});

test("a task is waited for without end, but not a wrong address or a message that may keep starting work", () => {
  const tries = (fault, known, isSend = false) => {
    const [retries, error] = [new Retries(), new RemoteError(fault, "")];
    for (let count = 1; count < 100; count++) {
      if (isSend) retries.noteFailedSend(error);
      if (retries.delayAfter(error, known) === undefined) return count;
    }
    return Infinity;
  };
  expect(tries("unreachable", { hasTask: true })).toBe(Infinity);
  expect(tries("unreachable", { hasAnswered: true })).toBe(Infinity);
  expect(tries("busy", { hasAnswered: true }, true)).toBe(Infinity);
  expect(tries("unreachable", { hasAnswered: true }, true)).toBe(3);
  expect(tries("unreachable", {})).toBe(6);
  expect(tries("refused", { hasTask: true })).toBe(1);
});
