import { resolve } from "node:path";
import type { RunFolder } from "../project/records/run-folder.js";
import type { RunWriter } from "../project/records/run-writer.js";
import type { RunSetup } from "../protocol/run.js";

/** What every activity of one run shares. */
export interface RunContext {
  writer: RunWriter;
  folder: RunFolder;
  setup: RunSetup;
  /** The working directory, which is also the workspace that the permissions speak of. */
  cwd: string;
  rehearsal: boolean;
}

export function openRunContext(writer: RunWriter): RunContext {
  const { folder } = writer;
  const setup = folder.setup();
  return {
    writer,
    folder,
    setup,
    cwd: resolve(folder.projectRoot, setup.directory),
    rehearsal: folder.manifest().rehearsal,
  };
}
