import { expect, test } from "vitest";
import { failingOn } from "../../support/model.js";
import { createProject } from "../../support/project.js";

const SCRIPT = `export const meta = { name: "survey", phases: [{ title: "Look" }, { title: "*Ask* | [x](y)" }] };
phase("Look");
await parallel([agent("one"), agent("bad 1"), agent("bad 2")]);
phase("*Ask* | [x](y)");
return ask("Go on?");`;

test("without a terminal: JSON lines, Temporal's view of the run, and a closing summary", async () => {
  const project = await createProject({ files: { "script.js": SCRIPT }, respond: failingOn("bad") });
  const runId = (await project.cli("run", "script.js", "--detach")).stdout.trim();
  const [question] = await project.inbox();
  const attached = project.spawn(["attach", runId, "--events"]);

  const query = async (name) => (await project.temporal("query", runId, "--name", name)).queryResult[0];
  // Temporal's CLI prints an empty list as null.
  expect({
    ...(await query("status")),
    branches: [],
    changes: [],
    stale: [],
    findings: [],
    refusals: [],
    warnings: [],
  }).toEqual((await project.cli("show", runId, "--json")).json);
  const { currentDetails } = await query("__temporal_workflow_metadata");
  expect(currentDetails).toContain("**3 of 4 tasks ended.** 110 tokens, price unknown.");
  expect(currentDetails).toContain(`Go on&#63;: \`stepflow answer ${question.id} <text>\``);
  expect(currentDetails).toMatch(/Look\*\*: 3 of 3 ended, 2 failed. 110 tokens.*\n- \*\*&#42;Ask&#42; &#124; &#91;x/);

  await expect.poll(() => attached.output.stdout).toContain('"type":"inbox"');
  await project.cli("answer", question.id, "yes");
  const { code, stdout, stderr } = await attached.done;
  const lines = stdout.trimEnd().split("\n").map(JSON.parse);
  expect(lines.slice(0, -1)).toEqual(project.events().map((event) => ({ runId, ...event })));
  expect(lines.at(-1)).toMatchObject({ type: "report", runId, status: "partial", value: "yes" });
  expect(code).toBe(3);
  expect(stderr).toMatch(
    /partial\. 3 agents.*\n2 failures:\n {2}- 2 times: .*no can do.*\n +bad \d .*\n +bad \d .*\n +PHASE +AGENTS +COST\n +Look +3 +110 tokens.*\n.*\nResult: \S+result\.md\nTo retry what failed: stepflow resume survey-\w+\n$/,
  );
});
