export const TOOL_EVENTS = ["PreToolUse", "PostToolUse", "PostToolUseFailure"] as const;
export const HOOK_EVENTS = [...TOOL_EVENTS, "SessionStart", "SubagentStart", "Stop", "SubagentStop"] as const;
export type HookEvent = (typeof HOOK_EVENTS)[number];

/** A command hook, as Claude Code defines it. */
export interface Hook {
  event: HookEvent;
  /** Unset if the hook runs for every tool or role. */
  matcher?: string;
  /** A permission rule that the tool call must also match. */
  if?: string;
  command: string;
  /** If set, `command` is a program, which is given these arguments without a shell. */
  args?: string[];
  timeoutMs: number;
  /** The hook decides nothing. */
  isAsync?: true;
  /** The name of the plugin that it comes from. */
  plugin?: string;
}

/** A list of names matches exactly. Anything else is a regular expression, and throws if it is invalid. */
export function matcherOf(matcher = ""): (name: string) => boolean {
  if (matcher === "" || matcher === "*") return () => true;
  if (/^[\w ,|-]+$/.test(matcher)) {
    // Letter case is ignored, so that `bash` does not turn a guard off.
    const names = matcher.toLowerCase().split(/[|,]/);
    return (name) => names.some((one) => one.trim() === name.toLowerCase());
  }
  const pattern = new RegExp(matcher);
  return (name) => pattern.test(name);
}
