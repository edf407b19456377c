import { closeSync } from "node:fs";
import { resolve } from "node:path";
import { Client, ProtocolError, StreamableHTTPClientTransport, type Transport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import type { McpServerSettings } from "../../project/config/programs.js";
import type { JobFolder } from "../../project/jobs.js";
import { packageInfo } from "../../project/paths.js";
import { endWithWorker, prepareHelper } from "../jobs/helpers.js";
import type { RunContext } from "../run-context.js";

const MAX_PAGES = 1000;

interface Occasion {
  run: RunContext;
  job: JobFolder;
  settings: McpServerSettings;
  onClosed: () => void;
  onToolsChanged: () => void;
}

/** Whether the error is the server's own response, as opposed to a failed connection or a timeout. */
export function isAnswer(error: unknown): boolean {
  return error instanceof ProtocolError;
}

async function greet(
  transport: Transport,
  mode: "legacy" | "auto",
  { settings, onToolsChanged }: Occasion,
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

async function overStdio(mode: "legacy" | "auto", occasion: Occasion): Promise<Client> {
  const { run, job, settings, onClosed } = occasion;
  const launch = await prepareHelper(job, run.setup, settings);
  const transport = new StdioClientTransport({ ...launch, cwd: resolve(run.folder.projectRoot, settings.cwd ?? ".") });
  const client = await greet(transport, mode, occasion).finally(() => closeSync(launch.stderr));
  if (transport.pid === null) throw new Error("it has exited");
  const forget = endWithWorker(transport.pid);
  client.onclose = () => {
    forget();
    onClosed();
  };
  return client;
}

async function overHttp(url: string, occasion: Occasion): Promise<Client> {
  const { http_headers: given, bearer_token_env_var: variable, startup_timeout_sec: patience } = occasion.settings;
  const token = variable && process.env[variable]?.trim();
  if (variable && !token) throw new Error(`${variable} is not set`);
  const headers = { ...given, ...(token && { authorization: `Bearer ${token}` }) };
  const client = await greet(
    new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }),
    "auto",
    occasion,
  );
  client.onclose = occasion.onClosed;
  // When an HTTP server dies, the transport stays open and calls wait until they time out. So probe the server after an
  // error.
  let probe: Promise<unknown> | undefined;
  client.onerror = () => {
    probe ??= client.request({ method: "tools/list" }, { timeout: patience * 1000 }).then(
      () => {
        probe = undefined;
      },
      () => client.close(),
    );
  };
  return client;
}

export function connect(occasion: Occasion): Promise<Client> {
  if (occasion.settings.url !== undefined) return overHttp(occasion.settings.url, occasion);
  // Negotiating the protocol version starts the server twice, so that is done only if it refuses the legacy version.
  return overStdio("legacy", occasion).catch((error: unknown) => {
    if (isAnswer(error)) return overStdio("auto", occasion);
    throw error;
  });
}
