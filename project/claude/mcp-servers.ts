import { isRecord, mapStrings } from "../../protocol/json.js";
import type { Report } from "../../protocol/setup/problems.js";
import { type McpServerSettings, mcpServerSchema } from "../config/programs.js";

const TRANSPORTS = ["stdio", "http", "streamable-http", "sse"];

/** Replaces `${NAME}` and `${NAME:-default}` in each text of the value. Adds the names that are unset to `missing`. */
function expand(value: unknown, variables: NodeJS.ProcessEnv, missing: Set<string>): unknown {
  const replace = (reference: string, name: string, fallback?: string): string => {
    const text = fallback === undefined ? variables[name] : variables[name] || fallback;
    if (text === undefined) missing.add(name);
    return text ?? reference;
  };
  return mapStrings(value, (part) => part.replace(/\$\{([\w.]+)(?::-([^}]*))?\}/g, replace));
}

function readServer(name: string, given: unknown, own: Record<string, string>, report: Report): McpServerSettings[] {
  const missing = new Set<string>();
  const values = expand(given, { ...process.env, ...own }, missing);
  const { type = "stdio", command, args, env, cwd, url, headers, disabled, ...rest } = isRecord(values) ? values : {};
  if (disabled === true) return [];
  if (missing.size > 0) report("warning", `The MCP server ${name} needs ${[...missing].join(", ")}, which is not set.`);
  for (const key of ["oauth", "headersHelper"])
    if (key in rest) report("warning", `The ${key} of the MCP server ${name} is not honoured.`);
  const { data, error } = mcpServerSchema.safeParse({
    command,
    args,
    env: { ...own, ...(isRecord(env) && env) },
    cwd,
    url,
    http_headers: headers,
    transport: type === "sse" ? type : undefined,
  });
  if (data && TRANSPORTS.some((one) => one === type)) return [data];
  const [issue] = error?.issues ?? [];
  const subject = issue?.path.length ? `its ${issue.path.join(".")}` : "it";
  const cause = issue ? `${subject} ${issue.message}` : `its type must be one of ${TRANSPORTS.join(", ")}`;
  report("warning", `The MCP server ${name} is left out: ${cause}.`);
  return [];
}

/** The servers of a file in the format of .mcp.json. `own` holds variables such as CLAUDE_PLUGIN_ROOT. */
export function readMcpServers(
  values: Record<string, unknown>,
  own: Record<string, string>,
  report: Report,
): [name: string, settings: McpServerSettings][] {
  const { mcpServers: wrapped, $schema: _schema, ...bare } = values;
  return Object.entries(isRecord(wrapped) ? wrapped : bare).flatMap(([name, given]) =>
    readServer(name, given, own, report).map((settings): [string, McpServerSettings] => [name, settings]),
  );
}
