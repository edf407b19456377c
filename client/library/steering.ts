import { asJson } from "../../protocol/json.js";
import type { TaskDetails } from "../../protocol/runs/listings.js";
import { listTasks, readTask } from "../inspect.js";
import { decide, listInbox, steerTask, type TaskCommand } from "../steer.js";
import { type Caller, checkTexts } from "./calls.js";
import type { Steerable } from "./types.js";

/** The methods for the tasks and the inbox of the run or session with this id. */
export function steering(run: string, { cwd, onNotice }: Caller): Steerable {
  const task = async (reference: string): Promise<TaskDetails> => {
    checkTexts({ task: reference });
    return asJson(await readTask(cwd, run, reference));
  };
  const settle = async (kind: "approve" | "deny" | "answer", id: string, text: string): Promise<void> => {
    checkTexts({ id, [kind === "deny" ? "reason" : "text"]: text });
    await decide(cwd, { kind, item: id, text, run }, onNotice);
  };
  const steer = async (kind: TaskCommand["kind"], reference: string, message: string): Promise<void> => {
    checkTexts({ task: reference, message });
    await steerTask(cwd, { kind, run, task: reference, text: message }, onNotice);
  };
  return {
    id: run,
    tasks: async () => asJson(listTasks(cwd, run)),
    task,
    transcript: async (reference) => (await task(reference)).transcript,
    inbox: async () => asJson(listInbox(cwd, run)),
    approve: (id) => settle("approve", id, ""),
    deny: (id, reason = "") => settle("deny", id, reason),
    answer: (id, text) => settle("answer", id, text),
    send: (reference, message) => steer("send", reference, message),
    retry: (reference) => steer("retry", reference, ""),
    skip: (reference) => steer("skip", reference, ""),
  };
}
