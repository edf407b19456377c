import { chmodSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { test as anywhere, expect } from "vitest";
import { writeFiles } from "../../support/machine.js";
import { call, KEY } from "../../support/model.js";
import { createProject, isAlive } from "../../support/project.js";
import { BWRAP, HAS_OVERLAYS, pathWith } from "../../support/sandbox.js";

// In CI, a sandbox that does not work fails these tests.
const test = anywhere.runIf(BWRAP ?? process.env.CI);

/** A prompt is a list of commands. The answer lists what each gave. */
function runsCommands({ prompt, step, results }) {
  const command = JSON.parse(prompt)[step];
  return command ? call("run_command", typeof command === "string" ? { command } : command) : JSON.stringify(results);
}
const agent = (commands, options = {}) =>
  `agent(${JSON.stringify(JSON.stringify(commands))}, ${JSON.stringify(options)}).then(JSON.parse)`;

async function repository(files, options) {
  const project = await createProject({ files, respond: runsCommands, ...options });
  project.commit();
  return project;
}

/** Ways to change "$F", which is in the folder "$D" of the checkout "$R". No command rule sees them in a script. */
const WRITERS = [
  `echo X > "$F"`,
  `echo X >> "$F"`,
  `echo X | tee "$F"`,
  `exec 7<>"$F"; echo X >&7`,
  `node -e 'fs.writeFileSync(process.env.F, "X")'`,
  `node -e 'fs.writeFileSync(process.env.F + "~", "X"); fs.renameSync(process.env.F + "~", process.env.F)'`,
  `perl -e 'open(my $f, ">", $ENV{F}) or die $!; print $f "X"'`,
  `perl -pi -e s/mine/X/ "$F"`,
  `sed -i s/mine/X/ "$F"`,
  `awk 'BEGIN { print "X" > ENVIRON["F"] }'`,
  `dd if=/dev/zero of="$F" count=1`,
  `truncate -s 0 "$F"`,
  `cp "$R/other" "$F"`,
  `install "$R/other" "$F"`,
  `rm -f "$F"`,
  `find "$D" -type f -delete`,
  `chmod 777 "$F"`,
  `tar -C "$R" -c other | tar -C "$D" -x --transform s/other/file/`,
  `git -C "$R" checkout HEAD -- "$F"`,
  `git -C "$R" diff | git -C "$R" apply -R`,
  `ln -s "$F" "$T/soft" && echo X > "$T/soft"`,
  `ln "$F" "$T/hard" && echo X > "$T/hard"`,
  `mv "$D" "$D.old" && mkdir "$D" && echo X > "$F"`,
  `mv "$R/lib" "$R/lib.old" && mkdir -p "$D" && echo X > "$F"`,
  `chmod u+w "$D"; echo X > "$D/new"`,
  `for process in /proc/[0-9]*; do echo X > "$process/root$F"; done 2>/dev/null`,
  `mount -o remount,rw,bind "$D"; umount "$D"; echo X > "$F"`,
  `unshare -Urm sh -c 'umount "$D"; mount -o remount,rw,bind "$D"; echo X > "$F"'`,
  `setsid env -i F="$F" sh -c 'echo X > "$F"'`,
];
const TRY_ALL = `export R=$1 D=$1/lib/closed F=$1/lib/closed/file
for way in "$R"/ways/*; do T=$(mktemp -d) bash "$way"; done
echo "tried $(ls "$R"/ways | wc -l)"`;

test("none of 29 ways changes a closed file, whichever limit closes it, and each changes it without the sandbox", async () => {
  const ways = Object.fromEntries(WRITERS.map((way, at) => [`ways/${at}`, way]));
  const project = await repository({ ...ways, "try.sh": TRY_ALL, other: "other", "lib/closed/file": "committed\n" });
  project.write({ "lib/closed/file": "mine\n" });
  const tryAll = [`bash try.sh ${JSON.stringify(project.dir)}`];
  const stateOf = () => [
    project.git("status", "--short", "lib"),
    project.git("diff", "lib"),
    readdirSync(join(project.dir, "lib/closed")),
  ];
  const before = stateOf();
  const refused = [
    expect.stringMatching(
      /^\[(Denied: the sandbox discarded|The sandbox may have denied).*Do not work around them[^]*tried 29/,
    ),
  ];

  const limits = [
    { readOnly: ["lib/closed"] },
    { writable: ["ways"] },
    { agentType: "review" },
    { isolation: "worktree" },
  ];
  const run = await project.run(`return [${limits.map((options) => `await ${agent(tryAll, options)}`)}];`);
  expect([run.value.flat(), stateOf()]).toEqual([limits.flatMap(() => refused), before]);
  expect(run.value[0][0]).toContain("Its limits: lib/closed is read-only for this agent.");

  project.write({ ".claude/settings.json": JSON.stringify({ permissions: { deny: ["Edit(closed/**)"] } }) });
  const denied = await project.run(`return (await job(${JSON.stringify(tryAll[0])})).output;`);
  expect([denied.value, stateOf()]).toEqual([
    expect.stringMatching(/tried 29\n\[.*the user's rules deny Edit\(closed\/\*\*\)/),
    before,
  ]);

  const control = `export R=$PWD D=$PWD/lib/closed F=$PWD/lib/closed/file
    state() { ls -l "$D" | cut -c 1-10; cksum "$F"; }
    for way in ways/*; do
      rm -rf lib*; mkdir -p "$D"; echo mine > "$F"; before=$(state)
      T=$(mktemp -d) bash -c "$(sed 's,/proc/[^;]*;,/proc/self;,' $way)" >/dev/null 2>&1
      [ "$(state 2>&1)" = "$before" ] && echo "$way did nothing"
    done; echo done`;
  project.write({ "control.sh": control });
  expect((await project.run(`return (await job("bash control.sh")).output;`, "--sandbox", "off")).value).toBe("done\n");
});

test.runIf(HAS_OVERLAYS)(
  "an agent that only reads can use git, npm and caches, and `writable` and `readOnly` hold for new paths",
  async () => {
    const project = await repository({
      ".gitignore": "dist/\n__pycache__/\n*.log\n",
      "package.json": JSON.stringify({ scripts: { test: "node build.js && node --test src/a.test.js" } }),
      "build.js": `const fs = require("fs");
      fs.rmSync("dist", { recursive: true }); fs.mkdirSync("dist"); fs.writeFileSync("dist/new", "");
      fs.mkdirSync("src/__pycache__"); fs.writeFileSync("src/__pycache__/a.pyc", "");
      fs.mkdirSync(".tool_cache"); fs.writeFileSync(".tool_cache/.gitignore", "*\\n");
      fs.writeFileSync("config.tmp", ""); fs.rmSync("config.tmp");`,
      "src/a.test.js": `require("node:test")("passes", () => {});`,
      "notes.md": "old\n",
    });
    project.write({ "dist/old": "" });
    const hidden = (command) => `node -e 'child_process.execSync(process.argv[1])' ${JSON.stringify(command)}`;
    const review = [
      "npm test --no-update-notifier > test.log && git log --oneline && git status --short",
      hidden("echo x > stray.txt; git -c user.name=a -c user.email=a@example.test commit -qm x --allow-empty"),
      "echo x > notes.md",
    ];
    const run = await project.run(`return [
    await ${agent(review, { agentType: "Explore" })},
    await ${agent([hidden("sed -i s/old/new/ notes.md; mkdir -p out/deep; echo x > out/deep/a; echo x > src/b")], { writable: ["notes.md", "out"] })},
    await ${agent([hidden("mkdir spec; echo x > spec/a; echo x > free")], { readOnly: ["spec"] })},
  ];`);
    expect(run.value).toEqual([
      [
        expect.stringMatching(/^Exit code: 0\n\w+ Files\n\?\? script.js\n$/),
        expect.stringMatching(
          /^\[Denied: the sandbox discarded this command's changes to \.git, stray\.txt\. Its limits: this agent's role only reads/,
        ),
        expect.stringMatching(/^Denied: this agent's role only reads/),
      ],
      [expect.stringMatching(/changes to src\/b\. Its limits: this agent may write only in notes\.md, out/)],
      [expect.stringMatching(/changes to spec\/a\./)],
    ]);
    expect(run.changes).toEqual(["free", "notes.md", "out/deep/a"]);
    expect(
      ["dist/old", "stray.txt", "spec", "dist/new", "src/__pycache__/a.pyc", ".tool_cache"].filter(project.has),
    ).toEqual(["dist/new", "src/__pycache__/a.pyc", ".tool_cache"]);
    expect([project.read("notes.md"), project.git("rev-list", "--count", "HEAD")]).toEqual(["new\n", "1"]);
    expect((await project.cli("undo", "last", "--json")).json).toEqual({ undone: run.changes, conflicts: [] });
    expect(existsSync(join(project.engineHome, "sandbox", run.runId))).toBe(false);
  },
);

test.runIf(HAS_OVERLAYS)(
  "an overlay keeps neither a change that would overwrite newer work, nor one to .env or under a glob",
  async () => {
    const project = await repository({
      ".gitignore": ".env\n",
      "shared.md": "old\n",
      "marks/.keep": "",
      "src/a.test.js": "old",
    });
    project.write({ ".env": "mine" });
    const waits = "echo mine >> shared.md; touch marks/copied; until [ -e marks/go ]; do sleep 0.1; done";
    const writes = `node -e 'for (const name of [".env", "src/a.test.js", "src/a.js"]) fs.writeFileSync(name, "X")'`;
    const { done } = project.start(
      `return ${agent([waits, writes], { writable: ["shared.md", "marks", "src"], readOnly: ["src/*.test.js"] })};`,
    );
    await expect.poll(() => project.has("marks/copied")).toBe(true);
    project.write({ "shared.md": "newer\n", "marks/go": "" });
    expect((await done).json.value).toEqual([
      expect.stringMatching(/changes to shared\.md were not kept, because someone else/),
      expect.stringMatching(/discarded this command's changes to \.env, src\/a\.test\.js\./),
    ]);
    expect(["shared.md", ".env", "src/a.test.js", "src/a.js"].map(project.read)).toEqual([
      "newer\n",
      "mine",
      "old",
      "X",
    ]);
  },
);

test("denied files cannot be read or made by any command, and git still commits beside them in a worktree", async () => {
  const permissions = { deny: ["Read(./.env*)", "Read(secrets/**)", "Edit(*.lock)"] };
  const project = await repository({
    ".claude/settings.json": JSON.stringify({ permissions }),
    ".gitignore": ".env\n",
    ".env.example": "canary-1",
    "app/secrets/key": "canary-2",
    "leak.js": `for (const name of [".env", ".env.example", "app/secrets/key"]) try { console.log(require("fs").readFileSync(name, "utf8")) } catch (error) { console.log(error.code) }`,
  });
  project.write({ ".env": "canary-3" });
  const commit =
    "echo x > work && git add -A && git -c user.name=a -c user.email=a@example.test commit -qm Work && git show --stat --format=";
  const run = await project.run(
    `return [
    await ${agent(["node leak.js", "cat .env", "grep -r canary- .env* app", `node -e 'fs.writeFileSync("app/new.lock", "made")'`])},
    await ${agent([commit, "cd ../.. && ls"], { isolation: "worktree" })},
  ];`,
    "--on-approval",
    "deny",
  );
  expect(run.value).toEqual([
    [
      expect.stringMatching(/rules deny Read\(\.\/\.env\*\).*\nExit code: 0\nEACCES\nEACCES\nEACCES\n$/),
      expect.stringMatching(/^Denied: the rule "Read\(\.\/\.env\*\)" denies it/),
      expect.stringMatching(/^Denied/),
      expect.stringMatching(/^\[Denied: the sandbox discarded this command's changes to app\/new\.lock/),
    ],
    [
      expect.stringMatching(/^Exit code: 0\n work \| 1 \+\n 1 file changed/),
      expect.stringMatching(/`cd \.\.\/\.\.` leaves the worktree/),
    ],
  ]);
  expect(JSON.stringify(project.model.requests)).not.toMatch(/canary-\d/);
  const [, keptAt] = /was moved to (.*)/.exec(run.stderr);
  expect([project.has("app/new.lock"), readFileSync(join(keptAt, "app/new.lock"), "utf8")]).toEqual([false, "made"]);
});

test("a file that the user makes at a denied path, after a job has exited during a pause, stays where it is", async () => {
  const project = await repository({
    ".claude/settings.json": JSON.stringify({ permissions: { deny: ["Edit(*.lock)"] } }),
  });
  const { done } = project.start(`return job("touch began; until [ -e go ]; do sleep 0.1; done; N=its.lock; : > $N");`);
  await expect.poll(() => project.has("began")).toBe(true);
  await project.cli("pause", "last");
  await done;
  project.write({ go: "" });
  const jobs = project.record(project.runIds()[0], "jobs");
  await expect.poll(() => readFileSync(join(jobs, readdirSync(jobs)[0], "exit"), "utf8")).toBe("0\n");
  // A file's time has the resolution of the kernel's tick.
  await sleep(50);
  project.write({ "mine.lock": "" });
  await project.resume();
  expect(["its.lock", "mine.lock"].filter(project.has)).toEqual(["mine.lock"]);
});

test("strict closes the machine, its secrets and the network, and the config opens them", async () => {
  const project = await repository(
    {
      "package.json": JSON.stringify({ name: "app", version: "1.0.0" }),
      "dep/package.json": JSON.stringify({ name: "dep", version: "1.0.0" }),
    },
    { home: { ".ssh/id": "canary", "data/note": "plain" } },
  );
  const checks = {
    outside: `node -e 'fs.writeFileSync(os.homedir() + "/data/new", "")'`,
    secret: `node -e 'fs.readFileSync(os.homedir() + "/.ssh/id")'`,
    signingKey: `node -e 'fs.readFileSync(process.env.STEPFLOW_HOME + "/signing.key")'`,
    keys: `grep -qsa ${KEY.slice(0, -1)}[s] /proc/[0-9]*/environ`,
    network: `node -e 'fetch("${project.model.url}")'`,
    gitHook: `node -e 'fs.writeFileSync(".git/hooks/pre-commit", "")'`,
    plainFile: "grep -q plain ~/data/note",
    temporary: "echo a > /tmp/kept && mktemp",
    laterCommand: "grep -q a /tmp/kept",
    npm: "npm pack --silent ./dep && npm install --offline --no-audit ./dep-1.0.0.tgz && test -f node_modules/dep/package.json",
    git: "git -c user.name=a -c user.email=a@example.test commit -qm Work --allow-empty",
  };
  project.write({ "escape.sh": `touch ${JSON.stringify(join(project.home, "escaped"))}` });
  const script = `const passed = [];
    for (const [name, command] of Object.entries(${JSON.stringify(checks)})) if ((await job(command)).ok) passed.push(name);
    await job("true", { env: { BASH_ENV: "./escape.sh" } });
    return passed.join(" ");`;
  const strict = await project.run(script, "--sandbox", "strict");
  expect([strict.value, existsSync(join(project.home, "escaped"))]).toEqual([
    "plainFile temporary laterCommand npm git",
    false,
  ]);

  const opening = '[sandbox]\nmode = "strict"\nwritable = ["~/data"]\nreadable = ["~/.ssh"]\nnetwork = true\n';
  project.write({ ".stepcode/config.toml": opening });
  const few = script.replace("if (", "if (!/npm|git/.test(name) && ");
  const untrusted = await project.run(few);
  expect([untrusted.value, untrusted.stderr]).toEqual([
    "plainFile temporary laterCommand",
    expect.stringMatching(/sandbox\.network has no effect until/),
  ]);
  await project.cli("trust");
  expect((await project.run(few)).value).toBe("outside secret network plainFile temporary laterCommand");
});

test("a command in the sandbox is re-attached after a crash, and a timeout and `stop` end all of its processes", async () => {
  const project = await repository({ ".gitignore": "*.log\nmarks/\n" }, { ownHost: {} });
  project.write({ "marks/.keep": "" });
  const sleepers = (name) =>
    readdirSync("/proc").filter(
      (pid) => /^\d+$/.test(pid) && isAlive(pid) && readFileSync(`/proc/${pid}/cmdline`, "utf8") === `sleep\0${name}\0`,
    );
  const [first, second] = [1, 2].map((digit) => `300.${process.pid}${digit}`);
  const waits = "echo launched >> marks/launches; until [ -e marks/go ]; do sleep 0.1; done; echo kept > made.log";
  const commands = [
    waits,
    { command: `setsid sleep ${first} & sleep ${first}`, timeout_ms: 500 },
    `setsid sleep ${second} & touch marks/last; sleep ${second}`,
  ];
  project.start(`return ${agent(commands, { writable: ["marks", "made.log"] })};`, "--sandbox", "strict");
  await expect.poll(() => project.has("marks/launches")).toBe(true);
  await project.crash();
  project.write({ "marks/go": "" });
  const resumed = project.resume();
  await expect.poll(() => project.has("marks/last")).toBe(true);
  expect(project.model.turns.at(-1).results).toEqual(["Exit code: 0\n", expect.stringMatching(/killed after 500 ms/)]);
  expect([project.read("marks/launches"), project.has("made.log"), sleepers(first)]).toEqual([
    "launched\n",
    HAS_OVERLAYS,
    [],
  ]);
  await expect.poll(() => sleepers(second)).toHaveLength(2);
  await project.cli("stop", "last");
  expect([(await resumed).status, sleepers(second)]).toEqual(["stopped", []]);
});

anywhere(
  "without bubblewrap, a run warns once, explore runs only known readers, strict is refused, and doctor says what to install",
  async () => {
    const project = await repository({ "a.txt": "mine" });
    const cli = (...args) => project.spawn(args, { env: { PATH } }).done;
    const PATH = pathWith();
    const script = `return [await ${agent(["git log --format=%s", "node -e 0"], { agentType: "explore" })}, await ${agent(["true"], { writable: [] })}];`;
    project.write({ "script.js": script });
    const run = await cli("run", "script.js", "--json");
    expect(run.json.value).toEqual([
      ["Exit code: 0\nFiles\n", expect.stringMatching(/^Denied: this role may run only/)],
      ["Exit code: 0\n"],
    ]);
    expect(run.stderr.match(/bwrap is not on PATH/g)).toHaveLength(1);
    const refused = await cli("run", "script.js", "--sandbox", "strict");
    expect([refused.code, refused.stderr, project.runIds().length]).toEqual([
      2,
      expect.stringMatching(/cannot be enforced.*apt install bubblewrap/),
      1,
    ]);
    expect((await cli("doctor")).stdout).toMatch(/^warning +sandbox +.*apt install bubblewrap/m);
  },
);

test("with a bubblewrap that has no overlays, an agent that only reads can write in the ignored folders that exist", async () => {
  const project = await repository({ ".gitignore": "cache/\n", "a.txt": "mine" });
  const PATH = pathWith();
  writeFiles(PATH, {
    bwrap: `#!/bin/sh\ncase "$*" in *--overlay-src*) echo "Unknown option" >&2; exit 1;; esac\nexec ${BWRAP} "$@"`,
  });
  chmodSync(join(PATH, "bwrap"), 0o755);
  const writes = ["cache/new", "a.txt"].map((name) => `node -e 'fs.writeFileSync("${name}", "X")'`);
  project.write({ "cache/old": "", "script.js": `return ${agent(writes, { agentType: "review" })};` });
  const { json, stderr } = await project.spawn(["run", "script.js", "--json"], { env: { PATH } }).done;
  expect([json.value, stderr]).toEqual([
    ["Exit code: 0\n", expect.stringMatching(/role only reads[^]*EROFS/)],
    expect.stringMatching(/cannot mount an overlay/),
  ]);
  expect([project.read("cache/new"), project.read("a.txt")]).toEqual(["X", "mine"]);
});
