import fc from "fast-check";
import { expect, test } from "vitest";
import { call, httpError } from "../../support/model.js";
import { createProject, kill } from "../../support/project.js";

const FILES = ["a.txt", "b.txt"];
const file = fc.constantFrom(...FILES);
const tagged = (kind, more = {}) => fc.record({ kind: fc.constant(kind), ...more });

const observer = fc.oneof(
  tagged("read", { file }),
  tagged("search", { file }),
  tagged("check", { file, how: fc.constantFrom("passes", "fails", "rerun") }),
);
const step = fc.oneof(
  { weight: 4, arbitrary: observer },
  { weight: 3, arbitrary: tagged("write", { file, failsOnce: fc.boolean() }) },
  { weight: 1, arbitrary: tagged("worktree", { byPath: fc.boolean() }) },
  { weight: 1, arbitrary: tagged("parallel", { steps: fc.array(observer, { minLength: 2, maxLength: 3 }) }) },
);
const at = fc.nat(20);
/** What the person does before a `resume`, and what cuts that one short. */
const round = fc.record({
  actions: fc.array(
    fc.oneof(
      tagged("hand edit", { file }),
      tagged("retry", { at }),
      tagged("insert", { at, step }),
      tagged("delete", { at }),
      tagged("remove worktrees"),
    ),
    { maxLength: 2 },
  ),
  halt: fc.oneof(tagged("pause", { at }), tagged("crash", { at }), tagged("none")),
});

let numbered = 0;
const named = (one) => ({ ...one, name: `s${++numbered}`, steps: one.steps?.map(named) });
const flat = (steps) => steps.flatMap((one) => one.steps ?? one);
const isAgent = ({ kind }) => kind !== "check";

function codeOf({ kind, name, file: path, how, steps, byPath }) {
  const label = `label: "${name}"`;
  if (kind === "parallel") return `parallel([${steps.map((one) => `() => ${codeOf(one)}`).join()}])`;
  // Checks of one file are identical calls, which only their order tells apart.
  if (kind === "check")
    return `job("cat ${path}; exit ${Number(how === "fails")}", { ${label}, rerun: ${how === "rerun"} }).then((r) => r.output)`;
  if (kind !== "worktree") return `agent("${kind} ${path} ${name}", { ${label} })`;
  return `worktree("${name}", { setup: "echo $RANDOM >> a.txt" }).then(async (tree) => {
    await agent("create " + ${byPath ? 'tree.path + "/"' : '""'} + "${name}.txt ${name}", { ${label}, worktree: ${byPath ? "undefined" : "tree"} });
    await job("cat ${name}.txt", { label: "check ${name}", worktree: tree });
    return (await tree.merge()).branch;
  })`;
}

function replyTo({ prompt, step: number, results }) {
  const [kind, path, name] = prompt.split(" ");
  const text = results.at(-1)?.replace(/^\d+\t|^[ab]\.txt:\d+:/gm, "");
  if (kind === "create") return number === 0 ? call("write_file", { path, content: name }) : "done";
  if (number === 0)
    return kind === "search" ? call("search_files", { pattern: ".", glob: path }) : call("read_file", { path });
  if (kind !== "write") return text;
  if (number > 1 || text.includes(`${name}\n`)) return "done";
  return call("edit_file", { path, search: "END", replace: `${name}\nEND` });
}

