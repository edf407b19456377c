// Takes a remote agent's question to the inbox, and a person's answer back, once.
import { randomUUID } from "node:crypto";
import type { RemoteConnection } from "../../project/remote-agents/connection.js";
import { hasFault } from "../../project/remote-agents/errors.js";
import type { RemoteTask } from "../../project/remote-agents/remote-task.js";
import { digest } from "../../protocol/digest.js";
import { headline } from "../../protocol/text.js";
import { type OpenMessage, openMessageOf } from "../../protocol/work/remote-task.js";
import type { Agent } from "../agent/driver.js";
import { ModelFailure } from "../models/failure.js";
import type { RunContext } from "../run-context.js";
import { Suspension } from "../tasks/task-control.js";
import { cancelRemoteWork } from "./cancel.js";
import { questionOf } from "./content.js";

type Question = NonNullable<OpenMessage["question"]>;

function itemIdOf({ run, task }: Agent, { line }: Question): string {
  return digest(`${run.folder.runId}/${task.id}/${line}`, 8);
}

export function isAsking({ keyMask }: RunContext, task: RemoteTask, { text }: Question): boolean {
  return task.state === "input-required" && text === keyMask.text(questionOf(task).text);
}

export async function warnOfUnusedAnswer(agent: Agent, task: RemoteTask): Promise<void> {
  const { run, transcript } = agent;
  const question = openMessageOf(transcript.entries)?.question;
  if (!question || question.answer || isAsking(run, task, question)) return;
  if (run.controlMessages.decisionOn(itemIdOf(agent, question)))
    await run.writer.warn(
      `Your answer was not sent, since the remote agent no longer asks: ${headline(question.text, 200)}`,
    );
}

/** Suspends the agent until a person has answered, or the remote agent has stopped asking. */
async function answerFromInbox(agent: Agent, question: Question): Promise<string> {
  const { text, choices, refusal } = question;
  const { setup, folder, controlMessages } = agent.run;
  const id = itemIdOf(agent, question);
  const decision = controlMessages.decisionOn(id);
  if (decision) return decision.text;
  if (setup.unattended || (folder.isSession && setup.permissions.onApproval === "deny")) {
    await cancelRemoteWork(agent);
    throw new ModelFailure("refused", `The run is unattended, and the remote agent asks: ${headline(text, 400)}`);
  }
  throw new Suspension({ reason: "question", id, text: refusal ? `${text}\n${refusal}` : text, choices });
}

async function sendAnswer(
  agent: Agent,
  connection: RemoteConnection,
  task: RemoteTask,
  question: Question,
): Promise<RemoteTask> {
  const { transcript, control } = agent;
  const { messageId, text } = question.answer ?? {
    messageId: randomUUID(),
    text: await answerFromInbox(agent, question),
  };
  if (!question.answer) await transcript.add({ kind: "remote", step: "answer", messageId, text, key: task.statusKey });
  const message = { messageId, taskId: task.id, contextId: task.contextId, text };
  try {
    const result = await connection.send(message, control.signal);
    await transcript.add({ kind: "remote", step: "answered" });
    return Array.isArray(result) ? task : result;
  } catch (error) {
    if (!hasFault(error, "refused")) throw error;
    const now = await connection.get(task.id, control.signal);
    const refusal = `The last answer was not accepted. ${error.message}`;
    await transcript.add(
      now.state === "input-required"
        ? { kind: "remote", step: "question", ...questionOf(now), refusal }
        : { kind: "remote", step: "answered" },
    );
    return now;
  }
}

/**
 * Takes one step with a task that needs input, and returns the task as it is then. Returns `undefined` if the task has
 * its answer, and has yet to act on it.
 */
export async function serveQuestion(
  agent: Agent,
  connection: RemoteConnection,
  task: RemoteTask,
): Promise<RemoteTask | undefined> {
  const { transcript, run } = agent;
  const question = openMessageOf(transcript.entries)?.question;
  const { answer } = question ?? {};
  // Someone else may have answered meanwhile, and an answer must not go to the next question.
  const isSame = answer ? answer.key === task.statusKey : question && isAsking(run, task, question);
  if (!question || !isSame) {
    await transcript.add({ kind: "remote", step: "question", ...questionOf(task) });
    return task;
  }
  const hasArrived = question.isAnswered || (answer && task.messageIds.includes(answer.messageId));
  return hasArrived ? undefined : sendAnswer(agent, connection, task, question);
}
