import * as z from "zod";
import { sendToWorking } from "../../control/message.js";
import { RunProgress } from "../../protocol/runs/progress.js";
import { type Channel, hasSubagents, type Step, unfinishedTasks } from "../../protocol/sessions/channels.js";
import { escapeTags } from "../../protocol/sessions/markup.js";
import { defineTool, type ToolContext } from "../tools/tool.js";
import { channelText } from "./reports.js";
import { findOwnChannel, ownChannels, submit, toolCallKey } from "./request.js";

function findChild(context: ToolContext, id: string | undefined, name: string): { channel: Channel; step?: Step } {
  if (id === undefined) throw new Error(`This action needs ${name}.`);
  const found = findOwnChannel(context, id, "subagent_list");
  if (!hasSubagents(found.channel)) throw new Error(`${id} is a ${found.channel.mode}, not a subagent.`);
  return found;
}

function list({ run }: ToolContext, channels: Channel[]): string {
  const { tasks } = RunProgress.of(run.folder.events().entries);
  const rows = channels.filter(hasSubagents).flatMap(({ id, mode, isClosed, steps }) =>
    steps.map(({ task, label, question }) => {
      const { role, state = "submitted", health } = tasks.get(task) ?? {};
      const channel = { channel_id: id, mode, open: !isClosed };
      return escapeTags(JSON.stringify({ child_id: task, ...channel, role, state, health, task: label, question }));
    }),
  );
  return rows.join("\n") || "You have no subagents.";
}

/**
 * Sends text to a subagent: as the answer to its question, as a message while it works, or else as a follow-up task.
 */
async function sendText(
  context: ToolContext,
  { id }: Channel,
  { task }: Step,
  text: string | undefined,
): Promise<string> {
  const { folder, writer } = context.run;
  if (!text) throw new Error("This action needs a text to send.");
  const { wasServed } = await submit(context, async () =>
    (await sendToWorking(folder, writer.state, { id: toolCallKey(context), task, text }))
      ? undefined
      : { kind: "reply", task, text },
  );
  if (!wasServed) return `${task} is at work, and reads the message before its next step.`;
  const { channel } = findOwnChannel(context, id, "subagent_list");
  return channel.isBackground ? `${task} goes on. You will be notified when it ends.` : channelText(folder, channel);
}

async function stop(context: ToolContext, channel: Channel, step: Step | undefined, closes?: string): Promise<string> {
  const tasks = step ? [step.task] : unfinishedTasks(channel);
  await submit(context, () => ({ kind: "stop", tasks, closes }));
  return `${closes ? `The channel ${closes} is closed.\n` : ""}${channelText(context.run.folder, channel)}`;
}

export const agentSend = defineTool({
  description:
    "Acts on a channel of subagents. reply: gives a single subagent a message, or more to do in the same conversation. stop: ends its work and closes it. status: shows it, or with no channel_id, all.",
  parameters: z.object({
    channel_id: z.string().optional(),
    action: z.enum(["reply", "stop", "status"]),
    prompt: z.string().describe("For reply.").optional(),
  }),
  async run({ channel_id: id, action, prompt }, context) {
    if (action === "status" && !id) return list(context, ownChannels(context));
    const { channel, step } = findChild(context, id, "a channel_id");
    if (action === "status") return `${list(context, [channel])}\n\n${channelText(context.run.folder, channel)}`;
    if (action === "stop") return stop(context, channel, undefined, channel.id);
    if (step && channel.mode === "single") return sendText(context, channel, step, prompt);
    throw new Error(
      `${channel.id} is a ${channel.mode} channel, and only a single subagent takes a reply. To reach one of its ` +
        "tasks that is at work, use subagent_control with its child_id. For more work, start a new subagent.",
    );
  },
});

export const subagentList = defineTool({
  description: "Lists your subagents, with their states and health.",
  parameters: z.object({}),
  run: (_input, context) => Promise.resolve(list(context, ownChannels(context))),
});

export const subagentControl = defineTool({
  description:
    "Acts on one subagent. send_message: tells it something. answer: answers its question. interrupt: stops its work.",
  parameters: z.object({
    child_id: z.string(),
    action: z.enum(["send_message", "interrupt", "answer"]),
    message: z.string().describe("For send_message and answer.").optional(),
  }),
  async run({ child_id: id, action, message }, context) {
    const { channel, step } = findChild(context, id, "a child_id");
    if (action === "interrupt") return stop(context, channel, step);
    if (step) return sendText(context, channel, step, message);
    throw new Error(`${id} has several tasks. Name one: ${channel.steps.map(({ task }) => task).join(", ")}.`);
  },
});

export const askParent = defineTool({
  description:
    "Puts a question to the agent that gave you your task, and waits for its answer. Ask only what you can neither find out nor safely assume.",
  parameters: z.object({ question: z.string().min(1).max(10_000) }),
  async run({ question }, context) {
    const { answer = "" } = await submit(context, () => ({ kind: "question", text: question }));
    return answer;
  },
});
