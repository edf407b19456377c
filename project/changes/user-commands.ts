import { randomUUID } from "node:crypto";
import { statSync } from "node:fs";
import { join } from "node:path";
import { listFolder, readJson, unlessMissing, writeJson } from "../system/files.js";
import { identifySelf, isAlive, type ProcessIdentity } from "../system/processes.js";
import type { Span } from "./attribution.js";

/**
 * Records when the user's own commands ran in a chat. Each has a file for its start and one for its end, so that its
 * times come from the same clock as those of the files that it changes.
 */
export class UserCommands {
  private readonly folder: string;

  constructor(folder: string) {
    this.folder = folder;
  }

  async record<T>(run: () => Promise<T>): Promise<T> {
    const path = join(this.folder, randomUUID());
    await writeJson(`${path}.start`, identifySelf());
    try {
      return await run();
    } finally {
      await writeJson(`${path}.end`, {});
    }
  }

  /** A command whose chat was killed has no known end, and is left out. */
  spans(): Pick<Span, "since" | "until">[] {
    const starts = listFolder(this.folder).filter((name) => name.endsWith(".start"));
    return starts.flatMap((name) => {
      const start = join(this.folder, name);
      const until = unlessMissing(() => statSync(start.replace(/start$/, "end")).mtimeMs);
      const chat = until === undefined ? readJson<ProcessIdentity>(start) : undefined;
      return chat && !isAlive(chat) ? [] : { since: statSync(start).mtimeMs, until: until ?? Infinity };
    });
  }
}
