// These need no engine: they call the class that a worker calls, against real git.
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Lock } from "../../../project/system/lock.js";
import { gitWrapperEnv } from "../../../project/worktrees/stash.js";
import { Worktrees } from "../../../project/worktrees/worktrees.js";
import { cleanEnvironment, writeFiles } from "../../support/machine.js";
import { scratchFolder } from "../../support/project.js";

const RUN = "run-0123abcd";
const INTEGRATION = `stepflow/${RUN}/integration`;
const LINES = "1\n2\n3\n4\n5\n";
const rethrow = (error) => Promise.reject(error);

function repository(files, before = "") {
  const top = scratchFolder({
    ".gitconfig": '[user]\nname = test\nemail = test@example.test\n[protocol "file"]\nallow = always\n',
  });
  const home = join(top, "home");
  vi.stubEnv("HOME", top).stubEnv("STEPFLOW_HOME", home);
  onTestFinished(() => void vi.unstubAllEnvs());
  const sh = (command, cwd = repo.root, env = {}) =>
    execFileSync("bash", ["-ec", command], {
      cwd,
      env: cleanEnvironment({ HOME: top, ...env }),
      encoding: "utf8",
      stdio: "pipe",
    }).trimEnd();
  const repo = {
    top,
    home,
    sh,
    root: join(top, "my project"),
    /** As a new worker does. */
    open(more = {}) {
      const records = join(repo.root, ".git/records");
      const [cleanedFile, lock] = [join(records, "cleaned.json"), new Lock(join(records, "lock"))];
      const origin = { root: repo.root, runId: RUN, records, isShared: false, baseCommit, cleanedFile, lock };
      repo.trees = new Worktrees({ ...origin, createdBranches: () => [], ...more });
      return repo.trees;
    },
    in: (key, command) => sh(command, repo.trees.placeOf(key).path, gitWrapperEnv(repo.trees.folder)),
    async job(key, command) {
      await repo.trees.prepare(key, command);
      const output = repo.in(key, command);
      await repo.trees.save(key);
      return output;
    },
    async setUp(key, command) {
      await repo.trees.beginSetup(key, command);
      repo.in(key, command);
      await repo.trees.endSetup(key, { isDueAgain: false });
    },
    clean: () => repo.open().clean({ force: false, isComplete: true }),
  };
  writeFiles(repo.root, files);
  const baseCommit = sh(`git init -q; ${before}\ngit add -A; git commit -qm files; git rev-parse HEAD`);
  repo.open();
  return repo;
}

const filesIn = (patch) => [...patch.matchAll(/^diff --git a\/(\S+)/gm)].map(([, path]) => path);

test("a worktree's packages lead into it, and nothing done to them reaches the checkout", async () => {
  const repo = repository({
    "package.json": "{}",
    "packages/lib/index.js": "module.exports = 'checkout';",
    "packages/app/package.json": "{}",
  });
  // A worker is always given the variable.
  vi.stubEnv("STEPFLOW_HOME", join(repo.top, ".stepcode/stepflow"));
  // Packages such as Express refuse a path with a hidden folder in it.
  expect(repo.open().folder.slice(repo.top.length)).toMatch(/^\/stepflow-work\/[^.]+$/);
  writeFiles(repo.root, {
    "node_modules/plugin/index.js": "module.exports = require('lib');",
    "node_modules/.bin/launcher": `echo '${repo.root}/node_modules'`,
    "node_modules/.cache/stale": "",
  });
  repo.sh(`ln -s ../packages/lib node_modules/lib; ln -s ../lib/index.js node_modules/.bin/lib
    mkdir -p packages/app/node_modules/@scope; ln -s "$PWD/packages/lib" packages/app/node_modules/@scope/lib`);
  const output = await repo.job(
    "a",
    `echo "module.exports = 'worktree';" > packages/lib/index.js; cd packages/app
    node -p "[require('plugin'), require('@scope/lib'), require('../../node_modules/.bin/lib')].join()"
    cd ../..; sh node_modules/.bin/launcher; ls node_modules/.cache || git status --short`,
  );
  expect(output.split("\n")).toEqual([
    "worktree,worktree,worktree",
    join(repo.trees.folder, "a/node_modules"),
    " M packages/lib/index.js",
  ]);
  await repo.job("a", "echo damaged > node_modules/plugin/index.js");
  expect([repo.sh("node -p 'require(`plugin`)'"), filesIn(await repo.trees.diff("a"))]).toEqual([
    "checkout",
    ["packages/lib/index.js"],
  ]);
  expect(repo.trees.takeWarnings()).toEqual([]);

  await repo.setUp("linked", `ln -s "${repo.root}/node_modules" node_modules`);
  expect(await repo.job("linked", "readlink node_modules")).toBe(join(repo.root, "node_modules"));
  expect(await repo.trees.diff("linked")).toBe("");
  writeFiles(repo.root, { ".pnp.cjs": "" });
  await repo.open({ isShared: true }).prepare("shared");
  expect(repo.trees.takeWarnings()).toEqual([
    expect.stringMatching(/inside the project, because a fleet.*node_modules/),
    expect.stringMatching(/Plug'n'Play.*node_modules/),
  ]);
});

