import { listRuns } from "../../client/inspect.js";
import { listScripts, saveScript } from "../../client/saved.js";
import { invokedSkill } from "../../client/sessions/message.js";
import type { Session } from "../../client/sessions/session.js";
import { UsageError } from "../../protocol/errors.js";
import type { TaskProgress } from "../../protocol/runs/progress.js";
import { MAIN } from "../../protocol/sessions/channels.js";
import { withAttachment } from "../../protocol/sessions/markup.js";
import type { Message } from "../../protocol/sessions/turns.js";
import { headline } from "../../protocol/text.js";
import { shortId } from "../../protocol/work/tasks.js";
import { sanitize } from "../views/style.js";
import { table } from "../views/table.js";
import { type Block, listBlock, noticeBlock, typedText } from "./blocks.js";
import type { ChatControls } from "./controls.js";
import { clear, cost, diff, model, sessions, undo } from "./session-commands.js";

interface SlashCommand {
  name: string;
  argumentHint?: string;
  description: string;
  run(chat: ChatControls, rest: string): void | Promise<void>;
}

const ROWS = 16;

const ULTRALOOP_HELP = [
  "The main agent starts subagents and workflows only with your authorization. That is the word ultraloop or ultracode in a message, a plain request to delegate, or this switch.",
  "/ultraloop on holds for every message until /ultraloop off, and is saved with the session. Authorization in one message does not carry forward.",
  "It uses about 15 agents unless you ask for more. +500k in a message sets that turn's budget in tokens.",
];

const KEYS = [
  "Enter sends. Ctrl-J, Shift-Enter or a \\ before Enter begins a new line. Up recalls your messages.",
  "@path attaches a file or a folder. !command runs a shell command of yours, and the agent sees it with your next message.",
  "Esc cancels your command or the turn, or leaves a focus. Ctrl-D leaves the chat, and the work goes on.",
];

function tasksOf({ session }: ChatControls, kind: TaskProgress["kind"]): TaskProgress[] {
  return session.feed.tasks.filter((task) => task.kind === kind && task.id !== MAIN);
}

function workingLast(tasks: TaskProgress[]): TaskProgress[] {
  return tasks.toSorted((a, b) => Number(a.state === "working") - Number(b.state === "working"));
}

function listing(title: string, rows: string[][]): Block {
  return listBlock([rows.length > 0 ? title : `${title}: none`, ...table(rows).map((row) => `  ${row}`)]);
}

function showSubagents(chat: ChatControls): void {
  const rows = workingLast(tasksOf(chat, "agent")).map(({ id, role = "", state, health = "ok", label }) => [
    shortId(id),
    role,
    health === "ok" ? state : `${state} (${health})`,
    label,
  ]);
  chat.show(listing("Subagents", rows.slice(-ROWS)));
}

function showAgents(chat: ChatControls): void {
  const roles = chat.session.roles.map(({ name, source, description }) => [
    headline(name, 40),
    source,
    headline(description, 200),
  ]);
  chat.show(listing("Roles", roles));
  if (tasksOf(chat, "agent").length > 0) showSubagents(chat);
}

function isCommandName(name: string): boolean {
  return SLASH_COMMANDS.some((one) => one.name === name.toLowerCase());
}

/** What to type to send the message again. A skill named `undo` must not come back as that command. */
export function recalledText(message: Message): string {
  const { skill } = message;
  return skill && isCommandName(skill.name) ? `/skills ${skill.name} ${skill.args}`.trim() : typedText(message);
}

/** The skills that the user can invoke, as commands. One that has a command's name is invoked through `/skills`. */
export function skillCommands({ setup }: Session): Pick<SlashCommand, "name" | "description">[] {
  const usable = (setup.skills ?? []).filter(({ onlyBy }) => onlyBy !== "model");
  return usable.map(({ name, description }) => ({
    name: sanitize(isCommandName(name) ? `skills ${name}` : name),
    description: sanitize(headline(description, 200)),
  }));
}

