import { statSync } from "node:fs";
import type { RunFolder } from "./run-folder.js";

/** If any of these files is missing, a run can be neither continued nor followed. */
const ESSENTIAL = ["manifest", "setup", "journal", "events"] as const;

/** Notices that a run's records were deleted or moved, even half way through a deletion. */
export class DeletionDetector {
  private readonly folder: RunFolder;
  /** The files that must exist by now. The journal and events are added once the first worker has created them. */
  private readonly expected = new Set<string>(["manifest", "setup"]);
  private wasGone = false;

  constructor(folder: RunFolder) {
    this.folder = folder;
  }

  /** Once true, this stays true, even if the files are recreated. */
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
