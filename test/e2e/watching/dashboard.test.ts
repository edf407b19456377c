import { readdirSync, readFileSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { request } from "undici";
import { expect, onTestFinished, test } from "vitest";
import { Lock } from "../../../project/system/lock.js";
import { BROWSER, button, MARKUP, openPage, shown } from "../../support/browser.js";
import { CLI, listen } from "../../support/machine.js";
import { call, echo, gate, holding } from "../../support/model.js";
import { createProject, isAlive, kill, scratchFolder } from "../../support/project.js";

const urlOf = async (project, ...args) => (await project.cli("dashboard", "--json", ...args)).json.url;

async function openDashboard(project, ...args) {
  const [url, page] = await Promise.all([urlOf(project, ...args), openPage()]);
  const origins = new Set();
  page.on("request", (one) => origins.add(new URL(one.url()).origin));
  onTestFinished(() => expect([...origins]).toEqual([new URL(url).origin]));
  await page.goto(url);
  const confirm = async (verb) => {
    await button(page, verb).click();
    await button(page.getByRole("dialog"), verb).click();
  };
  return { page, url, confirm, status: page.locator("h1 .badge"), connection: page.getByLabel("Connection") };
}

function dashboardPid({ engineHome }) {
  const name = readdirSync(join(engineHome, "host")).find((one) => one.endsWith("dashboard-lock"));
  return new Lock(join(engineHome, "host", name)).holder()?.pid;
}

test.runIf(BROWSER)("the dashboard starts a workflow, and settles what waits in any project", async () => {
  const project = await createProject({
    ownHost: {},
    files: {
      ".claude/workflows/ship.js": `const [a, b] = await parallel(["yes", "no"].map((name) => () => agent(name)));
        return [args, a, b, await ask("Which?", { choices: ["red", "--blue"], default: "red", timeoutMs: 3_600_000 })];`,
    },
    config: '[permissions]\nask = ["touch *"]\n',
    respond: ({ prompt, step, last }) => (step === 0 ? call("run_command", { command: `touch ${prompt}` }) : last),
  });
  const other = scratchFolder({ "ask.js": "return ask(args);" });
  const elsewhere = project.spawn(["run", "ask.js", "--json", "--args", MARKUP], { cwd: other });
  const { page, status } = await openDashboard(project);
  const card = (text) => page.locator("article", { hasText: text });
  await shown(card("The script asks").locator(".question")).toBe(MARKUP);
  await expect.poll(() => page.title()).toBe("(1) stepflow");

  await button(page, "Start a workflow").click();
  const dialog = page.getByRole("dialog");
  await dialog.getByLabel("Project").selectOption(`my project (${project.dir})`);
  await dialog.getByLabel("Workflow").selectOption("fix");
  await shown(dialog.locator("dl")).toMatch(/command string, required.*maxRounds integer, default 10/s);
  await button(dialog, "Start").click();
  await shown(dialog.getByRole("alert")).toContain("args.command is missing");
  await dialog.getByLabel("Workflow").selectOption("ship");
  await dialog.getByLabel("Args").fill("--help $(id)");
  await dialog.getByLabel("Budget").fill("lots");
  await button(dialog, "Start").click();
  await shown(dialog.getByRole("alert")).toContain("--budget must be tokens");
  await dialog.getByLabel("Budget").fill("");
  await button(dialog, "Start").click();
  await shown(status).toBe("waiting");
  const runPage = page.url();

  await page.getByRole("link", { name: "stepflow", exact: true }).click();
  await shown(page.locator("h2")).toBe("Needs you\nRuns and sessions");
  await page.getByLabel("Your answer").fill("-n thanks");
  await button(page, "Answer").click();
  expect((await elsewhere.done).json.value).toBe("-n thanks");
  await button(card("touch yes"), "Approve").click();
  await card("touch no").getByRole("textbox").fill("not today");
  await button(card("touch no"), "Deny").click();
  await shown(card("Which?")).toMatch(/With no answer by [\d-]+ [\d:]+, the script gets the default, "red"\./);
  await button(card("Which?"), "--blue").click();
  await shown(page.locator(".runs .state")).toBe("completed\ncompleted");
  await page.goto(runPage);
  await shown(page.locator("#result")).toMatch(/"--help \$\(id\)",.*denied it \(\\"not today\\"\).*"--blue"/s);
  expect([project.has("yes"), project.has("no")]).toEqual([true, false]);
});

test.runIf(BROWSER)("a task's page streams, and the run is steered from the dashboard", async () => {
  const [streamed, held] = [gate(), holding(({ prompt }) => prompt.startsWith("stuck"))];
  const project = await createProject({
    ownHost: {},
    respond: (turn) =>
      turn.prompt !== "talk" ? held.respond(turn) : turn.step === 0 ? "A **first** half" : `Heard ${turn.last}`,
    async *rewrite(body) {
      const end = body.includes("first") ? body.indexOf("\n\n", body.indexOf("half")) + 2 : 0;
      if (end > 0) yield body.slice(0, end);
      if (end > 0) await streamed.opened;
      yield body.slice(end);
    },
  });
  await project.run(
    `await agent("talk"); await agent("stuck one"); await job("echo started; sleep 600", { label: "wait" });`,
    "--detach",
  );
  const { page, status, confirm } = await openDashboard(project, "last");
  const openTask = async (name) => {
    await page.getByRole("link", { name: /^Tasks/ }).click();
    await page.locator(".virtual").getByRole("link", { name }).click();
  };
  await openTask(/talk/);
  await shown(page.locator(".is-reply strong")).toBe("first");
  await page.getByLabel("Message to the agent").fill("be brief");
  await button(page, "Send").click();
  await shown(page.locator(".toast")).toContain("gets the message");
  await shown(page.locator(".transcript")).toMatch(/not read yet\s+be brief/);
  streamed.open();
  await shown(page.locator(".transcript")).toMatch(/Message.*be brief.*Heard/s);

  await openTask(/stuck one/);
  await expect.poll(() => held.held.length).toBe(1);
  await confirm("Retry");
  await expect.poll(() => held.held.length).toBe(2);
  await confirm("Skip");
  await shown(status).toBe("canceled");
  await openTask(/wait/);
  await shown(page.locator(".transcript")).toMatch(/Output so far\s+started/);

  await page.getByRole("link", { name: project.runIds()[0] }).click();
  await button(page, "Pause").click();
  await shown(status).toBe("paused");
  await button(page, "Resume").click();
  await shown(status).toBe("running");
  await confirm("Stop");
  await shown(status).toBe("stopped");
  expect((await project.cli("show", "last", "--json")).json.status).toBe("stopped");
});

test.runIf(BROWSER)(
  "a session's page has its subagents and what its run waits for, and resumes a stopped turn",
  async () => {
    const steps = [
      call("subagent", { tasks: ["one", "two"].map((task) => ({ agent: "explore", task })) }),
      call("workflow", { script: 'return ask("Ship it?");' }),
    ];
    const project = await createProject({
      ownHost: {},
      respond: (turn) => (turn.isMain ? (steps[turn.step] ?? "All **done**") : echo(turn)),
    });
    project.spawn(["ultraloop", "Go"]).child.stdin.end();
    await project.inbox();
    const { page, status, confirm } = await openDashboard(project, project.sessionIds()[0]);
    await shown(status).toBe("waiting");
    await shown(page.locator(".question")).toBe("Ship it?");
    await page.getByRole("link", { name: /^Tasks/ }).click();
    await page.locator(".virtual").getByRole("link", { name: /two/ }).click();
    await shown(page.locator(".transcript")).toContain("<two>");
    await page.goBack();
    await shown(page.locator(":focus strong")).toBe("two");

    await confirm("Stop");
    await shown(status).toBe("stopped");
    await button(page, "Resume").click();
    await page.getByRole("link", { name: "Summary" }).click();
    await shown(page.locator("#result strong")).toBe("done");
  },
);

test.runIf(BROWSER)("the dashboard recovers from crashes, and never shows old state as live", async () => {
  const { respond, held, open } = holding(({ prompt }) => prompt === "second");
  const project = await createProject({ engine: {}, respond });
  await project.run(`return [await agent("first"), await agent("second")].join();`, "--detach");
  const { page, url, status, connection } = await openDashboard(project, "last");
  await expect.poll(() => held.length).toBe(1);
  await shown(page.locator(".figures")).toMatch(/1\sworking/);
  expect(await page.getByRole("link", { name: "Temporal" }).getAttribute("href")).toBe(
    (await project.cli("ui", "last")).stdout.trim(),
  );

  // The dashboard outlives the host, and keeps the environment that it was opened with.
  await project.crash();
  await shown(status).toBe("interrupted");
  expect(await page.locator(".figures").innerText()).not.toContain("working");
  await button(page, "Resume").click();
  await expect.poll(() => held.length).toBe(2);

  const frozen = dashboardPid(project);
  process.kill(frozen, "SIGSTOP");
  await shown(connection).toBe("Not live");
  expect(await button(page, "Pause").isDisabled()).toBe(true);
  kill(frozen);
  await shown(connection).toBe("Live");

  await project.cli("engine", "stop");
  expect(dashboardPid(project)).toBeUndefined();
  await shown(page.getByRole("alert")).toContain("last state that was seen");
  await project.cli("engine", "start");
  await button(page, "Resume").click();
  await shown(page.locator(".toast.bad")).toContain("no longer has your keys");
  expect(new URL(await urlOf(project)).port).toBe(new URL(url).port);
  open();
  await button(page, "Resume").click();
  await shown(page.locator("#result")).toBe("<first>,<second>");
  expect(project.model.prompts().filter((prompt) => prompt === "first")).toHaveLength(1);
  expect(isAlive(frozen)).toBe(false);
});

test.runIf(BROWSER)("the dashboard gives and does nothing without its token, or for another site", async () => {
  const project = await createProject({ ownHost: {} });
  const script = `return [await ask("The secret?"), await job("${process.execPath} ${CLI} dashboard --json")];`;
  const running = project.start(script, "--sandbox", "off");
  const [{ id: item, runId }] = await project.inbox();
  const url = await urlOf(project);
  const { origin, search, searchParams } = new URL(url);
  const ask = async (path, options) => {
    const { statusCode, body } = await request(origin + path, options);
    return [statusCode, await body.text()];
  };
  const { data } = JSON.parse((await ask(`/api/overview${search}`))[1]);
  expect(data.runs).toMatchObject([{ run: runId, status: "waiting" }]);
  const [{ key }] = data.projects;
  const body = JSON.stringify({ kind: "answer", project: key, item, text: "forged" });

  for (const path of ["/", "/api/overview", "/api/overview?token=", `/api/run?project=${key}&run=${runId}&token=x`])
    expect(await ask(path)).toEqual([401, expect.not.stringContaining(runId)]);
  const statusOf = async (path, options) => (await ask(path, options))[0];
  const act = (options) => statusOf(`/api/actions${search}`, { method: "POST", body, ...options });
  expect({
    noToken: await statusOf("/api/actions", { method: "POST", body }),
    rebound: await statusOf(`/api/overview${search}`, { headers: { host: "rebound.example" } }),
    origin: await act({ headers: { origin: "http://127.0.0.1:1" } }),
    large: await act({ body: " ".repeat(100_001) }),
    broken: await act({ body: "{" }),
    outside: await statusOf(`/api/transcript${search}&project=${key}&run=${runId}&task=../events`),
  }).toEqual({ noToken: 401, rebound: 403, origin: 403, large: 413, broken: 400, outside: 400 });

  // Even a site that has learnt the address can neither read, act nor frame it.
  const site = createServer((_request, response) =>
    response.writeHead(200, { "content-type": "text/html" }).end(`<iframe src="${url}"></iframe>`),
  );
  onTestFinished(() => site.close().closeAllConnections());
  const page = await openPage();
  await page.goto(`http://127.0.0.1:${await listen(site)}`);
  const attempts = await page.evaluate(
    ([overview, actions, forged]) =>
      Promise.allSettled([fetch(overview), fetch(actions, { method: "POST", mode: "no-cors", body: forged })]).then(
        ([read]) => read.status,
      ),
    [`${origin}/api/overview${search}`, `${origin}/api/actions${search}`, body],
  );
  expect([attempts, await page.frames()[1].locator("#root").count()]).toEqual(["rejected", 0]);

  await project.cli("answer", item, "mine");
  const [answer, job] = (await running.done).json.value;
  expect([answer, job.output]).toEqual(["mine", expect.stringContaining("Only a person may open the dashboard")]);
  const files = readdirSync(project.engineHome, { recursive: true }).map((name) => join(project.engineHome, name));
  const stored = files.flatMap((path) =>
    statSync(path, { throwIfNoEntry: false })?.isFile() ? readFileSync(path, "utf8") : [],
  );
  expect(
    stored.filter((text) => text.includes(searchParams.get("token")) || text.includes(project.env.STEP_API_KEY)),
  ).toEqual([]);
});
