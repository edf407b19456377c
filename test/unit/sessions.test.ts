import fc from "fast-check";
import { expect, test } from "vitest";
import { notificationTexts } from "../../activities/delegation/reports.js";
import { readMessage } from "../../client/sessions/message.js";
import { hasSubagents, MAIN, USER } from "../../protocol/sessions/channels.js";
import { asData } from "../../protocol/sessions/markup.js";
import { applyEvent, stateAfter } from "../../protocol/sessions/reducer.js";
import { refusalOf } from "../../protocol/sessions/requests.js";
import { emptyState, isSettled, nextActivation } from "../../protocol/sessions/state.js";
import { NO_USAGE } from "../../protocol/work/usage.js";

test.each([
  ["ultraloop", "ultraloop"],
  ["Audit this. UltraCode!", "ultraloop"],
  ["(ultraloop) now,\r\nplease", "ultraloop"],
  ["ultraloops are fun", undefined],
  ["fix ultraloop.ts and src/ultracode/a.js", undefined],
  ["the non-ultraloop path of ultraloop_mode, éultraloop", undefined],
  ["Use three agents for this", "request"],
  ["run the audit workflow", "request"],
  ["Rewrite all 900 files of this huge repository", undefined],
])("%j gives the authority %s", (text, authority) => {
  expect(readMessage(text).authority).toBe(authority);
});

test.each([
  ["go +500k", { unit: "tokens", amount: 500_000 }],
  ["+1k or rather +1.5M.", { unit: "tokens", amount: 1_500_000 }],
  ["at most +$5, please", { unit: "usd", amount: 5 }],
  ["+1 to that", undefined],
  ["a+5k and +5km", undefined],
])("%j gives the budget %j", (text, budget) => {
  expect(readMessage(text).budget).toEqual(budget);
});

test("an empty or oversized message is refused", () => {
  expect(() => readMessage(" \n")).toThrow(/empty/);
  expect(() => readMessage("a", "é".repeat(600_000))).toThrow(/1 MiB/);
});

const PIECES = ["<", "/", " ", "\u200b", ">", "stepflow-data", "STEPFLOW-note", "ultraloop", " +5k ", "\n", "x"];
const hostile = fc.array(fc.constantFrom(...PIECES), { maxLength: 16 }).map((pieces) => pieces.join(""));

test("an attachment gives neither authority nor budget, and data holds no tag but its own", () => {
  fc.assert(
    fc.property(hostile, (text) => {
      expect(readMessage("Look", text)).toEqual({ text: "Look", attachment: text });
      expect(asData(text).match(/<[\s/\u200b]*stepflow/gi)).toEqual(["<stepflow", "</stepflow"]);
    }),
    { numRuns: 500 },
  );
});

/** Plays the workflow's part: it records an event for each move that the state allows. */
function play(moves) {
  const state = emptyState();
  const events = [];
  const record = (body) => {
    const event = { ...body, at: events.length };
    events.push(JSON.stringify(event));
    applyEvent(state, event);
  };
  const ask = (from, request) => {
    record({
      type: "request",
      key: `k${events.length}`,
      from,
      request,
      refusal: refusalOf(state.channels, from, request),
    });
  };
  const end = (task) => record({ type: "task.ended", task, state: "completed", usage: NO_USAGE });
  for (const [move, pick] of moves) {
    const steps = state.channels.flatMap((channel) => channel.steps);
    const any = steps[pick % steps.length];
    const unfinished = steps.filter((step) => !step.end);
    const working = unfinished[pick % unfinished.length];
    const id = `a${events.length}`;
    const mode = ["single", "parallel", "job"][pick % 3];
    const tasks = mode === "parallel" ? [`${id}.1`, `${id}.2`] : [id];
    const channel = { id, parent: MAIN, mode, isBackground: true, steps: tasks.map((task) => ({ task, call: {} })) };
    if (move === "say") ask(USER, { kind: "say", message: { text: "x" } });
    if (move === "cancel") ask(USER, { kind: "cancel" });
    if (move === "open" && state.activation) ask(MAIN, { kind: "open", channel });
    if (move === "reply" && any) ask(MAIN, { kind: "reply", task: any.task, text: "x" });
    if (move === "question" && working) ask(working.task, { kind: "question", text: "x" });
    if (move === "end" && working) end(working.task);
    if (move === "idle" && any?.end) record({ type: "channel.closed", channel: any.task });
    if (move === "answer" && state.activation) end(MAIN);
    for (const task of Object.keys(state.stopping)) end(task);
    const activation = nextActivation(state);
    if (activation) record({ type: "stint.started", stint: activation, spent: NO_USAGE });
    const channels = state.channels.filter(hasSubagents);
    expect(channels.filter(({ isClosed }) => !isClosed).length).toBeLessThanOrEqual(8);
    expect(channels.filter(({ isClosed }) => isClosed).length).toBeLessThanOrEqual(16);
    expect(state.turn?.wakes ?? 0).toBeLessThanOrEqual(8);
  }
  return { state, events, ask, end };
}

const MOVES = ["say", "cancel", "open", "open", "open", "reply", "question", "end", "end", "end", "idle", "answer"];

test("whatever happens, a session keeps its limits, follows from its records, and can be brought to rest", () => {
  const moves = fc.array(fc.tuple(fc.constantFrom(...MOVES), fc.nat(50)), { maxLength: 400, size: "max" });
  fc.assert(
    fc.property(moves, (given) => {
      const { state, events, ask, end } = play(given);
      expect(stateAfter(events.map((line) => JSON.parse(line)))).toEqual(state);
      ask(USER, { kind: "cancel", all: true });
      for (const task of Object.keys(state.stopping)) end(task);
      expect(isSettled(state)).toBe(true);
    }),
  );
});

test("the newest 16 finished channels are kept", () => {
  const round = [
    ["open", 1],
    ["end", 0],
    ["end", 0],
  ];
  const { state, events } = play([["say", 0], ...Array(20).fill(round).flat()]);
  const opened = events.flatMap((line) => JSON.parse(line).request?.channel?.id ?? []);
  expect(opened).toHaveLength(20);
  expect(state.channels.map(({ id }) => id)).toEqual(opened.slice(4));
});

test("a cancel that overtakes its message drops that, and leaves the earlier turn's work alone", () => {
  const { state, ask } = play([
    ["say", 0],
    ["open", 0],
    ["answer", 0],
  ]);
  ask(USER, { kind: "say", message: { text: "oops" } });
  ask(USER, { kind: "cancel" });
  expect([state.queue, state.stopping, isSettled(state)]).toEqual([[], {}, false]);
});

test("notifications that come together share one allowance of text", () => {
  const end = { state: "completed", usage: NO_USAGE, result: "x".repeat(60_000) };
  const news = { kind: "ended", mode: "single", steps: [{ task: "a1", end }] };
  const texts = notificationTexts({ transcriptPath: () => "" }, Array(8).fill(news));
  expect(texts.map((text) => /x{10,}/.exec(text)[0].length)).toEqual(Array(8).fill(7500));
});
