// What the user does beside the conversation is stored as a control message, which the main agent is told of later.
import { sendControl } from "../../control/worker.js";
import { type ControlStore, timeOfControl } from "../../project/records/control-store.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import { isRequest } from "../../protocol/runs/control.js";
import type { UserAction } from "../../protocol/sessions/turns.js";

export async function inform(session: RunFolder, action: UserAction): Promise<void> {
  await sendControl(session, { kind: "request", request: { kind: "inform", action: session.keyMask().json(action) } });
}

/** The user's actions, oldest first. */
export function actionsIn(controls: ControlStore): { id: string; at: number; action: UserAction }[] {
  const requests = controls.read().filter(isRequest);
  return requests.flatMap(({ id, request }) =>
    request.kind === "inform" ? [{ id, at: timeOfControl(id), action: request.action }] : [],
  );
}

/** The ids of the turns whose changes the user has taken back. */
export function undoneTurns(session: RunFolder): Set<string> {
  return new Set(actionsIn(session.controls()).flatMap(({ action }) => (action.kind === "undo" ? action.turn : [])));
}