test("what setup made is not work, a task's edit of it is, and both come back with a lost worktree", async () => {
  const repo = repository({ apart: LINES, same: LINES, kept: LINES, gone: "", ".gitignore": "ignored*\n" });
  const setup = `for f in apart same kept; do { echo setup; tail -n +2 $f; } > t; mv t $f; done; rm gone; touch -- $'-odd\\nname' ignored`;
  await repo.setUp("a", setup);
  await repo.job(
    "a",
    "echo task >> apart; echo task > same; echo new > new; touch ignored-too; git add -f ignored-too",
  );
  const state = "git rev-parse HEAD; cat apart same kept new; ls";
  const before = repo.in("a", state);
  expect(repo.in("a", "git diff --name-only")).toBe("apart\ngone\nkept\nsame");
  expect(repo.trees.takeWarnings()).toContainEqual(expect.stringContaining("edited what setup wrote in same,"));

  repo.sh(`git worktree remove --force "${repo.trees.placeOf("a").path}"; git branch -D stepflow/${RUN}/a`);
  expect(await repo.trees.prepare("a")).toBe(setup);
  await repo.setUp("a", setup);
  expect(repo.in("a", state)).toBe(before);
  expect(await repo.trees.merge("a")).toMatchObject({ ok: true });
  expect(repo.sh(`git diff --name-only HEAD ${INTEGRATION}; git show ${INTEGRATION}:apart`)).toBe(
    `apart\nignored-too\nnew\nsame\n${LINES}task`,
  );

  await repo.setUp("b", `git merge -q ${INTEGRATION}; touch made ignored-secret`);
  await repo.job("b", "echo > .gitignore");
  expect(filesIn(await repo.trees.diff("b"))).toEqual([".gitignore", "apart", "ignored-too", "new", "same"]);
});

test("the user's commit of saved work wins over it when the worktree is made again", async () => {
  const repo = repository({ file: "old\n" });
  await repo.job("a", "echo agent > file; touch junk");
  repo.in("a", "echo user > file; rm junk; git commit -qam reviewed; git worktree remove .");
  expect(await repo.open().recreateChanged()).toContainEqual(expect.stringContaining("taken as it is"));
  expect(repo.in("a", "cat *")).toBe("user");
});

