// One attempt to give a notification to a receiver, with this process's variables, proxies and certificates.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { homedir } from "node:os";
import { credentialsOf, dispatcherFor, proxyVariableFor, targetOf } from "../../project/system/http.js";
import { signalProcess } from "../../project/system/processes.js";
import { withTimeout } from "../../project/system/wait.js";
import { messageOf } from "../../protocol/errors.js";
import { formatDuration } from "../../protocol/text.js";
import { type Notification, plainLine } from "./notification.js";
import { type Receiver, receiverProblem, receiversOf } from "./receivers.js";

const WEBHOOK_TIMEOUT_MS = 10_000;
const COMMAND_TIMEOUT_MS = 30_000;
/** How long a failed command's last output may take to arrive. A process that it left behind can keep the pipe open. */
const OUTPUT_TIMEOUT_MS = 500;
const KEPT_CHARS = 4000;
/** The statuses that refuse this body, and say nothing about the next. */
const BODY_REFUSED = [400, 413, 422];

export interface FailedAttempt {
  error: string;
  /** Another attempt at the same notification would fail too. */
  isFinal?: boolean;
  retryAfterMs?: number;
}

/** Slack reads `&`, `<` and `>` as control characters. Its imitators also act on a bare `@channel`, which a word joiner breaks. */
function slackBody({ title, text }: Notification): object {
  const escaped = `${title}\n${text}`
    .replaceAll("&", "&amp;")
    .replaceAll("<", "&lt;")
    .replaceAll(">", "&gt;")
    .replace(/@(?=(channel|here|everyone|all|group)\b)/gi, "@\u2060");
  return { text: escaped, mrkdwn: false, unfurl_links: false, unfurl_media: false };
}

/** Redirects are not followed, so the notification goes only where the user has said. */
async function post(url: URL, notification: Notification): Promise<FailedAttempt | undefined> {
  const dispatcher = await dispatcherFor(url);
  try {
    const { statusCode, headers, body } = await dispatcher.request({
      ...targetOf(url),
      method: "POST",
      headers: {
        "content-type": "application/json",
        "idempotency-key": notification.id,
        ...credentialsOf(url),
      },
      body: JSON.stringify(slackBody(notification)),
      signal: AbortSignal.timeout(WEBHOOK_TIMEOUT_MS),
    });
    // Closing the connection makes an unread body emit an error.
    body.on("error", () => undefined);
    if (statusCode < 300) return undefined;
    // Slack names the cause in one word, such as `no_service`. Any other answer might quote the address.
    const [start] = (await body
      .take(1)
      .toArray()
      .catch(() => [])) as Buffer[];
    const cause = /^[a-z_]{1,60}$/.exec(String(start ?? "").trim())?.[0];
    return {
      error: `${url.host} answered with HTTP ${statusCode}${cause ? ` (${cause})` : ""}.`,
      isFinal: BODY_REFUSED.includes(statusCode),
      retryAfterMs: Number(headers["retry-after"]) * 1000 || undefined,
    };
  } catch (error) {
    const proxy = proxyVariableFor(url);
    return {
      error: `Cannot reach ${url.host}${proxy ? ` through ${proxy}` : ""} (${messageOf(error) || "no answer"}).`,
    };
  } finally {
    await dispatcher.destroy();
  }
}

function variablesOf({ id, event, project, runId = "", title, text, command }: Notification): NodeJS.ProcessEnv {
  const values = { ID: id, EVENT: event, PROJECT: project, RUN: runId, TITLE: title, TEXT: text, COMMAND: command };
  return Object.fromEntries(Object.entries(values).map(([name, value]) => [`STEPFLOW_NOTIFY_${name}`, value]));
}

/** A command such as `curl` may print the address that it was given. */
function withoutAddresses(output: string): string {
  const secrets = receiversOf(process.env).flatMap((one) => (one.kind === "webhook" && one.address) || []);
  return secrets
    .reduce((text, secret) => text.replaceAll(secret, "[masked]"), output)
    .replace(/https?:\/\/\S+/gi, "[masked]");
}

/** It runs in the home folder, so that no project can supply a program that it names by a relative path. */
async function run(command: string | string[], notification: Notification): Promise<FailedAttempt | undefined> {
  const [program = "", ...args] = typeof command === "string" ? ["bash", "-c", command] : command;
  const child = spawn(program, args, {
    cwd: homedir(),
    env: { ...process.env, ...variablesOf(notification) },
    detached: true,
    stdio: ["pipe", "ignore", "pipe"],
  });
  let output = "";
  child.stderr.setEncoding("utf8").on("data", (chunk: string) => {
    if (output.length < KEPT_CHARS) output += chunk;
  });
  // The command need not read its input.
  child.stdin.on("error", () => undefined).end(`${JSON.stringify(notification)}\n`);
  try {
    if (!(await withTimeout(once(child, "exit"), COMMAND_TIMEOUT_MS))) {
      if (child.pid) signalProcess(-child.pid, "SIGKILL");
      return { error: `It was killed after ${formatDuration(COMMAND_TIMEOUT_MS)}.` };
    }
    if (child.exitCode === 0) return undefined;
    if (!child.stderr.closed) await withTimeout(once(child.stderr, "close"), OUTPUT_TIMEOUT_MS);
    const said = plainLine(withoutAddresses(output), 200);
    return { error: `It exited with ${child.exitCode ?? child.signalCode}${said ? ` (${said})` : ""}.` };
  } finally {
    child.stderr.destroy();
  }
}

/** Returns nothing if the receiver took the notification. It never throws, and no error holds the webhook's path. */
export async function deliver(receiver: Receiver, notification: Notification): Promise<FailedAttempt | undefined> {
  const problem = receiverProblem(receiver);
  if (problem) return { error: problem };
  const attempt =
    receiver.kind === "command" ? run(receiver.command, notification) : post(new URL(receiver.address), notification);
  return attempt.catch((error: unknown) => ({ error: `${messageOf(error)}.` }));
}
