import { BlockList, isIPv4 } from "node:net";
import { unescape } from "node:querystring";
import type undici from "undici";
import type { Agent, Dispatcher } from "undici";

const LOOPBACK_HOSTS = new Set(["localhost", "127.0.0.1", "[::1]"]);
const MAX_REDIRECTS = 5;

/** Imported lazily: undici compiles WebAssembly, which a worker may do only after it has set V8's flags. */
async function loadUndici(): Promise<typeof undici> {
  return (await import("undici")).default;
}

export function isLoopback({ hostname }: URL): boolean {
  return LOOPBACK_HOSTS.has(hostname);
}

/** Reads a proxy variable as curl does: the lower-case name wins, and the scheme is optional. */
function proxyFrom(variable: string): string {
  const name = process.env[variable] ? variable : variable.toUpperCase();
  const value = process.env[name]?.trim() ?? "";
  const address = value === "" || value.includes("://") ? value : `http://${value}`;
  // The value may hold a password, so the error does not include it.
  if (address !== "" && !(URL.canParse(address) && /^(https?|socks5?):/i.test(address)))
    throw new Error(`${name} must be an address such as http://proxy.example:3128`);
  return address;
}

/** undici reads only the hosts and domains in NO_PROXY, and not a range such as 10.0.0.0/8. */
function isInExemptRange({ hostname }: URL): boolean {
  const ranges = new BlockList();
  const listed = process.env["no_proxy"] ?? process.env["NO_PROXY"] ?? "";
  for (const [, network = "", bits] of listed.matchAll(/([\d.]+)\/(\d+)/g))
    if (isIPv4(network) && Number(bits) <= 32) ranges.addSubnet(network, Number(bits));
  return isIPv4(hostname) && ranges.check(hostname);
}

/** The variable that names a proxy for `url`, if one does. NO_PROXY may still exempt its host. */
export function proxyVariableFor(url: URL): string | undefined {
  const names = ["http_proxy", "HTTP_PROXY"];
  if (url.protocol === "https:") names.unshift("https_proxy", "HTTPS_PROXY");
  return isLoopback(url) || isInExemptRange(url) ? undefined : names.find((name) => process.env[name]?.trim());
}

/** Returns a dispatcher for `url` that honours HTTP_PROXY, HTTPS_PROXY and NO_PROXY. Loopback is never proxied. */
export async function dispatcherFor(url: URL, options: Agent.Options = {}): Promise<Dispatcher> {
  const { Agent, EnvHttpProxyAgent } = await loadUndici();
  if (!proxyVariableFor(url)) return new Agent(options);
  const proxies = { httpProxy: proxyFrom("http_proxy"), httpsProxy: proxyFrom("https_proxy") };
  // Many proxies tunnel only to port 443, so plain HTTP is sent without a tunnel.
  return new EnvHttpProxyAgent({ ...options, ...proxies, proxyTunnel: false });
}

/** Like {@link dispatcherFor}, but follows redirects. */
export async function redirectingDispatcherFor(url: URL): Promise<Dispatcher> {
  const { interceptors } = await loadUndici();
  return (await dispatcherFor(url)).compose(interceptors.redirect({ maxRedirections: MAX_REDIRECTS }));
}

export function targetOf({ origin, pathname, search }: URL): { origin: string; path: string } {
  return { origin, path: pathname + search };
}

/** The header for the user and password in the address, if it has any. */
export function credentialsOf({ username, password }: URL): { authorization?: string } {
  if (!username && !password) return {};
  return { authorization: `Basic ${Buffer.from(unescape(`${username}:${password}`)).toString("base64")}` };
}
