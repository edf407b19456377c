import * as z from "zod";
import { messageOf } from "../../protocol/errors.js";
import { isRecord } from "../../protocol/json.js";
import { HOOK_EVENTS, type Hook, type HookEvent, matcherOf, TOOL_EVENTS } from "../../protocol/setup/hooks.js";
import type { Report } from "../../protocol/setup/problems.js";
import { CLAUDE_TOOL_NAMES, toolNamed } from "../../protocol/setup/roles.js";
import { nearMiss } from "../config/near-miss.js";

const DEFAULT_TIMEOUT_SECS = 600;

/** Events that stepflow does not have, and whose hooks can stop something in Claude Code. */
const BLOCKING_EVENTS = ["UserPromptSubmit", "PermissionRequest", "PostToolBatch"];

const groupsSchema = z.array(z.object({ matcher: z.string().nullish(), hooks: z.array(z.looseObject({})) }));

const commandSchema = z.object({
  command: z.string().min(1),
  args: z.array(z.coerce.string()).optional(),
  timeout: z.coerce.number().positive().default(DEFAULT_TIMEOUT_SECS),
  if: z.string().optional(),
  async: z.boolean().optional(),
  asyncRewake: z.boolean().optional(),
});

/** Returns whether the matcher can be used. */
function checkMatcher(event: HookEvent, matcher: string, report: Report): boolean {
  try {
    matcherOf(matcher);
  } catch (error) {
    report("warning", `The ${event} hooks for "${matcher}" are not run: ${messageOf(error)}.`);
    return false;
  }
  const names = (TOOL_EVENTS as readonly string[]).includes(event) ? matcher.split(/[|,]/) : [];
  for (const name of names.map((one) => one.trim()).filter((one) => /^[\w“”‘’]+$/.test(one) && !toolNamed(one))) {
    const meant = nearMiss(name, Object.values(CLAUDE_TOOL_NAMES));
    if (meant) report("warning", `The ${event} matcher "${name}" names no tool. Is it meant to be ${meant}?`);
  }
  return true;
}

function readHandler(event: HookEvent, handler: Record<string, unknown>, report: Report): Hook[] {
  const { type = "command", shell } = handler;
  if (type !== "command" || shell === "powershell") {
    const kind = JSON.stringify(type === "command" ? shell : type);
    report("warning", `A ${event} hook of the kind ${kind} is not run. Only commands for bash are.`);
    return [];
  }
  const { data, error } = commandSchema.safeParse(handler);
  if (error) {
    report(
      "warning",
      `A ${event} hook is not run, because its ${String(error.issues[0]?.path[0])} is missing or wrong.`,
    );
    return [];
  }
  const { command, args, timeout } = data;
  const isAsync = data.async || data.asyncRewake || undefined;
  if (isAsync) report("note", `An async ${event} hook decides nothing, as in Claude Code, but the agent waits for it.`);
  return [{ event, if: data.if, command, args, timeoutMs: timeout * 1000, isAsync }];
}

function readEvent(event: HookEvent, groups: unknown, report: Report): Hook[] {
  const { data = [], error } = groupsSchema.safeParse([groups].flat());
  if (error) report("warning", `The ${event} hooks are not run. Write them as [{ "matcher": "...", "hooks": [...] }].`);
  return data.flatMap(({ matcher, hooks }) =>
    checkMatcher(event, matcher ?? "", report)
      ? hooks
          .flatMap((one) => readHandler(event, one, report))
          .map((hook) => ({ ...hook, matcher: matcher || undefined }))
      : [],
  );
}

/** Reads the value of a `hooks` key in settings, a plugin or a role. */
export function readHooks(given: unknown, report: Report): Hook[] {
  if (given === undefined || given === null) return [];
  if (!isRecord(given)) {
    report(
      "warning",
      "Its hooks are not run. Give each event, such as PreToolUse, a list of matchers and their hooks.",
    );
    return [];
  }
  return Object.entries(given).flatMap(([name, groups]) => {
    const event = HOOK_EVENTS.find((one) => one === name);
    if (event) return readEvent(event, groups, report);
    const meant = nearMiss(name, HOOK_EVENTS);
    if (meant) report("warning", `The ${name} hooks are not run. Are they meant for ${meant}?`);
    else report(BLOCKING_EVENTS.includes(name) ? "warning" : "note", `The ${name} hooks are not run.`);
    return [];
  });
}
