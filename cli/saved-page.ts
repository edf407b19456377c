import { createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { defaultPagePath, savedPage } from "../dashboard/saved-page.js";
import { messageOf, systemCodeOf, UsageError } from "../protocol/errors.js";
import { print } from "./terminal.js";

/** With no file named, the page goes to standard output, or if that is a terminal, into the run's records. */
export async function writePage(id: string, file: string | true): Promise<void> {
  const path = file !== true ? file : process.stdout.isTTY ? defaultPagePath(process.cwd(), id) : undefined;
  try {
    await pipeline(savedPage(process.cwd(), id), path === undefined ? process.stdout : createWriteStream(path));
  } catch (error) {
    if (systemCodeOf(error) === "EPIPE") return;
    if (path === undefined || systemCodeOf(error) === undefined) throw error;
    throw new UsageError(`Cannot write the page (${messageOf(error)}). Name another file after --html.`);
  }
  if (path !== undefined) print(path);
}
