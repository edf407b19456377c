import type { ToolCallUpdate, ToolKind } from "@agentclientprotocol/sdk/unstable";
import type { CliSettings } from "../../agents/clis.js";
import { realPath } from "../../project/system/real-path.js";
import { digest } from "../../protocol/digest.js";
import { messageOf } from "../../protocol/errors.js";
import { isRecord } from "../../protocol/json.js";
import { type Role, type ToolName, WRITE_TOOLS } from "../../protocol/setup/roles.js";
import { excerpt, headline, shellWord } from "../../protocol/text.js";
import type { Agent } from "../agent/driver.js";
import { withApproval } from "../permissions/approval.js";
import { type Guard } from "../permissions/guard.js";
import { Refusal } from "../permissions/refusal.js";
import { parseWebAddress, permittedAddresses } from "../web/addresses.js";

const SHOWN_CHARS = 4000;
const PATH_KEYS = ["path", "file_path", "filepath", "filePath"];
const WRITING: ToolName[] = [...WRITE_TOOLS];

/**
 * For each kind of ACP tool call, the tools of which a role needs at least one. Other kinds need an unrestricted
 * `run_command`.
 */
const TOOLS_BY_KIND: Partial<Record<ToolKind, ToolName[]>> = {
  read: ["read_file", "list_directory"],
  search: ["search_files", "find_files"],
  edit: WRITING,
  delete: WRITING,
  move: WRITING,
  execute: ["run_command"],
  fetch: ["web_fetch"],
};

interface RequestedAction {
  /** A complete description of the action, since this text is what a person approves. */
  action: string;
  check(guard: Guard): unknown;
}

function texts(values: unknown[]): string[] {
  return values.filter((value): value is string => typeof value === "string" && value !== "");
}

function commandOf({ command }: Record<string, unknown>): string | undefined {
  if (!Array.isArray(command)) return texts([command])[0];
  return command.map((word) => shellWord(String(word))).join(" ");
}

/** A request that lacks the details that the permission rules need, such as a path, requires a person's approval. */
function requestedActionOf(call: ToolCallUpdate, role: Role, { titleIsCommand }: CliSettings): RequestedAction {
  const { kind, locations, content, rawInput } = call;
  const title = call.title ?? "";
  const input = isRecord(rawInput) ? rawInput : {};
  const diffs = (content ?? []).filter((item) => item.type === "diff");
  const paths = [
    ...new Set(
      texts([...[...(locations ?? []), ...diffs].map(({ path }) => path), ...PATH_KEYS.map((key) => input[key])]),
    ),
  ];
  const command = kind === "execute" ? (commandOf(input) ?? (titleIsCommand && title)) : undefined;
  const [url] = kind === "fetch" ? texts([input["url"]]) : [];
  const details = diffs.map(({ newText }) => newText).join("\n") || JSON.stringify(rawInput) || "";

  if (command) {
    const [cwd] = texts([input["cwd"], input["workdir"]]);
    return {
      action: `run${cwd ? ` in ${cwd}` : ""}: ${command}`,
      check: (guard) => guard.checkCommand(command, realPath(guard.workspace, cwd ?? "."), role),
    };
  }
  if (url) return { action: `fetch ${url}`, check: (guard) => permittedAddresses(guard, parseWebAddress(url)) };
  if (paths.length > 0 && (kind === "read" || kind === "search"))
    return { action: `read ${paths.join(", ")}`, check: (guard) => paths.map((path) => guard.checkRead(path)) };
  if (paths.length > 0 && TOOLS_BY_KIND[kind ?? "other"] === WRITING)
    return {
      action: `${kind} ${paths.join(", ")}:\n${details}`,
      check: (guard) => paths.map((path) => guard.checkWrite(path)),
    };
  const name = call.name ?? title;
  return {
    action: `use ${title} ${details}`,
    check(guard) {
      if (kind === "execute" && role.onlyCommands)
        throw new Refusal("this role may run only some commands, and the request names none", false);
      guard.checkTool(name, `the request does not say what "${headline(name, 80)}" would do`);
    },
  };
}

function checkRole(kind: ToolKind, role: Role): void {
  if (kind === "switch_mode") throw new Refusal("in another mode, the CLI might stop asking", false);
  const needed = TOOLS_BY_KIND[kind];
  const isGranted = needed
    ? needed.some((tool) => role.tools.includes(tool))
    : role.tools.includes("run_command") && !role.onlyCommands;
  if (!isGranted) throw new Refusal(`the role ${role.name} has no tool of this kind`, false);
}

/**
 * Checks a CLI's permission request against the role and the permission rules, and asks a person if needed. Rejects
 * with a {@link Refusal} or a suspension.
 */
export async function authorizeToolCall(agent: Agent, call: ToolCallUpdate, settings: CliSettings): Promise<void> {
  const { role, transcript } = agent;
  if (call.kind === "think") return;
  checkRole(call.kind ?? "other", role);
  const requested = requestedActionOf(call, role, settings);
  // After a crash the CLI repeats the request under a new id. So an approval is keyed by the action and the number of
  // its earlier uses, and covers one use only.
  const fingerprint = digest(requested.action);
  const uses = transcript.entries.filter(
    (entry) => entry.kind === "intent" && entry.fingerprint === fingerprint,
  ).length;
  const action = call.kind === "execute" ? requested.action : excerpt(requested.action, SHOWN_CHARS);
  const unapproved = agent.guard;
  await withApproval(agent, unapproved, { position: `${fingerprint}/${uses}`, action }, async (guard) => {
    try {
      await requested.check(guard);
    } catch (error) {
      throw error instanceof Refusal ? error : new Refusal(`it cannot be judged (${messageOf(error)})`, false);
    }
    if (guard !== unapproved) await transcript.add({ kind: "intent", fingerprint });
  });
}
