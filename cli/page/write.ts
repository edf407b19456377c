import { createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { type RunSnapshot, readRunSnapshot } from "../../client/run-snapshot.js";
import { messageOf, systemCodeOf, UsageError } from "../../protocol/errors.js";
import { print } from "../terminal.js";
import { page } from "./page.js";

function* sourceOf(snapshot: RunSnapshot): Generator<string> {
  for (const { source } of page(snapshot)) yield source;
}

/** With no file named, the page goes to standard output, or if that is a terminal, into the run's records. */
export async function writePage(id: string, file: string | true): Promise<void> {
  const snapshot = readRunSnapshot(process.cwd(), id);
  const path = file !== true ? file : process.stdout.isTTY ? snapshot.pagePath : undefined;
  try {
    await pipeline(sourceOf(snapshot), path === undefined ? process.stdout : createWriteStream(path));
  } catch (error) {
    if (systemCodeOf(error) === "EPIPE") return;
    if (path === undefined || systemCodeOf(error) === undefined) throw error;
    throw new UsageError(`Cannot write the page (${messageOf(error)}). Name another file after --html.`);
  }
  if (path !== undefined) print(path);
}
