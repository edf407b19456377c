// Follows docs/tutorial.md: it writes each file that the page names, and runs each command as it stands.
import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { CLI, ROOT } from "../../support/machine.js";
import { answer, call } from "../../support/model.js";
import { createProject } from "../../support/project.js";

const page = readFileSync(join(ROOT, "docs/tutorial.md"), "utf8");
const blocks = [...page.matchAll(/(?:`([^`\n]+)`:\n\n)?```(\w+)\n(.*?)```/gs)];

/** Reads its file, and takes each division by zero for a bug. */
function respond({ prompt, step, results }) {
  if (step === 0) return call("read_file", { path: /src\/\w+\.js/.exec(prompt)[0] });
  const quotes = results[0].match(/\w+ \/ 0/g) ?? [];
  return answer({ bugs: quotes.map((quote) => ({ title: `Computes ${quote}`, severity: "high", quote })) });
}

/** Takes the place of `npm install`, which needs a registry. */
function install({ dir }, ...more) {
  const own = [".bin/tsc", ...more].map((name) => [name, join(ROOT, "node_modules", name)]);
  mkdirSync(join(dir, "node_modules/.bin"), { recursive: true });
  for (const [name, target] of [["stepflow", ROOT], [".bin/stepflow", CLI], ...own])
    symlinkSync(target, join(dir, "node_modules", name));
}

function shell({ dir, env }, script) {
  const options = { cwd: dir, env: { ...env, npm_config_update_notifier: "false", NO_COLOR: "1" } };
  return promisify(execFile)("bash", ["-ec", script], options);
}

test("the tutorial leads from a new workflow to a gate that fails only on a new bug", async () => {
  const project = await createProject({
    respond,
    files: {
      "package.json": "{}",
      "package-lock.json": "{}",
      ".gitignore": "node_modules\n",
      "src/a.js": "a / 0;\n",
      "src/b.js": "b / 2;\n",
    },
  });
  install(project, "zod");
  project.git("config", "user.name", "test");
  project.git("config", "user.email", "test@example.test");

  const outputs = [];
  for (const [, file, language, text] of blocks) {
    if (language !== "sh") project.write({ [file]: text });
    else if (!text.startsWith("npm install")) outputs.push((await shell(project, text)).stdout);
  }
  expect(outputs.join("").match(/^# pass 2$/gm)).toHaveLength(2);
  expect(outputs.at(-1)).toContain("src/a.js: Computes a / 0");
  expect(project.git("ls-files", ".stepcode/workflows/runs")).toBe("");

  const { run: nightly } = parse(project.read(".github/workflows/bugs.yml")).jobs.bugs.steps.find(({ env }) => env);
  const paid = project.model.requests.length;
  await shell(project, nightly);
  expect(project.model.requests).toHaveLength(paid);
  project.write({ "src/b.js": "b / 0;\n" });
  await expect(shell(project, nightly)).rejects.toMatchObject({ code: 5 });
  expect(project.model.requests).toHaveLength(paid + 1);
});

test("a new workflow is well typed, is tested with the project's vitest, and replaces nothing unasked", async () => {
  const project = await createProject();
  install(project, "vitest", ".bin/vitest");
  const { stdout } = await project.cli("new", "first");
  const [, testCommand] = /Test it: +(.*)/.exec(stdout);
  const script = ".stepcode/workflows/saved/first.ts";
  const checked = await shell(project, `npx tsc --strict --noEmit --module nodenext ${script}; ${testCommand}`);
  expect(checked.stdout).toContain("2 passed");

  project.write({ [script]: "return 1;" });
  expect(await project.cli("new", "first")).toMatchObject({ code: 2, stderr: expect.stringContaining("--force") });
  expect(project.read(script)).toBe("return 1;");
  expect((await project.cli("new", "../up")).code).toBe(2);
});
