// Reads the keys of a role's front matter that make it a remote agent.
import { foldKey, nearMiss } from "../project/config/near-miss.js";
import { isLoopback } from "../project/system/http.js";
import { UsageError } from "../protocol/errors.js";
import { isRecord } from "../protocol/json.js";
import type { RemoteAgent } from "../protocol/setup/roles.js";

const TRANSPORT = "a2a-remote";
const KEYS = ["endpoint", "token_env", "skill"];
const EXAMPLE = "a2a: { endpoint: https://agent.example, token_env: AGENT_TOKEN }";

/** The keys that say how stepflow's own agent loop works, which a remote agent does not use. */
export const LOCAL_KEYS = [
  "tools",
  "allowedTools",
  "disallowedTools",
  "permissionMode",
  "readOnly",
  "isolation",
  "model",
  "effort",
  "maxTurns",
  "skills",
];

/** No error repeats the value, which may be a secret that was put in the wrong place. */
function endpointOf(text: string | undefined): string {
  if (text === undefined) throw new UsageError(`it has no a2a.endpoint. Write it as in: ${EXAMPLE}`);
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol))
    throw new UsageError("its a2a.endpoint must be an address such as https://agent.example.");
  if (url.username || url.password)
    throw new UsageError("its a2a.endpoint holds a login. Put the token in a variable, and name that in token_env.");
  if (url.protocol === "http:" && !isLoopback(url))
    throw new UsageError("its a2a.endpoint must use HTTPS. Plain http:// is only for localhost, 127.0.0.1 and [::1].");
  url.hash = "";
  return url.href;
}

function settingsOf(table: unknown): Map<string, string> {
  if (!isRecord(table)) throw new UsageError(`its a2a must be a table, as in: ${EXAMPLE}`);
  const settings = new Map<string, string>();
  for (const [key, value] of Object.entries(table)) {
    const known = KEYS.find((one) => foldKey(one) === foldKey(key));
    if (!known)
      throw new UsageError(`its a2a has a key that is none of ${KEYS.join(", ")}. Write it as in: ${EXAMPLE}`);
    if (typeof value !== "string" || value.trim() === "") throw new UsageError(`its a2a.${known} must be text.`);
    settings.set(known, value.trim());
  }
  return settings;
}

/**
 * Returns `undefined` for a local role. A role that is only nearly remote throws a {@link UsageError}, since it would
 * otherwise run on this machine with every tool.
 */
export function remoteAgentOf(byKey: ReadonlyMap<string, unknown>, warnings: string[]): RemoteAgent | undefined {
  const [given, table] = [byKey.get("transport"), byKey.get("a2a")];
  const transport = typeof given === "string" ? given : "";
  if (foldKey(transport) !== foldKey(TRANSPORT)) {
    const hasEndpoint = isRecord(table) && Object.keys(table).some((key) => foldKey(key) === "endpoint");
    if (hasEndpoint || nearMiss(transport, [TRANSPORT, "a2a", "remote"]))
      throw new UsageError(`it looks like a remote agent, but lacks the line \`transport: ${TRANSPORT}\`. Add that.`);
    return undefined;
  }
  const settings = settingsOf(table ?? {});
  const tokenEnv = settings.get("token_env");
  if (tokenEnv !== undefined && !/^[A-Za-z_]\w*$/.test(tokenEnv))
    throw new UsageError("its a2a.token_env must be the name of a variable, such as AGENT_TOKEN, and not the token.");
  for (const key of LOCAL_KEYS.filter((one) => byKey.has(foldKey(one))))
    warnings.push(`"${key}" has no effect on a remote agent, which works under its own settings.`);
  return { endpoint: endpointOf(settings.get("endpoint")), tokenEnv, skill: settings.get("skill") };
}
