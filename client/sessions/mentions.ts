// The chat's `@path`.
import { existsSync, readdirSync, statSync } from "node:fs";
import { join, relative, resolve, sep } from "node:path";
import { FileRules } from "../../project/file-rules.js";
import { outputBytes } from "../../project/job-output.js";
import type { KeyMask } from "../../project/key-mask.js";
import { isInside } from "../../project/paths.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import { secretPaths } from "../../project/secrets.js";
import { realPath } from "../../project/system/real-path.js";
import { filesIn } from "../../project/system/ripgrep.js";
import { messageOf } from "../../protocol/errors.js";
import type { Message } from "../../protocol/sessions/turns.js";
import { rulesFor } from "../../protocol/setup/rules.js";
import { formatCount, plural, someOf } from "../../protocol/text.js";
import { readMessage } from "./message.js";

const MAX_FILE_BYTES = 100_000;
const MAX_TOTAL_BYTES = 300_000;
const MAX_FOLDER_ENTRIES = 200;
const MAX_MENTIONS = 50;
const MAX_LISTED_FILES = 50_000;
const MAX_LISTING_MS = 2000;

/** `@path`, `@"a path"` or `@a\ path`, at the start of a word, so that an e-mail address is none. */
const MENTION = /(?<![^\s([])@(?:"([^"\n]{1,1000})"|((?:\\ |\S){1,1000}))/g;
const PUNCTUATION = /(?:'s)?[.,;:!?)\]"']{0,4}$/;

/** What the agent is given of one path, and what the user is told of it. */
interface Attached {
  content: string;
  summary: string;
}

/** If the bytes were cut, a character that is cut in two is left out. */
function decode(bytes: Buffer, isCut: boolean): string | undefined {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes, { stream: isCut });
  } catch {
    return undefined;
  }
}

async function readFile(real: string, size: number): Promise<Attached> {
  const bytes = await outputBytes({ outputPath: real }, 0, MAX_FILE_BYTES);
  const text = decode(bytes, size > MAX_FILE_BYTES)?.replace(/\r\n?/g, "\n");
  if (text === undefined || text.includes("\0")) throw new Error("it is not UTF-8 text");
  if (size <= MAX_FILE_BYTES)
    return {
      content: text,
      summary: text === "" ? "empty" : plural(text.replace(/\n$/, "").split("\n").length, "line"),
    };
  const content = text.slice(0, text.lastIndexOf("\n") + 1) || text;
  return { content, summary: `only the first ${formatCount(Buffer.byteLength(content))} of ${plural(size, "byte")}` };
}

/** Finds and reads the files that a user mentions, apart from those that the session's rules close to reading. */
export class Mentions {
  private readonly root: string;
  private readonly cwd: string;
  private readonly denied: FileRules;
  private readonly blanketRule: string | undefined;
  private readonly secrets: string[];
  private readonly keyMask: KeyMask;

  constructor(session: RunFolder) {
    const { directory, permissions } = session.setup();
    const rules = rulesFor("read_file", permissions.deny);
    this.root = realPath(sep, session.projectRoot);
    this.cwd = realPath(this.root, directory);
    this.denied = new FileRules(rules, directory, "restricts");
    this.blanketRule = rules.find(({ pattern }) => pattern === undefined)?.text;
    this.secrets = secretPaths(permissions.sandbox, this.root);
    this.keyMask = session.keyMask();
  }

  /** The paths to offer: the files that git does not ignore, and their folders, which end in a slash. */
  async paths(): Promise<string[]> {
    const paths = new Set<string>();
    const signal = AbortSignal.timeout(MAX_LISTING_MS);
    try {
      for await (const file of filesIn(this.cwd, signal)) {
        if (paths.size >= MAX_LISTED_FILES) break;
        if (this.denial(file)) continue;
        const path = relative(this.cwd, file);
        for (const { index } of path.matchAll(/\//g)) paths.add(path.slice(0, index + 1));
        paths.add(path);
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    }
    return [...paths];
  }

  /** The message with the files that it mentions attached. Neither a file's name nor its content gives authorization. */
  async attach(text: string): Promise<Message> {
    readMessage(text);
    const [found, missing] = [new Set<string>(), new Set<string>()];
    const words = text.replace(MENTION, (mention: string, quoted?: string, bare: string = "") => {
      const name = quoted ?? bare.replaceAll("\\ ", " ");
      const path = [name, name.replace(PUNCTUATION, "")].find((one) => one !== "" && this.exists(one));
      if (path === undefined) missing.add(`@${name}`);
      else found.add(path);
      return path === undefined ? mention : "@";
    });
    const [parts, mentions]: [string[], string[]] = [[], []];
    let room = MAX_TOTAL_BYTES;
    for (const path of [...found].slice(0, MAX_MENTIONS)) {
      try {
        const { content, summary } = await this.read(path, room);
        room -= Buffer.byteLength(content);
        parts.push(`==> ${path} (${summary}) <==\n${content.trimEnd()}`);
        mentions.push(`Attached ${path} (${summary})`);
      } catch (error) {
        parts.push(`==> ${path} (not attached: ${messageOf(error)}) <==`);
        mentions.push(`Not attached: ${path}, because ${messageOf(error)}`);
      }
    }
    if (found.size > MAX_MENTIONS)
      mentions.push(
        `Not attached: ${someOf([...found].slice(MAX_MENTIONS))}, because a message takes ${MAX_MENTIONS} paths`,
      );
    if (missing.size > 0) mentions.push(`No such file, so sent as plain text: ${someOf([...missing])}`);
    const attachment = parts.length > 0 ? this.keyMask.text(parts.join("\n\n")) : undefined;
    return { ...readMessage(words, attachment), text, mentions: mentions.length > 0 ? mentions : undefined };
  }

  private exists(path: string): boolean {
    try {
      return existsSync(realPath(this.cwd, path));
    } catch {
      // The word is no possible path: it is too long, or leads through a loop of links.
      return false;
    }
  }

  private denial(path: string): string | undefined {
    const rule = this.blanketRule ?? this.denied.ruleFor(path, this.root);
    if (rule !== undefined) return `the rule "${rule}" denies it`;
    const isSecret = !isInside(this.root, path) && this.secrets.some((secret) => isInside(secret, path));
    return isSecret ? "it holds secrets, which --sandbox strict hides" : undefined;
  }

  /** Rejects with the reason if the path cannot be attached. A rule holds for a link's own path, and for its target. */
  private async read(path: string, room: number): Promise<Attached> {
    const real = realPath(this.cwd, path);
    const denial = this.denial(real) ?? this.denial(resolve(this.cwd, path));
    if (denial !== undefined) throw new Error(denial);
    const stats = statSync(real);
    if (!stats.isFile() && !stats.isDirectory()) throw new Error("it is a device or a pipe");
    if (room < Math.min(stats.size, MAX_FILE_BYTES) || room <= 0)
      throw new Error(`a message's files may have ${plural(MAX_TOTAL_BYTES, "byte")} in all`);
    return stats.isFile() ? readFile(real, stats.size) : this.readFolder(real);
  }

  private readFolder(real: string): Attached {
    const names = readdirSync(real, { withFileTypes: true })
      .filter(({ name }) => !this.denial(join(real, name)))
      .map((entry) => (entry.isDirectory() ? `${entry.name}/` : entry.name))
      .sort();
    const part = names.length > MAX_FOLDER_ENTRIES ? `the first ${MAX_FOLDER_ENTRIES} of ` : "";
    return {
      content: names.slice(0, MAX_FOLDER_ENTRIES).join("\n"),
      summary: `a folder: ${part}${plural(names.length, "name")}`,
    };
  }
}
