// `stepflow a2a serve`.

import { once } from "node:events";
import { createServer, type Server } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import { TaskService } from "../../client/a2a/service.js";
import { loadServedSkills, type ServeOptions } from "../../client/a2a/skills.js";
import { messageOf, UsageError } from "../../protocol/errors.js";
import { A2A_TOKEN_VARIABLE } from "../../protocol/setup/roles.js";
import type { JsonFlag } from "../outcome.js";
import { print, printJsonLine, say, showNotice } from "../terminal.js";
import { requestListener } from "./http.js";

export interface ServeFlags extends Omit<ServeOptions, "cwd" | "onNotice">, JsonFlag {
  workflow?: string[];
  role?: string[];
  host: string;
  port: string;
  publicUrl?: string;
}

/** Removes the token from the environment, which the host and every run inherit. */
function takeToken(): string {
  const token = process.env[A2A_TOKEN_VARIABLE]?.trim() ?? "";
  Reflect.deleteProperty(process.env, A2A_TOKEN_VARIABLE);
  if (/^[!-~]+$/.test(token)) return token;
  const problem = token === "" ? "is not set" : "has a space or a character outside ASCII";
  throw new UsageError(
    `${A2A_TOKEN_VARIABLE} ${problem}. Set it to the secret that callers must send, as in: export ${A2A_TOKEN_VARIABLE}=$(openssl rand -hex 32)`,
  );
}

function checkAddress({ host, port, publicUrl }: ServeFlags): void {
  // Node would listen on every address.
  if (host.trim() === "") throw new UsageError("--host is empty. Give an address, such as 127.0.0.1.");
  if (!/^\d+$/.test(port) || Number(port) > 65_535) throw new UsageError("--port must be a number from 0 to 65535.");
  if (publicUrl !== undefined && !(URL.canParse(publicUrl) && /^https?:\/\/[^/@]+(\/|$)/i.test(publicUrl)))
    throw new UsageError("--public-url must be an address with no password in it, such as https://agents.example.com.");
}

async function listen(server: Server, { host, port }: ServeFlags): Promise<AddressInfo> {
  await once(server.listen(Number(port), host), "listening").catch((error: unknown) => {
    throw new UsageError(`The server cannot listen: ${messageOf(error)}. Give another --port or --host.`);
  });
  return server.address() as AddressInfo;
}

/** Serves until the process is ended. The runs have their own processes, and go on without it. */
export async function serve(flags: ServeFlags): Promise<void> {
  const { workflow: workflows = [], role: roles = [], host: _host, port: _port, publicUrl, json, ...settings } = flags;
  const token = takeToken();
  checkAddress(flags);
  const options = { ...settings, cwd: process.cwd(), onNotice: showNotice };
  const service = new TaskService(await loadServedSkills({ workflows, roles }, options), options);
  const server = createServer(requestListener({ service, token, publicUrl }));
  const { address, port } = await listen(server, flags);
  await service.recover().catch((error: unknown) => {
    server.close();
    throw error;
  });
  if (!/^(127\.|::1$)/.test(address)) {
    const text =
      "This server speaks plain HTTP, so the network can read its token. Put a proxy with HTTPS in front of it.";
    showNotice({ kind: "warning", text });
  }
  const url = `http://${isIPv6(address) ? `[${address}]` : address}:${port}`;
  say(`Serving ${service.skills.map(({ id }) => id).join(", ")} over A2A. Runs go on if this command ends.`);
  if (json) printJsonLine({ url });
  else print(url);
}
