import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { matching } from "../../support/matching.js";
import { answer, call, calls } from "../../support/model.js";
import { createProject } from "../../support/project.js";

describe("migrate", () => {
  const items = ["a.txt", "b.txt", "c.txt", "d.txt", "e.txt"];
  /** The agents of a.txt and d.txt both rewrite shared.txt. That of c.txt gets it wrong until it is shown the test. */
  function migrator({ prompt, step }) {
    const path = /Do this for (\S+) alone/.exec(prompt)[1];
    const content = path === "c.txt" && !prompt.includes("fails") ? "wrong\n" : "new\n";
    const shared = /^[ad]/.test(path) ? [["write_file", { path: "shared.txt", content: path }]] : [];
    return step === 0 ? calls(["write_file", { path, content }], ...shared) : "done";
  }
  async function start() {
    const files = Object.fromEntries([...items, "shared.txt"].map((name) => [name, "old\n"]));
    const project = await createProject({ files, respond: migrator });
    project.commit();
    project.write({ "b.txt": "my own edit\n" });
    const args = JSON.stringify({ task: "Renew it", items, test: 'grep -q new "$ITEM"', approveAfter: 2 });
    return { project, ...project.spawn(["run", "migrate", "--json", "--args", args]) };
  }

  test("merges the others, reports the conflict, and leaves the user's checkout untouched", async () => {
    const { project, done } = await start();
    const checkout = () => [
      project.git("rev-parse", "HEAD"),
      project.git("branch", "--show-current"),
      project.git("status", "--short"),
      project.git("diff"),
    ];
    const before = checkout();
    const [question] = await project.inbox();
    expect(question.text).toMatch(/- a.txt: merged\n- b.txt: merged\n.*the other 3\?/s);
    expect(project.model.turns).toHaveLength(4);
    await project.cli("answer", question.id, "yes");

    const { json } = await done;
    expect(json).toMatchObject({
      status: "partial",
      failures: [{ error: expect.stringContaining("d.txt: it conflicts in shared.txt") }],
    });
    expect(json.value).toMatch(/4 of 5 items merged.*- c.txt: merged\n- d.txt: it conflicts in shared.txt/s);
    const merged = (name) => project.git("show", `stepflow/${json.runId}/integration:${name}`);
    expect([...items, "shared.txt"].map(merged)).toEqual(["new", "new", "new", "old", "new", "a.txt"]);
    const [unmerged] = json.branches.filter(({ state }) => state === "unmerged");
    expect(project.git("show", `${unmerged.name}:d.txt`)).toBe("new");
    expect(checkout()).toEqual(before);
  });

  test("goes no further when it is not approved, and can ask again", async () => {
    const { project, done } = await start();
    await project.cli("answer", (await project.inbox())[0].id, "no");
    expect((await done).json).toMatchObject({ status: "failed", agents: { total: 2 } });
    await project.resume("--rerun", "go on", "--detach");
    await project.inbox();
    expect(project.model.turns).toHaveLength(4);
  });
});

test("with no test command, review reads the real diff, and keeps only the findings that stand", async () => {
  function reviewer({ prompt, step, last }) {
    if (prompt.startsWith("A reviewer claims")) {
      const claims = [...prompt.matchAll(/^(\d)\. At \S+ (\w+)/gm)];
      return answer({
        verdicts: claims.map(([, number, problem]) => ({
          number: Number(number),
          stands: problem !== "imagined",
          reason: "Traced.",
        })),
      });
    }
    const log = /the diff in (\S+),/.exec(prompt)?.[1];
    if (log && step === 0) return call("search_files", { pattern: "BUG", path: log });
    const path = /(?:of|the new file) (\S+\.js)\./.exec(prompt)[1];
    const found = [...last.matchAll(/(?:\+BUG |the new file src\/)(\w+)/g)];
    return answer({
      findings: found.map(([, problem]) => ({
        path,
        line: 1,
        quote: problem,
        problem,
        scenario: "Always",
        severity: "high",
      })),
    });
  }
  const project = await createProject({ files: { "a.js": "BUG old\n", "long.js": "" }, respond: reviewer });
  project.commit();
  expect((await project.cli("run", "review")).stdout).toContain("nothing to review");
  project.write({
    "a.js": "BUG old\nBUG real\nBUG imagined\n",
    "long.js": `BUG early\n${"A line that is sound.\n".repeat(1000)}`,
    "src/fresh.js": "fresh",
  });
  const { code, stdout } = await project.cli("run", "review");
  expect([code, stdout.match(/(?<=\*\*)[\w.]+(?=\*\*)/g)]).toEqual([0, ["real", "early", "fresh"]]);
  expect(stdout).toContain(
    "Angles reviewed: 4 of 4. Findings: 4 reported, 0 proved, 0 refuted by code, 1 refuted by a sceptic",
  );
  expect(stdout).toMatch(/Every defect is unproved.*\(high, unproved\)/s);

  project.commit();
  project.write({ "b.js": "sound\n" });
  project.model.turns.length = 0;
  const again = await project.cli("run", "review", "--args", "HEAD~");
  expect(again.stdout.match(/(?<=\*\*)\w+(?=\*\*)/g)).toEqual(["real", "early"]);
  expect(project.model.prompts().filter((prompt) => !/ (b|src\/fresh)\.js/.test(prompt))).toEqual([]);
  expect(await project.cli("run", "review", "--args", "$(touch made)")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("There is no diff against"),
  });
  expect(project.has("made")).toBe(false);
});

test("review says what it could not see: other folders, binary files, and a range that is not checked out", async () => {
  const files = { "top.js": "", "pkg/a.js": "one\n", "pkg/old.png": "\0a" };
  const project = await createProject({ files, respond: () => answer({ findings: [] }) });
  project.commit();
  project.write({ "top.js": "changed\n", "pkg/a.js": "two\n", "pkg/old.png": "\0b", "pkg/bell\x07\x01.js": "new\n" });
  project.commit();
  project.write({ "pkg/a.js": "three\n", "pkg/new.png": "\0c" });
  const review = async (base, ...flags) => {
    project.model.turns.length = 0;
    const args = ["run", "review", "--args", JSON.stringify({ base, angles: ["any"] }), "--json", ...flags];
    return (await project.spawn(args, { cwd: join(project.dir, "pkg") }).done).json;
  };
  const { value } = await review("HEAD~");
  expect(value).toMatch(/change in pkg against.*Files: 4\..*old.png: a binary file.*new.png: a binary file/s);
  expect(project.model.prompts().sort()).toEqual(matching(/diff of a\.js\. Read.*diff of bell..\.js\. .*\+new/s));
  expect((await review("HEAD~..HEAD")).value).toContain("The working tree has another version of a.js.");
  expect(project.model.prompts()).toEqual(matching(/trust the diff.*\+two/s));
  expect((await review("HEAD", "--rehearse")).agents.total).toBeGreaterThan(0);
});
