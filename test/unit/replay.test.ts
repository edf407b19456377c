import fc from "fast-check";
import { expect, test } from "vitest";
import { enableInterpreter } from "../../dist/engine/bundle.js";
import { ScriptRunner } from "../../dist/workflows/script/runner.js";
import { journalStateOf } from "../../protocol/runs/journal.js";
import { completedWith, failedWith } from "../../protocol/work/calls.js";

enableInterpreter();

/** Starts a script over a journal. It adds to `journal`, and to `events` by their ids. Its result is the runner's `json`. */
async function startScript(code, { pass, journal, events, answers }) {
  const script = { name: "script", path: "script.js", file: "script.js", dialect: "claude", meta: {}, code };
  const runner = new ScriptRunner(
    { script, answers, limits: {}, pass, journalState: journalStateOf(journal, pass) },
    {
      journal: (entry) => journal.push(entry),
      event: (body, key) => events.set(`${pass}/${key}`, body),
      returned: (json) => Object.assign(runner, { json }),
    },
  );
  await runner.createInterpreter();
  runner.start();
  return runner;
}

/** Expressions over few prompts, so that calls repeat. Each sees the value before it as `x`. */
const { expression } = fc.letrec((tie) => {
  const some = fc.array(tie("expression"), { minLength: 1, maxLength: 3 });
  return {
    expression: fc.oneof(
      { maxDepth: 4, depthSize: "medium" },
      fc.constantFrom(
        'agent("a")',
        'agent("b")',
        'agent("bad")',
        'agent("on " + x)',
        'job("c")',
        'ask("q")',
        "sleep(5)",
        "log(x)",
        "budget.spent()",
      ),
      some.map(
        (parts) =>
          `(async (x) => { ${parts.map((part) => `x = JSON.stringify(await ${part});`).join(" ")} return x; })(x)`,
      ),
      some.map((parts) => `parallel([${parts.map((part) => `() => ${part}`).join()}])`),
      some.map((parts) => `pipeline([1, 2], ${parts.map((part) => `(x) => ${part}`).join()})`),
      some.map((parts) => `Promise.race([${parts.join()}])`),
    ),
  };
});
const choices = fc.array(fc.nat(20), { minLength: 1, maxLength: 12 });

/** A world in which every live call is paid for, gives a result of its own, and ends in an order that `picks` decides. */
function createWorld(code, picks) {
  const world = { journal: [], events: new Map(), paid: [], isMended: false };
  const outcomeOf = ({ call }) => {
    if (call.prompt === "bad" && !world.isMended) return failedWith("error", "no");
    return {
      ...completedWith(call.kind === "job" ? { exitCode: 0, output: world.paid.length } : `r${world.paid.length}`),
      usage: { inputTokens: 1, outputTokens: 0, costUsd: 0 },
    };
  };
  /** One execution from the top. It gives no ending if it is cut off after `steps` live results. */
  world.execute = async (pass, steps = Infinity) => {
    const runner = await startScript(`const x = 0; return await ${code};`, { ...world, pass });
    const live = [];
    for (let left = steps; !runner.isDone; ) {
      if (runner.deliverNext()) continue;
      if (left-- === 0) return undefined;
      live.push(...runner.takeLiveCalls());
      const [next] = live.splice(picks[world.paid.length % picks.length] % live.length, 1);
      world.paid.push(next.id);
      runner.arrive(next.id, outcomeOf(next));
    }
    return { ...runner.finish(), json: runner.json };
  };
  return world;
}

test("wherever a script is cut off and started over, it ends the same, with the same events, and pays for no call twice", async () => {
  await fc.assert(
    fc.asyncProperty(
      expression,
      choices,
      fc.array(fc.nat(4), { minLength: 1, maxLength: 3 }),
      async (code, picks, cuts) => {
        const [whole, pieced] = [createWorld(code, picks), createWorld(code, picks)];
        const expected = await whole.execute(1);
        expect(expected.kind).toBe("returned");
        for (const steps of cuts) await pieced.execute(1, steps);
        expect(await pieced.execute(1)).toEqual(expected);
        expect([pieced.paid, [...pieced.events]]).toEqual([whole.paid, [...whole.events]]);
      },
    ),
    { numRuns: 60 },
  );
});

test("a later pass pays again for nothing that succeeded, and once nothing fails, for nothing at all", async () => {
  await fc.assert(
    fc.asyncProperty(expression, choices, async (code, picks) => {
      const world = createWorld(code, picks);
      await world.execute(1);
      const succeeded = world.journal.filter(({ outcome }) => outcome.kind === "completed").map(({ id }) => id);
      const paidBefore = world.paid.length;
      world.isMended = true;
      const mended = await world.execute(2);
      expect(world.paid.slice(paidBefore).filter((id) => succeeded.includes(id))).toEqual([]);
      const paid = [...world.paid];
      expect([await world.execute(3), world.paid]).toEqual([mended, paid]);
    }),
    { numRuns: 60 },
  );
});

test("a call keeps its place in a sequence of answers, although a later pass makes the calls in another order", async () => {
  const code = `await pipeline(["a", "b"], (item) => agent("first " + item).then(() => item), (item) => agent("second " + item));`;
  const world = { journal: [], events: new Map(), answers: { "second *": { $sequence: ["one", "two"] } } };
  async function givenIn(pass) {
    const runner = await startScript(code, { ...world, pass });
    const given = [];
    while (!runner.isDone) {
      if (runner.deliverNext()) continue;
      for (const { id, call, matched } of runner.takeLiveCalls()) {
        if (matched) given.push(`${call.prompt}: ${matched.given}`);
        runner.arrive(id, call.prompt === "first b" ? completedWith("") : failedWith("error", "no"));
      }
    }
    return given;
  }
  expect(await givenIn(1)).toEqual(["second a: one", "second b: two"]);
  expect(await givenIn(2)).toEqual(["second b: two", "second a: one"]);
});
