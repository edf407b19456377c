import { expect } from "vitest";

/**
 * A model that plays the main agent from a plan, and leaves every other agent to `child`. The plan maps the start of a
 * message to the replies to it, in order, each perhaps a function of the turn. After the last, and when it is woken, the
 * main agent repeats what it was last told.
 */
export function mainAgent(plan, child = ({ last }) => `<${last}>`) {
  return (turn) => {
    if (!turn.isMain) return child(turn);
    const text = turn.message.replace(/^(<stepflow-(note|notification)>.*?<\/stepflow-\2>\s*)*/s, "");
    const [, replies = []] = Object.entries(plan).find(([start]) => text.startsWith(start)) ?? [];
    const reply = replies[turn.stepsSinceMessage] ?? `Heard: ${turn.last}`;
    return typeof reply === "function" ? reply(turn) : reply;
  };
}

export const mainTurns = ({ model }) => model.turns.filter(({ isMain }) => isMain);
export const childTurns = ({ model }) => model.turns.filter(({ isMain }) => !isMain);
/** Every tool result that the main agent has been given. */
export const toolResults = (project) => mainTurns(project).at(-1).results;

export function waitForEvent(project, shape) {
  return expect.poll(() => project.sessionEvents()).toContainEqual(expect.objectContaining(shape));
}
