import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { BROWSER, openPage } from "../../support/browser.js";
import { call, failingOn } from "../../support/model.js";
import { createProject } from "../../support/project.js";

const MARKUP = `</pre></title>"'><script>document.title = "owned"</script><img src=x onerror="document.title = 'owned'">`;

test.runIf(BROWSER)(
  "show --html is one page with the timeline, transcripts, costs and result, all as text",
  async () => {
    const project = await createProject({
      files: { "notes.txt": MARKUP },
      respond: (turn) =>
        turn.prompt === "read" && turn.step === 0 ? call("read_file", { path: "notes.txt" }) : failingOn("bad")(turn),
    });
    await project.run(
      `export const meta = { name: ${JSON.stringify(MARKUP)} };
    phase("Look"); await agent("read", { label: args });
    phase(args); log(args); await parallel([agent("bad"), job("echo built; exit 3")]);
    return args;`,
      "--args",
      MARKUP,
    );
    expect(await project.cli("show", "last", "--html", "my page.html")).toMatchObject({ code: 0 });
    expect((await project.cli("show", "last", "--html")).stdout).toBe(project.read("my page.html"));

    const page = await openPage();
    const requests = [];
    page.on("request", (request) => requests.push(request.url()));
    const url = pathToFileURL(join(project.dir, "my page.html")).href;
    await page.goto(url);

    expect(await page.title()).toMatch(/: partial$/);
    expect(await page.locator("h1").innerText()).toBe(`${MARKUP} partial`);
    expect(await page.locator("#result").innerText()).toBe(MARKUP);
    expect(await page.locator("dl").innerText()).toMatch(/completed\n1 of 2\nFailures\n1\nTokens\n220\n/);
    expect(await page.locator(".phase h3").allTextContents()).toEqual(["Look 1 task", `${MARKUP} 2 tasks, 1 failed`]);
    const [reader, failed] = await Promise.all([0, 1].map((at) => page.locator("summary i").nth(at).boundingBox()));
    expect(reader.x).toBeLessThan(failed.x);

    const output = page.locator("details .step", { hasText: "1\t</pre>" });
    expect(await output.isVisible()).toBe(false);
    await page.locator("summary").first().click();
    await expect.poll(() => output.innerText()).toContain(MARKUP);
    await page.getByRole("link", { name: "bad" }).click();
    await expect.poll(() => page.locator("details.failed .step.bad").innerText()).toContain("no can do");
    await page.getByLabel("Only those that failed").check();
    expect(await page.locator("details:visible").count()).toBe(1);
    expect([await page.locator("script, img").count(), requests]).toEqual([0, [url]]);
  },
);
