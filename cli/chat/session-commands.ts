// The commands for a session as a whole: its model, cost and changes, and the way to other sessions.
import { readDiff, undoChanges } from "../../client/changes.js";
import { listSessions } from "../../client/sessions/listing.js";
import { knownModels } from "../../client/sessions/models.js";
import type { Session } from "../../client/sessions/session.js";
import type { Spending } from "../../client/sessions/turn-report.js";
import { UsageError } from "../../protocol/errors.js";
import { MAIN } from "../../protocol/sessions/channels.js";
import { formatCount, headline, plural, someOf } from "../../protocol/text.js";
import { localTime } from "../../protocol/wording/format.js";
import { describeCost, sumUsage } from "../../protocol/work/usage.js";
import { sanitize } from "../views/style.js";
import { table } from "../views/table.js";
import { listBlock, noticeBlock } from "./blocks.js";
import type { ChatControls } from "./controls.js";
import { patchBlock } from "./diff-blocks.js";

export async function model(chat: ChatControls, name: string): Promise<void> {
  const { session } = chat;
  if (/\s/.test(name)) throw new UsageError("A model's name is one word. /model lists some.");
  if (name !== "") {
    await session.setModel(name);
    return chat.show(noticeBlock([`The model is ${session.setup.models.default} from now on.`]));
  }
  const { models } = session.setup;
  const rows = [...knownModels(models)].map(([one, names]) => [
    one === models.default ? "●" : "",
    one,
    names.join(", "),
  ]);
  const providers = models.providers.map(({ id }) => id).join(", ");
  chat.show(listBlock(["Models", ...table(rows)]));
  chat.show(
    noticeBlock([
      `/model <name> switches to one of these, to any provider/id of ${providers}, or to a coding CLI as acp/<name>.`,
    ]),
  );
}

function costRows(title: string, spending: Spending[]): string[][] {
  const row = (label: string, some: Spending[]): string[] => {
    const usage = sumUsage(some.map((one) => one.usage));
    const tokens = [usage.inputTokens, usage.outputTokens].map(
      (count) => (usage.estimated ? "~" : "") + formatCount(count),
    );
    return [label, ...tokens, describeCost(usage)];
  };
  const main = spending.filter(({ task }) => task.id === MAIN);
  const subagents = spending.filter(({ task }) => task.kind === "agent" && task.id !== MAIN);
  const runs = spending.filter(({ task }) => task.kind === "run");
  const parts = [
    main.length > 0 && row("  main agent", main),
    subagents.length > 0 && row(`  ${plural(subagents.length, "subagent")}`, subagents),
    runs.length > 0 && row(`  ${plural(new Set(runs.map(({ task }) => task.label)).size, "run")}`, runs),
  ].filter((part) => part !== false);
  return [row(title, spending), ...(subagents.length + runs.length > 0 ? parts : [])];
}

export function cost(chat: ChatControls): void {
  const { session } = chat;
  const { turns } = session;
  if (turns.length === 0) return chat.show(noticeBlock(["This session has cost nothing yet."]));
  const rows = [
    ["", "Tokens in", "Tokens out", "Cost"],
    ...costRows("Last turn", session.spending(turns.at(-1))),
    ...costRows(`Session (${plural(turns.length, "turn")})`, session.spending()),
  ];
  chat.show(listBlock(table(rows)));
}

/** An argument is refused, since `/undo 3` or `/undo a.ts` would otherwise do something else than it says. */
function changingTurn(session: Session, command: string, rest: string): { number: number; title: string } {
  if (rest !== "")
    throw new UsageError(`/${command} takes no argument. For any turn: stepflow ${command} ${session.id} --turn <n>`);
  const turn = session.lastChangingTurn();
  if (!turn) throw new UsageError("No turn of this session has changed files, other than those that you have undone.");
  return { number: turn.number, title: `turn ${turn.number}, "${headline(turn.message.text, 60)}"` };
}

export async function diff(chat: ChatControls, rest: string): Promise<void> {
  const { id } = chat.session;
  const { number, title } = changingTurn(chat.session, "diff", rest);
  const { patch, notes } = await readDiff(process.cwd(), { run: id, turn: number });
  chat.show(noticeBlock([`The changes of ${title}:`, ...notes]));
  chat.show(patchBlock(patch.toString(), `stepflow diff ${id} --turn ${number}`));
}

/** The conversation shows a successful undo, from the session's records. */
export async function undo(chat: ChatControls, rest: string): Promise<void> {
  const { session } = chat;
  if (!session.feed.hasSettled())
    throw new UsageError(
      "Nothing was undone, because work is going on. Let it end, or /cancel it. /jobs lists the jobs.",
    );
  const { number, title } = changingTurn(session, "undo", rest);
  const { conflicts } = await undoChanges(process.cwd(), { run: session.id, turn: number });
  if (conflicts.length > 0)
    throw new UsageError(
      `Nothing was undone, because later changes to ${someOf(conflicts, 10)} overlap those of ${title}. Take them out or set them aside, and try again.`,
    );
}

export async function clear(chat: ChatControls): Promise<void> {
  await chat.switchTo(await chat.session.enterNew());
}

export async function sessions(chat: ChatControls, filter: string): Promise<void> {
  const others = listSessions(process.cwd()).sessions.filter(({ sessionId }) => sessionId !== chat.session.id);
  if (others.length === 0) throw new UsageError("This project has no other session.");
  const items = others.map(({ sessionId, title, status, turns, updatedAt }) => ({
    value: sessionId,
    label: sanitize(title) || "(no message)",
    description: [localTime(updatedAt), plural(turns, "turn"), status === "idle" ? [] : status, sessionId]
      .flat()
      .join(" · "),
  }));
  const chosen = await chat.pick("Sessions", items, filter);
  if (chosen !== undefined) await chat.switchTo(await chat.session.enterOther(chosen));
}
