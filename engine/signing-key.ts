import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { stepflowHome } from "../project/paths.js";
import { createDurably, readUserText } from "../project/system/files.js";
import { UsageError } from "../protocol/errors.js";

const KEY_BYTES = 32;

export function signingKeyPath(): string {
  return stepflowHome("signing.key");
}

/** Returns the user's key for signing payloads, creating it on first use. */
export async function loadSigningKey(): Promise<string> {
  const path = signingKeyPath();
  if (!existsSync(path)) await createDurably(path, `${randomBytes(KEY_BYTES).toString("hex")}\n`);
  const key = readUserText(path).trim();
  if (key.length >= KEY_BYTES) return key;
  throw new UsageError(`${path} is too short to be a key. Restore it, or remove it to get a new one: no work is lost.`);
}