async function skills(chat: ChatControls, rest: string): Promise<void> {
  const text = `/${rest.replace(/^\//, "")}`;
  if (invokedSkill(text, chat.session.setup.skills)) return chat.say(text);
  if (rest !== "")
    throw new UsageError(`There is no skill ${headline(rest.split(/\s/)[0] ?? "", 80)}. /skills lists them.`);
  chat.show(
    listing(
      "Skills",
      skillCommands(chat.session).map(({ name, description }) => [`/${name}`, description]),
    ),
  );
}

async function assign(chat: ChatControls, rest: string): Promise<void> {
  const [, role, task] = /^(\S+)\s+(.+)$/s.exec(rest) ?? [];
  if (!role || !task) throw new UsageError("Give a role and its task, as in: /agent explore Where is the config read?");
  const message = await chat.session.mentions().attach(task);
  await chat.session.assign(role, message, withAttachment(message));
}

function focus(chat: ChatControls, id: string): void {
  const named = chat.session.feed.task(id);
  if (named?.kind === "agent") return chat.focusOn(named.id);
  const children = tasksOf(chat, "agent");
  const working = children.filter(({ parent = MAIN, endedAt }) => parent === chat.focus && endedAt === undefined);
  const candidates = id ? [] : working.length > 0 ? working : children;
  const [only] = candidates;
  if (only && candidates.length === 1) return chat.focusOn(only.id);
  showSubagents(chat);
  const example = workingLast(children).at(-1);
  const miss = id && `"${id}" names no one subagent, so the focus stays where it was. `;
  if (example) throw new UsageError(`${miss}Name one, as in: /focus ${shortId(example.id)}`);
}

export function leaveFocus(chat: ChatControls): void {
  if (chat.focus === MAIN) throw new UsageError("You are talking to the main agent, which has no parent.");
  chat.focusOn(chat.session.feed.task(chat.focus)?.parent ?? MAIN);
}

export async function cancel(chat: ChatControls, id = ""): Promise<void> {
  const { feed } = chat.session;
  const task = feed.task(id);
  if (id && (!task || task.endedAt !== undefined || id === MAIN))
    throw new UsageError(`No subagent or job "${id}" is at work. /agents and /jobs list them.`);
  if (!id && feed.waitingMessages.length === 0 && feed.hasSettled(feed.state.turn?.id))
    throw new UsageError(
      feed.hasSettled() ? "Nothing is at work." : "This turn is over. To end a task of an earlier one: /cancel <id>",
    );
  await chat.session.cancel(task?.id);
}

function showJobs(chat: ChatControls): void {
  const rows = tasksOf(chat, "job").map(({ id, state, exitCode, label }) => [
    shortId(id),
    exitCode === undefined ? state : `exited with ${exitCode}`,
    label,
  ]);
  chat.show(listing("Jobs", rows.slice(-ROWS)));
}

async function workflows(chat: ChatControls, rest: string): Promise<void> {
  const [verb, name, run = tasksOf(chat, "run").at(-1)?.label] = rest.split(/\s+/);
  if (verb === "save" && name) {
    if (run === undefined) throw new UsageError("This session has had no run. Name one: /workflows save <name> <run>");
    const file = await saveScript(process.cwd(), run, name);
    return chat.show(noticeBlock([`Saved ${file}. To run it: stepflow run ${name}`]));
  }
  if (verb)
    throw new UsageError("Use /workflows to list them, or /workflows save <name> [run] to keep a run's script.");
  const saved = listScripts({ cwd: process.cwd(), pluginDirs: chat.session.setup.pluginDirs }).scripts;
  chat.show(
    listing(
      "Saved scripts",
      saved.map((script) => [script.name, headline(script.description, 200)]),
    ),
  );
  const runs = listRuns(process.cwd()).runs.slice(0, ROWS / 2);
  chat.show(
    listing(
      "Recent runs",
      runs.map(({ runId, status }) => [runId, status]),
    ),
  );
}