test("conflict markers are never merged, and a conflict that an edit has resolved is", async () => {
  const repo = repository({ "a b": "old\n", sample: `<<<<<<< ours\n=======\n>>>>>>> theirs\n${LINES}` });
  const { trees } = repo;
  await repo.job("first", "echo first > 'a b'; echo more >> sample; git mv sample renamed");
  expect(await trees.merge("first")).toMatchObject({ ok: true });
  const attempts = {
    merging: `git merge ${INTEGRATION} || true`,
    rebasing: `git rebase ${INTEGRATION} || true`,
    committed: `git merge ${INTEGRATION} || git commit -qam markers`,
  };
  for (const [key, command] of Object.entries(attempts)) {
    await repo.job(key, `echo second > 'a b'; git commit -qam second; ${command}`);
    await trees.diff(key);
    expect(await trees.merge(key)).toEqual({ ok: false, conflicts: ["a b"] });
  }
  await repo.job("deleting", `git rm -q 'a b'; git commit -qm gone; git merge ${INTEGRATION} || true`);
  expect(await trees.merge("deleting")).toEqual({ ok: false, conflicts: ["a b"] });
  await repo.job("merging", "echo both > 'a b'");
  expect(await trees.merge("merging")).toMatchObject({ ok: true });
  expect(repo.sh(`git show '${INTEGRATION}:a b'`)).toBe("both");
});

test("each worktree has a stash of its own, also in a script, and the user's is left alone", async () => {
  const repo = repository({ file: "old\n", "sub/stash.sh": "git -C .. stash -q -u" });
  repo.sh("echo user > file; git stash -q; git config alias.shelve stash");
  for (const key of ["a", "b"]) await repo.job(key, `echo ${key} > file; echo ${key} > new; cd sub; sh stash.sh`);
  expect(repo.in("a", "cat file; git stash pop -q; cat file new")).toBe("old\na\na");
  expect(() => repo.in("a", "git stash pop")).toThrow("No stash entries");
  expect(() => repo.in("a", "git shelve pop")).toThrow("a stash of its own");
  expect(repo.in("a", `cd "${repo.root}"; git stash list | wc -l; git show stash:file`)).toMatch(/1\nuser$/);
  expect((await repo.clean()).kept[`stepflow/${RUN}/b`]).toContain("stashed changes");
});

test("a base is resolved once in a pass, and a later pass follows the checkout or the integration branch", async () => {
  const repo = repository({ file: "old\n" }, "git commit -q --allow-empty -m first; git tag first");
  const { trees } = repo;
  repo.sh("echo staged > file; git add file; echo unstaged > file; echo new > new");
  const userState = "git status --short; git stash list; git diff --cached";
  const before = repo.sh(userState);
  await trees.create("now", { from: "working", pass: 1 });
  expect(repo.sh(userState)).toBe(before);
  repo.sh("echo later > file");
  rmSync(trees.folder, { recursive: true });
  await repo.open().create("now", { from: "working", pass: 1 });
  expect([repo.in("now", "cat file new"), await trees.diff("now")]).toEqual(["unstaged\nnew", ""]);
  await trees.create("now", { from: "working", pass: 2 });
  expect([repo.in("now", "cat file new"), await trees.diff("now")]).toEqual(["later\nnew", ""]);
  await trees.create("old", { from: "first", pass: 1 });
  expect(repo.in("old", "ls")).toBe("");
  for (const from of ["nowhere", "--all"])
    await expect(trees.create("bad", { from, pass: 1 })).rejects.toThrow(`"${from}", is no commit`);
  await expect(trees.create("old", { from: "HEAD", pass: 2 })).rejects.toThrow("another base");

  const mergeFrom = async (key, command) => repo.job(key, command).then(() => trees.merge(key));
  await mergeFrom("one", "touch one");
  await trees.create("next", { from: "integration", pass: 1 });
  await repo.job("next", "cp one own; echo next > file");
  await mergeFrom("two", "touch two");
  await trees.create("next", { from: "integration", pass: 1 });
  expect(repo.in("next", "echo *")).toBe("file one own");
  await trees.create("next", { from: "integration", pass: 2 });
  expect([repo.in("next", "echo *"), filesIn(await trees.diff("next"))]).toEqual(["file one own two", ["file", "own"]]);
  await mergeFrom("three", "echo three > file");
  await expect(trees.create("next", { from: "integration", pass: 3 })).rejects.toThrow("conflict in file");
  expect((await trees.settle(rethrow)).map(({ name }) => name.split("/")[2]).join()).toBe(
    "integration,next,one,three,two",
  );
});

