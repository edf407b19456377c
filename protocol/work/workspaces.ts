import { digest } from "../digest.js";
import type { Call } from "./calls.js";
import { CHECKOUT } from "./changes.js";

// A workspace's key is the last segment of its folder's path and of its branch name. The checkout's key is empty.
export const INTEGRATION = "integration";

/** The `base` of a worktree that starts from the checkout as it is, uncommitted changes included. */
export const WORKING = "working";

/** Matches a worktree's path or branch in a command or a prompt. */
const MENTION = /(?:stepflow|worktrees)\/[a-z0-9-]+-[0-9a-f]{8}\/([a-z0-9-]+)/g;

/** The key for a worktree's name: unique to that name, and valid as a folder name and as a branch name. */
export function worktreeKey(name: string): string {
  const key = name
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .slice(-40)
    .replace(/^-|-$/g, "");
  return key === name && key !== INTEGRATION ? key : `${key || "tree"}-${digest(name, 8)}`;
}

/** The workspace that a call works in, if other calls share it. */
function sharedWorkspaceOf(call: Call): string | undefined {
  if (call.kind === "listing" || call.kind === "place") return CHECKOUT;
  if (call.kind === "job" && call.scratch?.base !== undefined) return undefined;
  if (call.kind === "worktree") return call.action === "create" ? undefined : worktreeKey(call.worktree);
  if (call.kind !== "job" && call.kind !== "pin" && (call.kind !== "agent" || call.isolated)) return undefined;
  return call.worktree === undefined ? CHECKOUT : worktreeKey(call.worktree);
}

/** The keys of the worktrees whose path or branch a prompt or a command names. */
export function workspacesNamedBy(call: { kind: string }): string[] {
  if (call.kind !== "job" && call.kind !== "agent") return [];
  return [...new Set([...JSON.stringify(call).matchAll(MENTION)].flatMap(([, key]) => key ?? []))];
}

/** The workspaces that a call's result depends on: its own, and those whose path or branch it names. */
export function workspacesReadBy(call: Call): string[] {
  const base = call.kind === "worktree" ? call.base : call.kind === "job" ? call.scratch?.base : undefined;
  if (base === INTEGRATION) return [INTEGRATION];
  if (base === WORKING) return [CHECKOUT];
  return [sharedWorkspaceOf(call), ...workspacesNamedBy(call)].filter((key) => key !== undefined);
}
