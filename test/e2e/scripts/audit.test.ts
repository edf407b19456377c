import { execFile } from "node:child_process";
import { cpSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { ROOT } from "../../support/machine.js";
import { matching } from "../../support/matching.js";
import { answer, call } from "../../support/model.js";
import { createProject } from "../../support/project.js";

/** With this much code, each module gets an agent of its own. */
const BULK = "// A line.\n".repeat(6000);
const files = {
  "src/cart.js": "// GAP low: an empty cart totals 0\n// GAP high: a negative price is refused\n",
  "src/pay.js":
    "// GAP high: a negative price is refused\n// GAP medium: a paid order is not charged again\n// GAP high: a card is validated\n",
  "src/tidy.js": BULK,
  "test/pay.test.js": "// COVERS a card is validated\n",
};

const claims = (prompt) =>
  [...prompt.matchAll(/^(\d+)\. (.*?) \(/gm)].map(([, number, scenario]) => ({ number: Number(number), scenario }));

/** Knows nothing of the files: every answer is worked out from what the tools return. */
function auditor({ prompt, step, last }) {
  const path = /^Audit the tests of the module (\S+)\./.exec(prompt)?.[1];
  if (path) {
    if (step === 0) return call("read_file", { path });
    const gaps = [...last.matchAll(/^(\d+)\t\/\/ GAP (\w+): (.*)$/gm)];
    return answer({
      findings: gaps.map(([, line, severity, scenario]) => ({
        scenario,
        severity,
        path,
        line: Number(line),
        quote: scenario,
        mutation: "",
        risk: "Money is lost.",
      })),
    });
  }
  if (prompt.startsWith("You are a sceptic")) {
    if (step === 0) return call("search_files", { pattern: "COVERS", path: "test" });
    return answer({
      verdicts: claims(prompt).map(({ number, scenario }) => ({
        number,
        stands: !last.includes(scenario),
        reason: "Searched.",
      })),
    });
  }
  const same = (scenario) =>
    claims(prompt)
      .filter((claim) => claim.scenario === scenario)
      .map(({ number }) => number);
  return answer({
    groups: claims(prompt)
      .slice(0, -1)
      .map(({ scenario }) => ({ numbers: [...same(scenario), 99] })),
  });
}

test("with no test command, audit reads a real directory through the tools, has sceptics judge, and prints and saves a ranked plan", async () => {
  const project = await createProject({ files, respond: auditor });
  const { code, stdout, stderr } = await project.cli("run", "audit");
  expect(code).toBe(0);
  expect(stdout).toContain(
    "Modules audited: 3 of 3. Findings: 5 reported, 0 proved, 0 refuted by code, 1 refuted by sceptics, 1 merged as duplicates.",
  );
  expect(stdout.match(/^\d\. .*/gm)).toEqual([
    "1. **a negative price is refused** (high, unproved)",
    "2. **a paid order is not charged again** (medium, unproved)",
    "3. **an empty cart totals 0** (low, unproved)",
  ]);
  expect(stdout).toMatch(/Where: src\/cart.js:2.*, src\/pay.js:1/);
  expect(`${project.read(/^Result: (.*)$/m.exec(stderr)[1])}\n`).toBe(stdout);
  expect(project.model.turns.flatMap(({ tools }) => tools)).not.toContain("write_file");

  project.model.turns.length = 0;
  project.write({ "src/added.js": "export const added = true;\n" });
  const again = await project.cli("run", "audit");
  expect(again.stdout).toBe(stdout.replace("3 of 3", "4 of 4"));
  expect(project.model.prompts()).toEqual(matching(/module src\/added.js/, /module src\/added.js/));
});

test("audit takes a folder whose name is a number, with all of its digits", async () => {
  const project = await createProject({ files: { ...files, "1.10/a.js": "" } });
  const { stdout, stderr } = await project.cli("run", "audit", "--rehearse", "--args", "1.10");
  expect(stdout).toMatch(/Testing plan for 1\.10\n\nModules audited: 1 of 1/);
  expect(stderr).not.toContain("read as the number");
});

test("the demo rehearses when no model is set up, and shows how to set one", async () => {
  const project = await createProject();
  symlinkSync(join(ROOT, "dist"), join(project.dir, "dist"));
  cpSync(join(ROOT, "scripts/demo.js"), join(project.dir, "scripts/demo.mjs"));
  const options = { cwd: project.dir, env: { ...project.env, STEP_API_KEY: "" } };
  const { stdout, stderr } = await promisify(execFile)(process.execPath, ["scripts/demo.mjs"], options);
  expect(stdout).toContain("# Testing plan");
  expect(stderr).toMatch(/that was a rehearsal.*ANTHROPIC_API_KEY/);
  expect(JSON.parse(readFileSync(project.record(project.runIds()[0], "result.json"), "utf8")).rehearsal).toBe(true);
});
