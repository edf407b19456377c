import { STATUS_CODES } from "node:http";
import { MIMEType } from "node:util";
import type { Dispatcher } from "undici";
import { credentialsOf, dispatcherFor, targetOf } from "../../project/system/http.js";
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

interface DownloadOptions {
  guard: Guard;
  signal: AbortSignal;
  warn: (text: string) => Promise<void>;
}

/** Without a proxy, the dispatcher connects only to the addresses that the guard has checked. */
async function connect(url: URL, { guard, warn }: DownloadOptions): Promise<Dispatcher> {
  const addresses = await permittedAddresses(guard, url);
  if (addresses.length === 0)
    await warn(
      `web_fetch cannot look up ${url.hostname} and leaves that to the proxy, so it cannot tell whether the address is private.`,
    );
  const noAddress = addresses.length === 0 ? new Error(`${url.hostname} was not found.`) : null;
  // Node asks for all of a host's addresses, and tries each.
  return dispatcherFor(url, { connect: { lookup: (_host, _options, answer) => answer(noAddress, addresses) } });
}

async function read(url: URL, { statusCode, headers, body }: Dispatcher.ResponseData): Promise<Download> {
  if (statusCode >= 300)
    throw new Error(`${url.href} answered with HTTP ${statusCode} ${STATUS_CODES[statusCode] ?? ""}.`);
  const { essence, params } = new MIMEType(String(headers["content-type"] || "text/plain"));
  if (!/^text\/|[/+-](json|xml|yaml|toml|javascript)$/.test(essence))
    throw new Error(`${url.href} is ${essence}, and only text can be fetched.`);
  const refuseAbove = (bytes: number): void => {
    if (bytes > MAX_MEGABYTES * 1e6) throw new Error(`${url.href} is larger than ${MAX_MEGABYTES} MB, the limit.`);
  };
  refuseAbove(Number(headers["content-length"]));
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of body as AsyncIterable<Buffer>) {
    size += chunk.length;
    refuseAbove(size);
    chunks.push(chunk);
  }
  const text = new TextDecoder(params.get("charset") ?? undefined).decode(Buffer.concat(chunks));
  return { url, isHtml: essence.includes("html"), text };
}

/** Follows redirects, and checks each address with the guard before anything is sent there. */
export async function download(start: URL, options: DownloadOptions): Promise<Download> {
  let url = start;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const dispatcher = await connect(url, options);
    try {
      const response = await dispatcher.request({
        ...targetOf(url),
        method: "GET",
        headers: { ...HEADERS, ...credentialsOf(url) },
        signal: options.signal,
      });
      const { location } = response.headers;
      // Closing the connection makes an unread body emit an error.
      response.body.on("error", () => undefined);
      if (location === undefined || !REDIRECTS.includes(response.statusCode)) return await read(url, response);
      url = parseWebAddress(String(location), url);
    } finally {
      await dispatcher.destroy();
    }
  }
  throw new Error(`${start.href} redirects more than ${MAX_REDIRECTS} times, the limit.`);
}