test("work in a submodule fails the merge until it is pushed, and is neither cleaned nor lost in silence", async () => {
  const repo = repository(
    {},
    "git init -q ../lib; git -C ../lib commit -q --allow-empty -m lib; git submodule -q add ../lib lib",
  );
  await repo.job("unopened", "touch lib/new");
  await repo.setUp("opened", "git submodule -q update --init; touch lib/built");
  expect(await repo.trees.diff("opened")).toBe("");
  await repo.job("opened", "cd lib; rm built; touch new; git add new; git commit -qm new");
  renameSync(repo.root, `${repo.root} 2`);
  repo.root += " 2";
  for (const key of ["unopened", "opened"]) await expect(repo.open().merge(key)).rejects.toThrow(/submodule.* lib,/);
  expect((await repo.clean()).removed).toEqual([]);
  repo.in("opened", "git -C lib push -q origin HEAD:refs/heads/new");
  expect(await repo.trees.merge("opened")).toMatchObject({ ok: true });
  rmSync(repo.trees.placeOf("unopened").path, { recursive: true });
  await expect(repo.trees.merge("unopened")).rejects.toThrow("was lost");
});

test("worktrees follow a rename and another home, a copy gets its own, and newer records win over an old folder", async () => {
  const repo = repository({ file: "old\n" });
  await repo.job("a", "echo first > file");
  const { folder } = repo.trees;
  const original = join(repo.top, "renamed");
  renameSync(repo.root, original);
  repo.root = original;
  vi.stubEnv("STEPFLOW_HOME", join(repo.top, "other home"));
  expect(repo.open().folder).toBe(folder);
  expect(await repo.job("a", "git diff --name-only")).toBe("file");

  vi.stubEnv("STEPFLOW_HOME", repo.home);
  const everything = () => repo.sh(`find . "${folder}" -type f -exec cksum {} +`, original);
  const before = everything();
  repo.sh("cp -a . ../copy");
  repo.root = join(repo.top, "copy");
  repo.open();
  await repo.job("a", "echo second >> file");
  await repo.trees.merge("a");
  expect([repo.sh(`git show ${INTEGRATION}:file`), everything()]).toEqual(["first\nsecond", before]);

  repo.sh(`cp -a .git/records/worktrees/{a,integration} ../renamed/.git/records/worktrees`);
  repo.root = original;
  repo.open();
  expect(await repo.job("a", `cat file; git show ${INTEGRATION}:file`)).toBe("first\nsecond\nfirst\nsecond");
});

test("clean keeps a task's ignored files, and otherwise leaves nothing in the home or the repository", async () => {
  const repo = repository({ ".gitignore": "built/\nnode_modules\n", "node_modules/dep/index.js": "" });
  const commands = {
    plain: "mkdir node_modules/.cache; touch node_modules/.cache/x",
    report: "touch built/report",
    patched: "touch node_modules/dep/patch.js",
  };
  for (const [key, command] of Object.entries(commands)) {
    await repo.setUp(key, "mkdir built; touch built/app");
    await repo.job(key, command);
  }
  const { removed, kept } = await repo.clean();
  expect([removed, Object.values(kept)]).toEqual([
    [`stepflow/${RUN}/plain`],
    [expect.stringContaining("node_modules/dep/patch.js"), expect.stringContaining("built/report")],
  ]);
  repo.in("report", "rm built/report ../patched/node_modules/dep/patch.js");
  await repo.clean();
  expect([readdirSync(repo.home), repo.sh("git for-each-ref | grep stepflow || true")]).toEqual([[], ""]);
  expect([
    existsSync(join(repo.root, ".git/worktrees")),
    readFileSync(join(repo.root, "node_modules/dep/index.js"), "utf8"),
  ]).toEqual([false, ""]);
});
