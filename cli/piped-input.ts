import { fstatSync } from "node:fs";
import { MAX_MESSAGE_BYTES, TOO_LONG } from "../client/sessions/message.js";
import { UsageError } from "../protocol/errors.js";

const SOCKET_TIMEOUT_MS = 1000;

/**
 * Reads piped input, if there is any. A parent process often passes a socket that it never writes to or closes, so with
 * `isOptional`, a socket that stays silent counts as no input.
 */
export async function readPipedInput(isOptional: boolean): Promise<string | undefined> {
  const { stdin } = process;
  if (stdin.isTTY) return undefined;
  const mayStaySilent = isOptional && fstatSync(0).isSocket();
  const silence = mayStaySilent ? setTimeout(() => stdin.push(null), SOCKET_TIMEOUT_MS) : undefined;
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of stdin as AsyncIterable<Buffer>) {
    clearTimeout(silence);
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes > MAX_MESSAGE_BYTES) throw new UsageError(TOO_LONG);
  }
  clearTimeout(silence);
  const text = new TextDecoder().decode(Buffer.concat(chunks)).replace(/\r\n?/g, "\n");
  return text.trim() === "" ? undefined : text.trimEnd();
}
