import { loadNotifySettings } from "../../project/config/config.js";
import { digest } from "../../protocol/digest.js";
import { homeOf } from "./outbox.js";

export type Receiver = {
  /** The name of the queue for this environment's notifications. */
  queue: string;
  /** Changes with the receiver's settings, without revealing them. */
  fingerprint: string;
} & (
  | { kind: "command"; command: string | string[] }
  /** `address` is empty if `variable` is not set. */
  | { kind: "webhook"; address: string; variable?: string }
);

/**
 * The receivers in the config of the user with these variables. An address from a variable has its own queue: shells may
 * give the variable different values, and one project's results must not go to another's channel.
 */
export function receiversOf(variables: NodeJS.ProcessEnv): Receiver[] {
  const { command, webhook, webhook_env: variable } = loadNotifySettings(homeOf(variables));
  const receivers: Receiver[] = [];
  if (command) receivers.push({ kind: "command", queue: "command", fingerprint: digest(String(command)), command });
  if (webhook ?? variable) {
    const address = (variable ? variables[variable] : webhook)?.trim() ?? "";
    const fingerprint = digest(address);
    const queue = variable && address ? `webhook-${fingerprint}` : "webhook";
    receivers.push({ kind: "webhook", queue, fingerprint, address, variable });
  }
  return receivers;
}

/** Why nothing can be sent to the receiver from this environment, if that is so. */
export function receiverProblem(receiver: Receiver): string | undefined {
  if (receiver.kind === "command") return undefined;
  const { address, variable = "notify.webhook" } = receiver;
  if (address === "") return `${variable} is not set. Set it to the webhook's address.`;
  if (/^https?:\/\//i.test(address) && URL.canParse(address)) return undefined;
  return `${variable} must hold an http:// or https:// address.`;
}

/** The queues that the receiver can send: its own, and that of the runs which had no address. */
export function queuesSentBy(receiver: Receiver): string[] {
  return receiverProblem(receiver) ? [] : [...new Set([receiver.kind, receiver.queue])];
}