async function play(first, rounds) {
  const steps = first.map(named);
  const state = { paid: [], failed: new Set(), crashAt: undefined, handEdits: [] };
  const project = await createProject({
    files: Object.fromEntries(FILES.map((path) => [path, "START\n1\n2\n3\nEND\n"])),
    async respond(turn) {
      const own = steps.find(({ name }) => turn.prompt.endsWith(` ${name}`));
      // Only a call that works alone is struck, so no other reply is on its way.
      if (own && state.crashAt !== undefined && state.crashAt-- === 0) {
        kill(project.workerPid());
        return httpError(400, "Nobody is left to read this");
      }
      if (own?.failsOnce && !state.failed.has(own.name) && state.failed.add(own.name)) return httpError(400, "no");
      state.paid.push(JSON.stringify([turn.prompt, turn.results, turn.message]));
      return replyTo(turn);
    },
  });
  project.commit();
  const script = () => `return [${steps.map((one) => `await ${codeOf(one)}`).join(",\n")}].flat();`;
  const limitOf = (halt) => {
    state.crashAt = halt.kind === "crash" ? halt.at % 4 : undefined;
    return [
      "--max-agents",
      `${halt.kind === "pause" ? 1 + (halt.at % Math.max(1, flat(steps).filter(isAgent).length)) : 99}`,
    ];
  };

  await project.run(script(), ...limitOf(rounds[0].halt));
  for (const { actions, halt } of [...rounds.slice(1), { actions: rounds[0].actions, halt: { kind: "none" } }]) {
    const flags = new Set();
    const tasks = project.events().filter(({ type }) => type === "task.submitted");
    for (const action of actions) {
      if (action.kind === "hand edit") {
        const line = `by hand ${state.handEdits.length}\n`;
        state.handEdits.push([action.file, line]);
        project.write({ [action.file]: line + project.read(action.file) });
      } else if (action.kind === "remove worktrees") {
        for (const [, path] of project.git("worktree", "list", "--porcelain").matchAll(/\nworktree (.*)/g))
          project.git("worktree", "remove", "--force", path);
      } else if (action.kind === "retry") {
        const latest = tasks.filter(({ id }) => Number.parseInt(id, 10) === Number.parseInt(tasks.at(-1).id, 10));
        const { task, label } = latest[action.at % latest.length];
        state.paid = state.paid.filter((request) => !request.includes(` ${label}"`));
        flags.add(`--rerun=${task}`);
      } else {
        if (action.kind === "insert") steps.splice(action.at % (steps.length + 1), 0, named(action.step));
        else if (steps.length > 1) steps.splice(action.at % steps.length, 1);
        project.write({ "script.js": script() });
        flags.add("--script=script.js");
      }
    }
    await project.resume(...flags, ...limitOf(halt));
  }
  // What has failed is tried again, and what is stale is run again.
  let run = await project.turn("show", "last");
  for (let tries = 0; run.status !== "completed" && tries < 3; tries++) run = await project.resume("--stale", "rerun");
  // A deleted step's merge cannot be run again.
  const isDeleted = ({ label }) =>
    label.startsWith("merge of") && !steps.some(({ name }) => label === `merge of ${name}`);
  if (run.stale.length > 0 && run.stale.every(isDeleted)) run = await project.resume("--stale", "keep");
  expect(run.status, run.stderr).toBe("completed");

  const all = flat(steps);
  const lastWrite = all.findLastIndex(({ kind }) => kind === "write");
  for (const [index, { kind, name, file: path }] of all.entries()) {
    if (kind === "worktree") expect(project.git("show", `${run.value[index]}:${name}.txt`)).toBe(name);
    else if (kind === "write")
      expect(
        project
          .read(path)
          .split("\n")
          .filter((line) => line === name),
      ).toHaveLength(1);
    else if (index > lastWrite) expect(run.value[index], `the result of ${name}`).toBe(project.read(path));
  }
  for (const [path, line] of state.handEdits) expect(project.read(path)).toContain(line);
  expect(state.paid).toEqual([...new Set(state.paid)]);
}

const RUNS = Number(process.env.TEST_RUNS ?? 3);

test(
  "whatever befalls a run, it completes true of the final files, with all its work, and pays for no request twice",
  { timeout: RUNS * 60_000 },
  () =>
    fc.assert(
      fc.asyncProperty(
        fc.array(step, { minLength: 4, maxLength: 7 }),
        fc.array(round, { minLength: 2, maxLength: 3 }),
        play,
      ),
      { numRuns: RUNS, endOnFailure: true },
    ),
);
