import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { BROWSER, button, MARKUP, openPage, shown } from "../../support/browser.js";
import { call, calls, failingOn } from "../../support/model.js";
import { createProject } from "../../support/project.js";

async function openSaved(project) {
  expect(await project.cli("show", "last", "--html", "my page.html")).toMatchObject({ code: 0 });
  const page = await openPage();
  const requests = [];
  page.on("request", (request) => requests.push(request.url()));
  const url = pathToFileURL(join(project.dir, "my page.html")).href;
  await page.goto(url);
  return { page, url, requests };
}

test.runIf(BROWSER)("show --html has every view in one file, with failures first and all text as text", async () => {
  const work = [
    calls(["read_file", { path: "notes.txt" }], ["write_file", { path: "new ä.txt", content: `${MARKUP}\n` }]),
  ];
  const project = await createProject({
    files: { "notes.txt": `${MARKUP}\n` },
    respond: (turn) => (turn.prompt === "work" && work[turn.step]) || failingOn("bad")(turn),
  });
  await project.run(
    `export const meta = { name: ${JSON.stringify(MARKUP)} };
    phase("Look"); await agent("work", { label: args });
    phase(args); log(args + "\\u202e"); await parallel([agent("bad"), job("printf '\\\\033[31mbuilt'; exit 3", { label: "build" })]);
    await finding({ title: args, severity: "high", path: "notes.txt", line: 1, quote: "</pre>" });
    return "# Plan\\n\\n| A |\\n|---|\\n| **b** |\\n\\n![pixel](http://127.0.0.1:9/p.png) [run](javascript:alert(1))\\n\\n" + args;`,
    "--args",
    MARKUP,
    "--budget",
    "1000",
  );
  const { page, url, requests } = await openSaved(project);
  expect((await project.cli("show", "last", "--html")).stdout).toBe(project.read("my page.html"));
  const open = (name) => page.getByRole("link", { name }).first().click();

  await shown(page.locator("h1")).toMatch(/partial$/);
  expect(await page.locator("h1 > span").first().innerText()).toBe(MARKUP);
  expect(await page.locator("h2").allInnerTexts()).toEqual(["Failures", "Timeline", "Findings", "Result"]);
  await shown(page.getByRole("region", { name: "Failures" })).toMatch(/no can do.\s+bad/);
  await shown(page.locator(".figures")).toMatch(/3 of 3.*220 of 1,000 tokens/s);
  expect(await page.locator(".phases strong").allInnerTexts()).toEqual(["Look", MARKUP]);
  const result = page.locator("#result");
  expect(await result.locator("h3, td strong").allInnerTexts()).toEqual(["Plan", "b"]);
  expect(await result.innerText()).toContain(MARKUP);
  expect(await result.getByRole("link").allInnerTexts()).toEqual(["[image: pixel]"]);
  expect(await page.getByRole("button", { name: /Retry/ }).count()).toBe(0);

  await open(/^Findings/);
  await page.locator("summary").click();
  await shown(page.locator("details[open]")).toContain(MARKUP);
  await open(/^Changes/);
  await shown(page.locator(".diff")).toMatch(/^new ä.txt\s+added\s+\+1 −0/);
  expect(await page.locator(".added code").innerText()).toBe(MARKUP);
  await open("Log");
  await shown(page.locator(".is-log pre")).toBe(`${MARKUP}\\u202e`);
  await open(/^Tasks/);
  await open(/build/);
  await shown(page.locator(".is-output")).toMatch(/exit code 3.*\nbuilt$/s);
  await page.goBack();
  await open(/owned/);
  await page.reload();
  await shown(page.locator(".tool")).toMatch(/^read_file\s+notes.txt\s+write_file\s+new ä.txt$/);
  await page.getByText("read_file").click();
  await shown(page.locator(".tool .well")).toContain(MARKUP);
  expect([await page.locator("main script, img").count(), new Set(requests)]).toEqual([0, new Set([url])]);
  expect(await page.title()).toMatch(/: completed$/);
});

test.runIf(BROWSER)("300 tasks are searched, filtered and sorted, by keyboard and at a phone's width", async () => {
  const project = await createProject({
    respond: (turn) =>
      turn.prompt === "file 77" && turn.step === 0 ? call("list_directory", {}) : failingOn("file 250")(turn),
  });
  await project.run(
    `await parallel(Array.from({ length: 300 }, (_, n) => () => agent("file " + n)));`,
    "--concurrency",
    "32",
  );
  const { page } = await openSaved(project);
  const labels = page.locator(".virtual strong");
  await page.getByRole("link", { name: /^Tasks/ }).click();
  await shown(labels.first()).toBe("file 0");
  expect(await labels.count()).toBeLessThan(60);

  await button(page, "Sort by tokens").click();
  await shown(labels.first()).toBe("file 77");
  await page.getByRole("button", { name: /^failed/ }).click();
  await page.reload();
  await shown(labels).toBe("file 250");
  await page.getByRole("button", { name: /^all/ }).click();
  await page.getByLabel("Order").selectOption("Label");
  await page.getByRole("link", { name: /^Tasks/ }).press("/");
  await page.keyboard.type("NO CAN");
  await shown(labels).toBe("file 250");
  await page.getByLabel("Search tasks").fill("file 99");
  await shown(labels).toBe("file 99\nfile 199\nfile 299");
  await page.getByLabel("Search tasks").fill("");

  await page.setViewportSize({ width: 360, height: 700 });
  await page.locator(".virtual a").first().press("End");
  await shown(page.locator(":focus strong")).toBe("file 299");
  await page.keyboard.press("ArrowUp");
  await shown(page.locator(":focus strong")).toBe("file 298");
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(360);
  await page.keyboard.press("Enter");
  await shown(page.locator(".transcript")).toContain("<file 298>");
  await page.goBack();
  await shown(labels).toContain("file 290");
});