async function ultraloop(chat: ChatControls, rest: string): Promise<void> {
  const word = rest.toLowerCase() || "status";
  if (word === "help") return chat.show(noticeBlock(ULTRALOOP_HELP));
  if (!["on", "off", "status"].includes(word)) throw new UsageError("Use /ultraloop with on, off, status or help.");
  if (word !== "status") await chat.session.setUltraloop(word === "on");
  const isOn = word === "status" ? chat.session.feed.isUltraloopOn : word === "on";
  chat.show(noticeBlock([`Ultraloop is ${isOn ? "on: every message may start subagents and workflows" : "off"}.`]));
}

function resume({ session }: ChatControls, rest: string): Promise<void> {
  const isStuck = session.feed.halt || ["failed", "stopped"].includes(session.report().status);
  if (!isStuck) throw new UsageError("The turn is not paused, and has not failed.");
  const [, agents] = /^--max-agents (\d+)$/.exec(rest) ?? [];
  return session.resume(agents ? { maxAgents: Number(agents) } : rest ? { budget: rest } : {});
}

function help(chat: ChatControls): void {
  const rows = SLASH_COMMANDS.map(({ name, argumentHint = "", description }) => [
    `/${name} ${argumentHint}`,
    description,
  ]);
  chat.show(listBlock(table(rows)));
  chat.show(noticeBlock(KEYS));
}

export const SLASH_COMMANDS: SlashCommand[] = [
  { name: "agents", description: "List the roles, and this session's subagents", run: showAgents },
  { name: "agent", argumentHint: "<name> <task>", description: "Give one role a task", run: assign },
  { name: "focus", argumentHint: "[id]", description: "Watch a subagent, and talk to it", run: focus },
  { name: "parent", description: "Go back up one level", run: leaveFocus },
  { name: "cancel", argumentHint: "[id]", description: "End the turn and its children, or one task", run: cancel },
  {
    name: "skills",
    argumentHint: "[name]",
    description: "List the skills, or run one",
    run: skills,
  },
  { name: "jobs", description: "List the background jobs", run: showJobs },
  {
    name: "workflows",
    argumentHint: "[save <name>]",
    description: "List scripts and runs, or keep the last script",
    run: workflows,
  },
  {
    name: "ultraloop",
    argumentHint: "[on|off|status|help]",
    description: "Allow multi-agent work for every message",
    run: ultraloop,
  },
  { name: "ultracode", description: "The same as /ultraloop", run: ultraloop },
  { name: "resume", argumentHint: "[+1m]", description: "Go on with a paused or failed turn", run: resume },
  { name: "model", argumentHint: "[name]", description: "Show the models, or switch to one", run: model },
  { name: "cost", description: "Show the last turn's and the session's cost", run: cost },
  { name: "diff", description: "Show the latest turn's changes to files", run: diff },
  { name: "undo", description: "Take those changes back, turn by turn", run: undo },
  {
    name: "compact",
    argumentHint: "[focus]",
    description: "Sum up the conversation, to make room",
    run: (chat, focus) => chat.session.compact(focus),
  },
  { name: "clear", description: "Begin a new session", run: clear },
  { name: "sessions", argumentHint: "[words]", description: "Pick an earlier session", run: sessions },
  { name: "help", description: "Show the commands and keys", run: help },
  { name: "exit", description: "Leave the chat. The work goes on.", run: (chat) => chat.quit() },
];

/** Returns whether the text was a command. A message that starts with a path is not, nor is an answer like /tmp. */
export async function runSlashCommand(chat: ChatControls, text: string, isAnswer: boolean): Promise<boolean> {
  const [, name, rest = ""] = /^\/([a-z]+)(?:\s+(.*))?$/is.exec(text) ?? [];
  if (name === undefined) return false;
  const wanted = name.toLowerCase().replace(/^quit$/, "exit");
  const command = SLASH_COMMANDS.find((one) => one.name === wanted);
  if (!command && (isAnswer || invokedSkill(text, chat.session.setup.skills))) return false;
  if (!command) throw new UsageError(`There is no command /${name}. /help lists them.`);
  await command.run(chat, rest.trim());
  return true;
}
