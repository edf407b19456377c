import { hash } from "node:crypto";
import { statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { plural } from "../../protocol/text.js";
import type { ReadContext } from "./tool.js";

export const IMAGE_FILE = /\.(png|jpe?g|gif|webp)$/i;

/** Anthropic takes 5 MB of base64, which is the lowest limit among the providers. */
const MAX_BYTES = 3_750_000;

/** Providers check the declared type against the content, and a file's name may be wrong. */
const SIGNATURES: [mediaType: string, start: RegExp][] = [
  ["image/png", /^\x89PNG/],
  ["image/jpeg", /^\xff\xd8\xff/],
  ["image/gif", /^GIF8/],
  ["image/webp", /^RIFF.{4}WEBP/s],
];

/** Attaches the image to the result. The output has its digest, so that a changed image gives another output. */
export async function readImage(real: string, shown: string, { attachImage }: ReadContext): Promise<string> {
  if (statSync(real).size > MAX_BYTES)
    throw new Error(`${shown} is larger than 3.75 MB, the limit for an image. Make a smaller copy.`);
  const bytes = await readFile(real);
  const [mediaType] = SIGNATURES.find(([, start]) => start.test(bytes.toString("latin1", 0, 12))) ?? [];
  if (!mediaType) throw new Error(`${shown} is not a PNG, JPEG, GIF or WebP image.`);
  const id = hash("sha256", bytes).slice(0, 32);
  await attachImage?.({ mediaType, id }, bytes);
  return `[An image: ${mediaType}, ${plural(bytes.length, "byte")}, digest ${id}.]`;
}
