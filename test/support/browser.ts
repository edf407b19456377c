import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { onTestFinished } from "vitest";

export const BROWSER = ["chromium", "chromium-browser", "google-chrome"]
  .flatMap((name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name)))
  .find((path) => existsSync(path));

export async function openPage() {
  const browser = await chromium.launch({ executablePath: BROWSER });
  onTestFinished(() => browser.close());
  return browser.newPage();
}
