import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { answer, echo, holding, KEY } from "../../support/model.js";
import { createProject } from "../../support/project.js";

const FILES = {
  "flows/main.ts": `
    import { greet } from "./lib/greet.js";
    import settings from "../settings.json";
    export default async function (args: { name: string }) {
      const checked = await job("echo x >> .git/launches; cat README.md");
      return [checked.output, await agent(settings.first), await greet(args.name)];
    }`,
  "flows/lib/greet.ts": `
    import prompt from "./greeting.md";
    export const greet = (name: string) => agent(prompt.trim() + " " + name);`,
  "flows/lib/greeting.md": "Greet\n",
  "settings.json": `{ "first": "Begin" }`,
  "README.md": "read me",
};

test("a run keeps the modules that it started with, until resume --script takes the new ones", async () => {
  const model = holding(({ prompt }) => prompt === "Begin");
  const project = await createProject({ files: FILES, respond: model.respond });
  project.commit();
  const started = project.spawn(["run", "flows/main.ts", "--args", '{"name":"Ada"}', "--json"]);
  await expect.poll(() => model.held).toHaveLength(1);
  project.write({ "flows/lib/greeting.md": "Welcome\n" });
  model.open();
  expect((await started.done).json).toMatchObject({
    status: "completed",
    value: ["read me", "<Begin>", "<Greet Ada>"],
  });

  const kept = await project.resume();
  expect(kept.value.at(-1)).toBe("<Greet Ada>");
  expect(kept.stderr).toMatch(/flows\/lib\/greeting.md has changed.*--script flows\/main.ts/);

  expect(await project.resume("--script", "flows/lib/greet.ts")).toMatchObject({ code: 2 });

  const edited = await project.resume("--script", "flows/main.ts");
  expect(edited).toMatchObject({ status: "completed", value: ["read me", "<Begin>", "<Welcome Ada>"] });
  expect(project.model.requests).toHaveLength(3);
  expect(project.read(".git/launches")).toBe("x\n");

  rmSync(join(project.dir, "flows"), { recursive: true });
  expect((await project.cli("save", "last", "greeter")).code).toBe(0);
  expect(project.read(".claude/workflows/greeter/flows/lib/greeting.md")).toBe("Welcome\n");
  expect((await project.cli("check", "greeter")).code).toBe(0);
});

test("a zod schema is shown to the model, and its refinements, defaults and transforms apply", async () => {
  const project = await createProject({
    respond: (turn) =>
      turn.prompt === "plain" ? echo(turn) : answer({ line: turn.prompt.includes("/line: must be even") ? 4 : 3 }),
  });
  const source = `
    import { z } from "zod";
    const line = z.number().int().describe("The line").refine((n) => n % 2 === 0, "must be even");
    const schema = z.object({ line: line.transform((n) => n * 10), tags: z.array(z.string()).default([]) });
    return [await agent("Find it", { schema }), await agent("plain")];`;
  expect(await project.run(source)).toMatchObject({ code: 0, value: [{ line: 40, tags: [] }, "<plain>"] });
  expect(project.model.requests).toHaveLength(3);
  expect(JSON.stringify(project.model.requests[0])).toContain("The line");
  expect(await project.run(source, "--rehearse")).toMatchObject({ code: 0, agents: { total: 2 } });
});

test("a file that the run may not read cannot be imported, by the script or by one that it calls", async () => {
  const project = await createProject({
    config: `[permissions]\ndeny = ["Read(.env)"]`,
    files: { ".env": "KEY=hidden", "child.js": `import text from "./.env"; return text;` },
  });
  const refusal = /child.js imports .env, but the rule "Read\(.env\)" denies/;
  expect(await project.cli("run", "child.js")).toMatchObject({ code: 2, stderr: expect.stringMatching(refusal) });
  project.write({ "keys.json": JSON.stringify([KEY]) });
  expect((await project.run(`import "./keys.json";`)).stderr).toContain("holds one of your API keys");
  expect(project.runIds()).toEqual([]);
  const run = await project.run(`return workflow({ scriptPath: "child.js" });`);
  expect(run).toMatchObject({ status: "failed", value: null });
  expect(run.failures[0].error).toMatch(refusal);
});

test("helpers and tests beside saved scripts are not listed, and check follows imports", async () => {
  const saved = ".stepcode/workflows/saved";
  const project = await createProject({
    files: {
      [`${saved}/main.ts`]: `import type { T } from "./types";\nimport { look } from "./look.js";\nexport default look;`,
      [`${saved}/look.ts`]: `export async function look() {\n  return agent("a", { agentType: "nobody" });\n}`,
      [`${saved}/types.ts`]: "export type T = string;",
      [`${saved}/main.test.mjs`]: `import test from "node:test";`,
    },
  });
  const listed = await project.cli("workflows", "--json");
  expect(listed.json.scripts.filter(({ source }) => source === "project").map(({ name }) => name)).toEqual(["main"]);
  expect(listed.stderr).toBe("");
  const checked = await project.cli("check");
  expect(checked.stdout.match(/\S+: error/g)).toEqual([`${saved}/look.ts:2:34: error`]);
});
