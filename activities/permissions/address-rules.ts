import { matches } from "./patterns.js";

/** `web_fetch host:port/path`, or as Claude Code writes it, `WebFetch(domain:host)`. */
const RULE = /^web_?fetch(?:\s+|\((?:domain:)?|$)(?:https?:\/\/)?(\[[^\]]*\]|[^/:)]*)(?::(\d+|\*))?(\/.*?)?\)?$/i;

export interface AddressRule {
  text: string;
  /** The rule applies to every host. */
  isAnyHost: boolean;
}

/** The `web_fetch` rules among `patterns` that match the URL, by its host name or by the IP `address`. */
export function matchingRules(patterns: readonly string[], url: URL, address = url.hostname): AddressRule[] {
  const hosts = [url.hostname.replace(/\.$/, ""), address.replace(/^[\da-f]*:.*/, "[$&]")];
  const ownPort = url.port || (url.protocol === "https:" ? "443" : "80");
  return patterns.flatMap((text) => {
    const [rule, named, port = "*", path = "/"] = RULE.exec(text.trim()) ?? [];
    const host = named?.toLowerCase() || "*";
    // In Claude Code's form, only a leading wildcard crosses a dot, so `example.*` does not cover example.evil.com.
    const isTooLong = (one: string): boolean =>
      text.includes("domain:") && !/^\*(\.|$)/.test(host) && one.split(".").length > host.split(".").length;
    const fits =
      hosts.some((one) => matches(host, one) && !isTooLong(one)) &&
      matches(port, ownPort) &&
      (path === "/" || matches(path, url.pathname));
    return rule !== undefined && fits ? [{ text, isAnyHost: host === "*" }] : [];
  });
}
