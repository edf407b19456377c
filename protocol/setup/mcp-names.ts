import { escapeRegExp } from "../text.js";

const PREFIX = "mcp__";
export const EVERY_MCP_TOOL = `${PREFIX}*`;

/** Providers allow no other characters in a tool's name. */
function plain(name: string): string {
  return name.replace(/[^\w*-]/g, "_");
}

export function isMcpName(name: string): boolean {
  return name.toLowerCase().startsWith(PREFIX);
}

/** The name of a server's tool. Without `tool`, the pattern that matches all of the server's tools. */
export function mcpName(server: string, tool?: string): string {
  return plain(`${PREFIX}${server}__${tool?.replaceAll("*", "_") ?? "*"}`);
}

/** Matches case-insensitively. `*` stands for any text, and `mcp__server` for all of that server's tools. */
export function fitsMcpPattern(pattern: string, name: string): boolean {
  const literals = plain(pattern.trim()).split("*").map(escapeRegExp);
  return isMcpName(pattern) && new RegExp(`^${literals.join(".*")}(__.*)?$`, "i").test(plain(name));
}

/** The intersection of two pattern lists: the patterns of each list that the other list covers. */
export function sharedMcpPatterns(one: readonly string[] = [], other: readonly string[] = []): string[] {
  const covered = (patterns: readonly string[], by: readonly string[]): string[] =>
    patterns.filter((pattern) => by.some((wider) => fitsMcpPattern(wider, pattern)));
  const first = covered(one, other);
  return [...first, ...covered(other, one).filter((pattern) => covered([pattern], first).length === 0)];
}
