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

/** Without a tool, it is the pattern for all of the server's. */
export function mcpName(server: string, tool?: string): string {
  return plain(`${PREFIX}${server}__${tool?.replaceAll("*", "_") ?? "*"}`);
}

/** In any letter case. `*` stands for any text, and `mcp__server` for all of that server's tools. */
export function fitsMcpPattern(pattern: string, name: string): boolean {
  const literals = plain(pattern.trim()).split("*").map(escapeRegExp);
  return isMcpName(pattern) && new RegExp(`^${literals.join(".*")}(__.*)?$`, "i").test(plain(name));
}

/** The patterns of each list that the other covers. */
export function sharedMcpPatterns(one: readonly string[] = [], other: readonly string[] = []): string[] {
  const covered = (patterns: readonly string[], by: readonly string[]): string[] =>
    patterns.filter((pattern) => by.some((wider) => fitsMcpPattern(wider, pattern)));
  const first = covered(one, other);
  return [...first, ...covered(other, one).filter((pattern) => covered([pattern], first).length === 0)];
}
