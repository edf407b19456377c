import { createReadStream, existsSync } from "node:fs";
import { open } from "node:fs/promises";
import { mapStrings } from "../protocol/json.js";

/** A shorter value is a stand-in for a key, such as "none", and too likely to occur by chance. */
const SHORTEST_KEY = 8;

/** Latin-1 has one character for each byte, so the other bytes stay as they are. */
function replaceBytes(bytes: Buffer, from: string, to: string): Buffer {
  return Buffer.from(bytes.toString("latin1").split(from).join(to), "latin1");
}

function logMask(length: number): string {
  return "[masked]".padEnd(length, "*");
}

/** Replaces the values of a run's keys, as this process's environment has them, with `[masked NAME]`. */
export class KeyMask {
  /** Longest first, since one key may contain another. */
  private readonly keys: { value: string; mask: string }[];

  constructor(variables: readonly string[]) {
    const names = Object.keys(process.env).filter(
      (name) => variables.includes(name) || /^TEMPORAL_(API_KEY|CODEC_AUTH)$/.test(name),
    );
    this.keys = names
      .map((name) => ({ value: process.env[name]?.trim() ?? "", mask: `[masked ${name}]` }))
      .filter(({ value }) => value.length >= SHORTEST_KEY)
      .sort((a, b) => b.value.length - a.value.length);
  }

  text(text: string): string {
    return this.keys.reduce((masked, { value, mask }) => masked.replaceAll(value, mask), text);
  }

  /** Masks each string in a JSON value. */
  json<T>(value: T): T {
    if (this.keys.length === 0) return value;
    const json = JSON.stringify(value);
    if (!this.keys.some((key) => json.includes(JSON.stringify(key.value).slice(1, -1)))) return value;
    return mapStrings(value, (text) => this.text(text));
  }

  /** Puts back the keys that `original` has, so that an agent which rewrites a file does not replace a key with its mask. */
  unmask(text: string, original: string): string {
    const present = this.keys.filter(({ value }) => original.includes(value));
    return present.reduce(
      (restored, { value, mask }) =>
        restored
          .split(mask)
          .join(value)
          .split(logMask(Buffer.byteLength(value)))
          .join(value),
      text,
    );
  }

  /** For a file's content that {@link restoreBytes} must give back exactly, so the mask is one that no file has. */
  bytes(bytes: Buffer): Buffer {
    const present = this.keys.filter(({ value }) => bytes.includes(value));
    return present.reduce((masked, { value, mask }) => replaceBytes(masked, value, `\0${mask}\0`), bytes);
  }

  restoreBytes(bytes: Buffer): Buffer {
    const present = this.keys.filter(({ mask }) => bytes.includes(`\0${mask}\0`));
    return present.reduce((restored, { value, mask }) => replaceBytes(restored, `\0${mask}\0`, value), bytes);
  }

  /** Overwrites the keys in a log. Its length stays the same, since a process may still be appending to it. */
  async file(path: string): Promise<void> {
    const keys = this.keys.map(({ value }) => Buffer.from(value));
    if (keys.length === 0 || !existsSync(path)) return;
    const overlap = Math.max(...keys.map(({ length }) => length)) - 1;
    const found: { position: number; length: number }[] = [];
    let [window, start] = [Buffer.alloc(0), 0];
    for await (const chunk of createReadStream(path, { highWaterMark: 1024 * 1024 }) as AsyncIterable<Buffer>) {
      const carried = window.subarray(-overlap);
      start += window.length - carried.length;
      window = Buffer.concat([carried, chunk]);
      for (const key of keys)
        for (let at = window.indexOf(key); at !== -1; at = window.indexOf(key, at + 1))
          found.push({ position: start + at, length: key.length });
    }
    if (found.length === 0) return;
    const file = await open(path, "r+");
    try {
      for (const { position, length } of found) await file.write(logMask(length), position);
    } finally {
      await file.close();
    }
  }
}
