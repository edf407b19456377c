import { closeSync } from "node:fs";
import { resolve } from "node:path";
import {
  Client,
  ProtocolError,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  type Transport,
} from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import type { McpServerSettings } from "../../project/config/programs.js";
import type { JobFolder } from "../../project/jobs.js";
import { packageInfo } from "../../project/paths.js";
import { endWithWorker, prepareHelper } from "../jobs/helpers.js";
import type { RunContext } from "../run-context.js";

const MAX_PAGES = 1000;

interface ConnectOptions {
  run: RunContext;
  job: JobFolder;
  settings: McpServerSettings;
  onClosed: () => void;
  onToolsChanged: () => void;
}

/** Whether the error is the server's own response, as opposed to a failed connection or a timeout. */
export function isErrorResponse(error: unknown): boolean {
  return error instanceof ProtocolError;
}

async function handshake(
  transport: Transport,
  mode: "legacy" | "auto",
  { settings, onToolsChanged }: ConnectOptions,
): Promise<Client> {
  const { name, version } = packageInfo();
  const client = new Client(
    { name, version },
    {
      versionNegotiation: { mode },
      listMaxPages: MAX_PAGES,
      listChanged: { tools: { autoRefresh: false, onChanged: onToolsChanged } },
    },
  );
  try {
    await client.connect(transport, { timeout: settings.startup_timeout_sec * 1000 });
    return client;
  } catch (error) {
    await transport.close();
    throw error;
  }
}

async function overStdio(mode: "legacy" | "auto", options: ConnectOptions): Promise<Client> {
  const { run, job, settings, onClosed } = options;
  const launch = await prepareHelper(job, run, settings);
  const transport = new StdioClientTransport({ ...launch, cwd: resolve(run.folder.projectRoot, settings.cwd ?? ".") });
  const client = await handshake(transport, mode, options).finally(() => closeSync(launch.stderr));
  if (transport.pid === null) throw new Error("it has exited");
  const forget = endWithWorker(transport.pid);
  client.onclose = () => {
    forget();
    onClosed();
  };
  return client;
}

async function overHttp(url: string, options: ConnectOptions): Promise<Client> {
  const { http_headers: given, bearer_token_env_var: variable, startup_timeout_sec: timeoutSecs } = options.settings;
  const token = variable && process.env[variable]?.trim();
  if (variable && !token) throw new Error(`${variable} is not set`);
  const headers = { ...given, ...(token && { authorization: `Bearer ${token}` }) };
  const isSse = options.settings.transport === "sse";
  const HttpTransport = isSse ? SSEClientTransport : StreamableHTTPClientTransport;
  const client = await handshake(
    new HttpTransport(new URL(url), { requestInit: { headers } }),
    isSse ? "legacy" : "auto",
    options,
  );
  client.onclose = options.onClosed;
  // When an HTTP server dies, the transport stays open and calls wait until they time out. So probe the server after an
  // error.
  let probe: Promise<unknown> | undefined;
  client.onerror = () => {
    probe ??= client.request({ method: "tools/list" }, { timeout: timeoutSecs * 1000 }).then(
      () => {
        probe = undefined;
      },
      () => client.close(),
    );
  };
  return client;
}

export function connect(options: ConnectOptions): Promise<Client> {
  if (options.settings.url !== undefined) return overHttp(options.settings.url, options);
  // Negotiating the protocol version starts the server twice, so that is done only if it refuses the legacy version.
  return overStdio("legacy", options).catch((error: unknown) => {
    if (isErrorResponse(error)) return overStdio("auto", options);
    throw error;
  });
}
