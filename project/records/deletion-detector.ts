import { statSync } from "node:fs";
import type { RunFolder } from "./run-folder.js";

/** Without any one of these, a run can neither go on nor be followed. */
const ESSENTIAL = ["manifest", "setup", "journal", "events"] as const;

/** Notices that a run's records were deleted or moved, even half way through a deletion. */
export class DeletionDetector {
  private readonly folder: RunFolder;
  /** The others are made by the run's first worker. */
  private readonly expected = new Set<string>(["manifest", "setup"]);
  private wasGone = false;

  constructor(folder: RunFolder) {
    this.folder = folder;
  }

  /** Once they are gone they stay so, whatever is put in their place. */
  isGone(): boolean {
    try {
      this.wasGone ||= ESSENTIAL.some((name) => this.hasVanished(name));
    } catch {
      // A file system that cannot be reached may come back.
    }
    return this.wasGone;
  }

  private hasVanished(name: (typeof ESSENTIAL)[number]): boolean {
    if (!statSync(this.folder.file(name), { throwIfNoEntry: false })) return this.expected.has(name);
    this.expected.add(name);
    return false;
  }
}
