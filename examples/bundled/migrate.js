export const meta = {
  name: "migrate",
  description: "Makes one change to many items, each in its own worktree, and merges those that pass a test",
  args: {
    type: ["string", "object"],
    description: "The task by itself, or an object with these",
    examples: [{ task: "Convert to TypeScript", items: ["a.js", "b.js"], test: "npm test", setup: "npm ci" }],
    required: ["task"],
    additionalProperties: false,
    properties: {
      task: { type: "string", description: "The change to make to each item" },
      items: { type: "array", items: { type: "string" }, description: "The files, or groups of files, to change. By default, an agent lists them." },
      test: { anyOf: [{ type: ["string", "null"] }, { const: false }], description: "The command that an item must pass to be merged. It gets the item as $ITEM." },
      setup: { type: ["string", "null"], description: "A command that prepares each worktree" },
      approveAfter: { type: "integer", minimum: 0, default: 3, description: "Asks you whether to go on after this many items. 0 never asks." },
      repairs: { type: "integer", minimum: 0, default: 1, description: "How many more tries an item gets if its test fails" },
      changeTests: { type: ["boolean", "array", "null"], items: { type: "string" }, description: "Lets every test change, or only these paths and globs" },
      protect: { type: ["array", "null"], items: { type: "string" }, description: "More paths and globs that must not change" },
    },
  },
  phases: [
    { title: "Find", detail: "List the items, unless they are given" },
    { title: "Trial", detail: "Migrate the first few, for a person to look at" },
    { title: "Migrate", detail: "Migrate the rest" },
  ],
};

const defaultOf = (name) => meta.args.properties[name].default;
const options = typeof args === "string" ? { task: args } : args;
const { task, items: given, test, setup, approveAfter = defaultOf("approveAfter"), repairs = defaultOf("repairs"), changeTests, protect } = options;

async function findItems() {
  phase("Find");
  const found = await agent(`List the files, or groups of files, that need this change and can each be changed alone:\n\n${task}`, {
    label: "find the items",
    agentType: "explore",
    schema: { type: "object", properties: { items: { type: "array", items: { type: "string" } } }, required: ["items"] },
  });
  if (!found) throw new Error("The items could not be listed, so nothing was migrated.");
  return found.items;
}

const items = [...new Set(given ?? (await findItems()))];
const outcomes = new Map(items.map((item) => [item, "not started"]));
let integration = "";

/** Notes why the item is not merged. Throwing puts that among the run's failures too. */
function giveUp(item, reason) {
  outcomes.set(item, reason);
  throw new Error(`${item}: ${reason}`);
}

async function migrate(item) {
  outcomes.set(item, "failed before it could be tested");
  const tree = await worktree(item, { setup });
  // An item that a model has listed is no permission to change a test.
  const check = test && (await pinCheck(test, { worktree: tree, env: { ITEM: item }, changeTests, protect, items: given && [item] }));
  const brief = `${task}\n\nDo this for ${item} alone. Other agents have the other items, so change as little else as you can.`;
  let prompt = brief;
  for (let round = 0; ; round++) {
    if ((await agent(prompt, { label: `${round === 0 ? "migrate" : "repair"} ${item}`, worktree: tree })) === null) return;
    // This comes before the test, whose own files are no work.
    if ((await tree.diff()) === "") giveUp(item, "unchanged, so it is not migrated");
    if (!check) break;
    const result = await check.run({ label: `test ${item}` });
    if (result.ok) break;
    if (result.error || round === repairs) giveUp(item, `its test did not pass${result.exitCode === 0 ? " against the check as it was" : ""}, and its work is on ${tree.branch}`);
    prompt = `${brief}\n\nThe change is made, but \`${test}\` fails. Mend that without weakening a test. Its output ends with:\n\n${result.output}`;
  }
  const diff = await tree.diff();
  const merged = await tree.merge();
  if (!merged.ok) giveUp(item, `it conflicts in ${merged.conflicts.join(", ")}, and its work is on ${tree.branch}`);
  integration = merged.branch;
  const isFileLeftAlone = /^[\w./-]+\.\w+$/.test(item) && diff.startsWith("diff --git") && !diff.includes(item.replace(/^\.\//, ""));
  outcomes.set(item, isFileLeftAlone ? "merged, but only other files were changed" : "merged");
}

const listing = (some) => some.map((item) => `- ${item}: ${outcomes.get(item)}`).join("\n");
const trial = approveAfter > 0 && items.length > approveAfter ? items.slice(0, approveAfter) : [];
const rest = items.slice(trial.length);

if (trial.length > 0) {
  phase("Trial");
  await pipeline(trial, migrate);
  const look = integration ? `To see the change: git diff HEAD...${integration}` : "Nothing was merged.";
  const answer = await ask(`${listing(trial)}\n${look}\nMigrate the other ${rest.length}?`, { choices: ["yes", "no"], label: "go on" });
  if (answer !== "yes") throw new Error('The migration was not approved. To be asked again, resume with --rerun "go on". To go on unasked, set approveAfter to 0.');
}

phase("Migrate");
await pipeline(rest, migrate);

const mergedItems = items.filter((item) => outcomes.get(item).startsWith("merged"));
return [
  `# Migration: ${mergedItems.length} of ${items.length} items merged`,
  integration && `The merged work is on ${integration}. Your checkout is untouched.`,
  integration && (test ? "Each merged item passed the test by itself. Run it once more after you merge." : "No test was given, so none was run."),
  listing(items),
]
  .filter(Boolean)
  .join("\n\n");
