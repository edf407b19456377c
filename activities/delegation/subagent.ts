import { relative, resolve } from "node:path";
import * as z from "zod";
import { type ChannelPlan, MAIN } from "../../protocol/sessions/channels.js";
import { findRole, noSuchRole, rolesIn } from "../../protocol/setup/role-names.js";
import { ROLE_SCOPES, type Role, type RoleScope } from "../../protocol/setup/roles.js";
import { excerpt, headline } from "../../protocol/text.js";
import type { AgentCall } from "../../protocol/work/calls.js";
import { withLogPaths } from "../reuse/log-variables.js";
import { defineTool, requireKind, type ToolContext } from "../tools/tool.js";
import { channelText } from "./reports.js";
import { findOwnChannel, logIfUnauthorized, newChannelId, submit } from "./request.js";

const MAX_TASKS = 64;

const agent = z.string().min(1).describe("The role's name.");
const task = z
  .string()
  .min(1)
  .refine((text) => text.trim() !== "", "must not be blank")
  .describe("All that it needs to know: it sees nothing of your conversation.");
const assignments = z.array(z.object({ agent, task })).max(MAX_TASKS);

const parameters = z.object({
  agent: agent.optional(),
  task: task.optional(),
  tasks: assignments.describe("Independent tasks, done at once.").optional(),
  chain: assignments
    .describe("Tasks done in order. {previous} in a task stands for the result before it. A failure skips the rest.")
    .optional(),
  model: z.string().describe("provider/id or an alias. Leave it out unless the user has named one.").optional(),
  cwd: z.string().describe("Their working directory, relative to yours.").optional(),
  agentScope: z
    .enum(ROLE_SCOPES)
    .describe("Whose roles to look in, beside the built-in ones. Default user.")
    .optional(),
  run_in_background: z.boolean().describe("Return at once, and be notified of the end.").optional(),
});
type Input = z.infer<typeof parameters>;

function assignmentsOf(input: Input): { mode: ChannelPlan["mode"]; list: z.infer<typeof assignments> } {
  const { agent, task, tasks = [], chain = [] } = input;
  const forms = [
    { mode: "single", list: agent && task ? [{ agent, task }] : [] } as const,
    { mode: "parallel", list: tasks } as const,
    { mode: "chain", list: chain } as const,
  ].filter(({ list }) => list.length > 0);
  const [form] = forms;
  if (form && forms.length === 1) return { mode: form.mode, list: [...form.list] };
  throw new Error("Give exactly one of: agent and task together, a list of tasks that is not empty, or a chain.");
}

function roleOf(all: Role[], scope: RoleScope, name: string): Role {
  const usable = rolesIn(all, scope);
  const role = findRole(usable, name);
  if (role) return role;
  const others = rolesIn(all).filter((other) => !usable.some((one) => one.name === other.name));
  const more = others.length > 0 ? ` With agentScope "both", also ${others.map((one) => one.name).join(", ")}.` : "";
  throw new Error(noSuchRole(usable, name) + more);
}

/**
 * A project's roles need approval until the project is trusted, since a cloned repository can put any prompt in them.
 */
export function confirmProjectRoles({ run, guard }: ToolContext, roles: Role[]): void {
  const names = new Set(roles.flatMap(({ name, source }) => (source === "project" ? [name] : [])));
  if (names.size === 0 || run.setup.delegation.isProjectTrusted) return;
  guard.confirm(`it uses the project's own roles (${[...names].join(", ")}), and \`stepflow trust\` was not run here`);
}

export function confirmDelegation({ run, guard }: ToolContext): void {
  if (run.setup.delegation.confirm === "always") guard.confirm('confirm_delegation is "always"');
}

/** A subagent works in its parent's workspace, and has the same limits on tools and paths. */
function inheritedOptions({ task: { call }, workspace }: ToolContext): Partial<AgentCall> {
  if (call.kind !== "agent") return {};
  const anchored = (paths?: string[]): string[] | undefined => paths?.map((path) => resolve(workspace.cwd, path));
  const { tools, disallowedTools, readOnly, writable } = call;
  return {
    tools,
    disallowedTools,
    readOnly: anchored(readOnly),
    writable: anchored(writable),
    worktree: workspace.worktree,
  };
}

function plan(id: string, input: Input, context: ToolContext): ChannelPlan {
  const { run, task: parent, guard, workspace } = context;
  const { roles, delegation, directory } = run.setup;
  const { mode, list } = assignmentsOf(input);
  const { model, agentScope: scope = "user", cwd = "." } = input;
  const chosen = list.map(({ agent, task }) => ({ role: roleOf(roles, scope, agent), prompt: task }));
  const folder = guard.checkRead(cwd);
  requireKind(folder, cwd, "directory");
  confirmProjectRoles(
    context,
    chosen.map(({ role }) => role),
  );
  confirmDelegation(context);
  const delegated = {
    depth: context.depth + 1,
    scope,
    cwd: relative(resolve(workspace.root, directory), resolve(workspace.cwd, cwd)) || undefined,
    mayAsk: true,
    reuse: parent.reuse && { isFresh: parent.reuse.isFresh === true || parent.notBefore !== undefined },
  };
  const steps = chosen.map(({ role, prompt }, index) => ({
    task: mode === "single" ? id : `${id}.${index + 1}`,
    label: headline(prompt, 80),
    call: {
      kind: "agent",
      prompt: withLogPaths(context, prompt),
      role: role.name,
      model,
      delegated,
      ...inheritedOptions(context),
    } as const,
  }));
  const isBackground = input.run_in_background === true && parent.id === MAIN && delegation.allowsBackground;
  return { id, parent: parent.id, mode, steps, isBackground };
}

export const subagent = defineTool({
  description:
    "Hands work to subagents, each with a context of its own, and gives their results. Give agent and task for one, tasks for several at once, or chain for several in order.",
  parameters,
  aliases: { subagent_type: "agent", prompt: "task" },
  describe: (input) =>
    assignmentsOf(input)
      .list.map(
        ({ agent, task }) => `delegate to ${agent}${input.cwd ? ` in ${input.cwd}` : ""}: ${excerpt(task, 500)}`,
      )
      .join("\n"),
  async run(input, context) {
    const id = newChannelId(context, "subagent", "a");
    await submit(context, async () => {
      const channel = plan(id, input, context);
      if (context.run.setup.delegation.mode !== "proactive") await logIfUnauthorized(context, "subagent");
      return { kind: "open", channel };
    });
    const { channel } = findOwnChannel(context, id, "subagent_list");
    return channel.isBackground
      ? `Started in the background, with the channel id ${id}. You will be notified when it ends, so do not poll.`
      : channelText(context.run.folder, channel);
  },
});
