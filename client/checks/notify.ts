import { randomUUID } from "node:crypto";
import { basename } from "node:path";
import { sendQueued } from "../../control/notify.js";
import { deliver } from "../../host/notifications/deliver.js";
import { troubleWith } from "../../host/notifications/health.js";
import { notificationOf } from "../../host/notifications/notification.js";
import { Outbox } from "../../host/notifications/outbox.js";
import { queuesSentBy, type Receiver, receiversOf } from "../../host/notifications/receivers.js";
import { projectRoot } from "../../project/paths.js";
import { plural } from "../../protocol/text.js";
import type { Diagnosis } from "./diagnosis.js";

function inspect(receiver: Receiver, outbox: Outbox): Diagnosis {
  const trouble = troubleWith(receiver, outbox);
  const own = queuesSentBy(receiver);
  const queues = outbox.queues().filter(({ name }) => name.startsWith(receiver.kind));
  const count = (isOwn: boolean): number =>
    queues.filter(({ name }) => own.includes(name) === isOwn).flatMap((queue) => queue.pending()).length;
  const [queued, foreign] = [count(true), count(false)];
  const lines = [
    trouble ?? `The ${receiver.kind} is set. To send it a trial: stepflow doctor --notify`,
    ...(queued > 0 ? [`Still to be sent: ${plural(queued, "notification")}.`] : []),
    ...(foreign > 0
      ? [`Waiting for a shell with the address that its run had: ${plural(foreign, "notification")}.`]
      : []),
  ];
  return { status: trouble || foreign > 0 ? "warning" : "ok", text: lines.join("\n") };
}

/** A trial is not queued, so that its result is known at once. If it arrives, what is queued need not wait for its retry. */
async function sendTrial(receiver: Receiver, outbox: Outbox, project: string): Promise<Diagnosis> {
  const trial = notificationOf({
    key: randomUUID(),
    event: "notice",
    project,
    title: `${basename(project)}: a trial notification from stepflow`,
    lines: ["You will be told here when a run waits for you, pauses or ends."],
    command: "stepflow doctor",
  });
  const failed = await deliver(receiver, trial);
  if (failed) {
    const fix = "Check [notify] in ~/.stepcode/config.toml.";
    return { status: "error", text: `The ${receiver.kind} did not take the trial: ${failed.error} ${fix}` };
  }
  for (const name of queuesSentBy(receiver)) await outbox.queue(name).setFailure(undefined);
  return { status: "ok", text: `The ${receiver.kind} took a trial notification` };
}

/** One diagnosis for each receiver. It also has the host send whatever a crash has left in the outbox. */
export async function checkReceivers(cwd: string, withTrial: boolean): Promise<Diagnosis[]> {
  const receivers = receiversOf(process.env);
  if (receivers.length === 0 && withTrial)
    return [
      {
        status: "error",
        text: "There is no receiver. Set command or webhook under [notify] in ~/.stepcode/config.toml.",
      },
    ];
  const [outbox, project] = [new Outbox(process.env), projectRoot(cwd)];
  const diagnoses = await Promise.all(
    receivers.map(async (receiver) => (withTrial ? sendTrial(receiver, outbox, project) : inspect(receiver, outbox))),
  );
  await sendQueued(project);
  return diagnoses;
}
