import { openDashboard } from "../../client/dashboard.js";
import { showInBrowser } from "../browser.js";
import type { JsonFlag } from "../outcome.js";
import { printJson } from "../terminal.js";

export async function dashboard(run: string | undefined, { json }: JsonFlag): Promise<void> {
  const url = await openDashboard(process.cwd(), run);
  if (json) printJson({ url });
  else await showInBrowser(url);
}
