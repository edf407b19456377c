import { dirname, resolve, sep } from "node:path";
import { KeyMask } from "../project/key-mask.js";
import { isInside } from "../project/paths.js";
import type { ControlStore } from "../project/records/control-store.js";
import { type Relocate, relocated, relocator } from "../project/records/places.js";
import type { RunFolder } from "../project/records/run-folder.js";
import type { TaskRecords } from "../project/records/run-writer.js";
import type { ReplyStore } from "../project/reuse/store.js";
import { realPath } from "../project/system/real-path.js";
import type { GitFolders } from "../project/workspace/git.js";
import type { Worktrees } from "../project/worktrees/worktrees.js";
import type { RunSetup, Setup } from "../protocol/runs/run.js";
import type { PluginPlace } from "../protocol/setup/plugins.js";

/** What every activity of one run or session shares. */
export interface RunContext {
  writer: TaskRecords;
  folder: RunFolder;
  setup: Setup;
  controlMessages: ControlStore;
  worktrees: Worktrees;
  cwd: string;
  rehearsal: boolean;
  keyMask: KeyMask;
  /** The plugin that the run's script belongs to. */
  scriptPlugin?: PluginPlace;
  /** The folders of the skills and plugins, with their links resolved. */
  readableFolders: string[];
  /** Found on first use. It resolves with `undefined` outside a repository. */
  gitFolders?: Promise<GitFolders | undefined>;
  /** Set if the project has moved since the run began. */
  relocate?: Relocate;
  /** The check for changes in the user's checkout that the worktrees lack, kept so that it runs once. */
  checkoutCheck?: Promise<void>;
  /** The ids of the tasks that were stale when this worker started. Loaded on first use. */
  staleTasks?: Set<string>;
  /** Opened on first use. It resolves with `undefined` if the store cannot be used. */
  replyStore?: Promise<ReplyStore | undefined>;
}

/** As much of a run as it takes to read its scripts and its project's files. */
export interface FileReader extends Pick<RunContext, "relocate" | "cwd"> {
  folder: Pick<RunFolder, "projectRoot" | "path" | "isSession">;
  setup: Pick<Setup, "permissions" | "directory" | "pluginDirs">;
}

export function openRunContext(writer: TaskRecords): RunContext {
  const { folder } = writer;
  const relocate = relocator(folder);
  const stored = folder.setup();
  const setup = { ...stored, ...relocated({ skills: stored.skills, plugins: stored.plugins }, relocate) };
  const { script }: Partial<RunSetup> = stored;
  const skillFolders = (setup.skills ?? []).flatMap(({ path, isCommand }) => (isCommand ? path : dirname(path)));
  const readable = [...skillFolders, ...(setup.plugins ?? []).flatMap(({ root, data }) => [root, data])];
  return {
    writer,
    folder,
    setup,
    controlMessages: folder.controls(),
    worktrees: folder.worktrees(),
    cwd: resolve(folder.projectRoot, setup.directory),
    rehearsal: folder.manifest().rehearsal,
    keyMask: new KeyMask(setup.models.keyVariables),
    readableFolders: readable.map((path) => realPath(sep, path)),
    scriptPlugin: script && setup.plugins?.find(({ root }) => isInside(root, relocated(script.path, relocate))),
    relocate,
  };
}

/** The plugin that a role, a skill or a hook comes from. */
export function pluginOf({ setup }: RunContext, { plugin }: { plugin?: string }): PluginPlace | undefined {
  return setup.plugins?.find(({ name }) => name === plugin);
}
