import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { expect, onTestFinished } from "vitest";

export const BROWSER = ["chromium", "chromium-browser", "google-chrome"]
  .flatMap((name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name)))
  .find((path) => existsSync(path));

export async function openPage() {
  const browser = await chromium.launch({ executablePath: BROWSER });
  onTestFinished(() => browser.close());
  const context = await browser.newContext();
  context.setDefaultTimeout(60_000);
  const page = await context.newPage();
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.stack));
  onTestFinished(() => expect(errors, "errors in the page").toEqual([]));
  return page;
}

/** For `expect`, which then waits for the element's text. It is empty while there is no such element. */
export const shown = (locator) => expect.poll(async () => (await locator.allInnerTexts()).join("\n"));

export const button = (scope, name) => scope.getByRole("button", { name, exact: true });

/** Text that would run, and load something, if a page took it for markup. */
export const MARKUP = `</pre></title>"'</script><!--<script>document.title = "owned"</script><img src=x onerror="document.title = 'owned'">`;
