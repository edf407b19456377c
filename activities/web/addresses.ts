import type { LookupAddress } from "node:dns";
import { lookup } from "node:dns/promises";
import { proxyVariableFor } from "../../project/system/http.js";
import { headline } from "../../protocol/text.js";
import type { Guard } from "../permissions/guard.js";

export function parseWebAddress(text: string, base?: URL): URL {
  const url = URL.canParse(text, base?.href) ? new URL(text, base) : undefined;
  if (url?.protocol === "http:" || url?.protocol === "https:") return url;
  throw new Error(`${headline(text, 200)} is not an http:// or https:// address.`);
}

/**
 * Checks the URL, and then each IP address of its host. The request must use the returned addresses, since a second DNS
 * lookup could give others. The list is empty if only a proxy can resolve the host.
 */
export async function permittedAddresses(guard: Guard, url: URL): Promise<LookupAddress[]> {
  guard.checkFetch(url);
  const { default: ipaddr } = await import("ipaddr.js");
  const addresses = await lookup(url.hostname.replace(/^\[|\]$/g, ""), { all: true }).catch((error: unknown) => {
    if (proxyVariableFor(url)) return [];
    throw error;
  });
  for (const { address } of addresses) {
    const ip = ipaddr.process(address);
    guard.checkAddress(url, ip.toString(), ip.range() === "unicast");
  }
  return addresses;
}
