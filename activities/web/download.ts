import { once } from "node:events";
import { request as httpRequest, type IncomingMessage } from "node:http";
import { request as httpsRequest } from "node:https";
import { MIMEType } from "node:util";
import type { Guard } from "../permissions/guard.js";
import { parseWebAddress, permittedAddresses } from "./addresses.js";

const MAX_REDIRECTS = 5;
const MAX_MEGABYTES = 5;
const REDIRECTS = [301, 302, 303, 307, 308];
const HEADERS = {
  accept: "text/markdown, text/html;q=0.9, */*;q=0.8",
  "accept-encoding": "identity",
  "user-agent": "stepflow",
};

export interface Download {
  /** Where the redirects ended. */
  url: URL;
  isHtml: boolean;
  text: string;
}

async function send(url: URL, guard: Guard, signal: AbortSignal): Promise<IncomingMessage> {
  const addresses = await permittedAddresses(guard, url);
  const request = (url.protocol === "https:" ? httpsRequest : httpRequest)(url, {
    headers: HEADERS,
    signal,
    agent: false,
    // Node asks for all of a host's addresses, and tries each.
    lookup: (_host, _options, answer) => answer(null, addresses),
  });
  // A later error reaches whoever reads the response.
  const [response] = (await once(request.on("error", () => undefined).end(), "response")) as [IncomingMessage];
  return response;
}

async function read(url: URL, response: IncomingMessage): Promise<Download> {
  const { statusCode = 0, statusMessage, headers } = response;
  if (statusCode >= 300) throw new Error(`${url.href} answered with HTTP ${statusCode} ${statusMessage}.`);
  const { essence, params } = new MIMEType(headers["content-type"] || "text/plain");
  if (!/^text\/|[/+-](json|xml|yaml|toml|javascript)$/.test(essence))
    throw new Error(`${url.href} is ${essence}, and only text can be fetched.`);
  const refuseAbove = (bytes: number): void => {
    if (bytes > MAX_MEGABYTES * 1e6) throw new Error(`${url.href} is larger than ${MAX_MEGABYTES} MB, the limit.`);
  };
  refuseAbove(Number(headers["content-length"]));
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    size += chunk.length;
    refuseAbove(size);
    chunks.push(chunk);
  }
  const text = new TextDecoder(params.get("charset") ?? undefined).decode(Buffer.concat(chunks));
  return { url, isHtml: essence.includes("html"), text };
}

/** Follows redirects, and puts each address on the way to the guard before anything is sent there. */
export async function download(start: URL, guard: Guard, signal: AbortSignal): Promise<Download> {
  let url = start;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const response = await send(url, guard, signal);
    const { location } = response.headers;
    try {
      if (location === undefined || !REDIRECTS.includes(response.statusCode ?? 0)) return await read(url, response);
      url = parseWebAddress(location, url);
    } finally {
      response.destroy();
    }
  }
  throw new Error(`${start.href} redirects more than ${MAX_REDIRECTS} times, the limit.`);
}
