import { messageOf } from "../protocol/errors.js";
import { print, say } from "./terminal.js";

/** Prints the address and opens it. A program that reads the address wants no window, unless it names a browser. */
export async function showInBrowser(url: string): Promise<void> {
  print(url);
  const browser = process.env["BROWSER"];
  if (!process.stdout.isTTY && !browser) return;
  const { default: open } = await import("open");
  await open(url, browser ? { app: { name: browser } } : {}).catch((error: unknown) =>
    say(`No browser could be opened (${messageOf(error)}). Open that address yourself.`),
  );
}
