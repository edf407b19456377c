import { outputTail } from "../project/job-output.js";
import type { RunFolder } from "../project/records/run-folder.js";
import { readLines } from "../project/system/json-lines.js";
import type { FileChange } from "../protocol/work/changes.js";
import { type DatedEntry, type ToolCall, toolCallsOf } from "../protocol/work/transcript.js";
import { addUsage, NO_USAGE, type Usage } from "../protocol/work/usage.js";

/** Follows one task's transcript as it grows. The fields reflect the last {@link read}. */
export class TranscriptFeed {
  readonly usage: Usage = { ...NO_USAGE };
  /** The tool whose result the agent was last given. */
  lastToolCall: ToolCall | undefined;
  private readonly folder: RunFolder;
  private readonly task: string;
  private offset = 0;
  private length = 0;
  private unanswered: ToolCall[] = [];
  /** The index of the `launch` entry of a job that is still running. */
  private launch: number | undefined;

  constructor(folder: RunFolder, task: string) {
    this.folder = folder;
    this.task = task;
  }

  /** The tool that the agent is using. */
  get toolCall(): ToolCall | undefined {
    return this.unanswered[0];
  }

  read(): DatedEntry[] {
    const { entries, end } = readLines<DatedEntry>(this.folder.transcriptPath(this.task), this.offset);
    this.offset = end;
    for (const entry of entries) this.apply(entry);
    return entries;
  }

  /** The text streamed so far of the reply in progress. */
  draft(): string {
    return this.folder.draft(this.task, this.length).read();
  }

  /** The tail of the output of a job that is still running. */
  async output(maxChars: number): Promise<string> {
    if (this.launch === undefined) return "";
    return (await outputTail(this.folder.job(this.task, this.launch), maxChars)).tail;
  }

  /** A file's text before and after an edit, with keys masked. `undefined` if either version was not kept. */
  textsOf({ before, after }: FileChange): { before: string; after: string } | undefined {
    const keyMask = this.folder.keyMask();
    const [old, now] = [before, after].map((version) =>
      version === null ? "" : this.folder.changes.contents.load(version)?.bytes.toString(),
    );
    return old === undefined || now === undefined ? undefined : { before: keyMask.text(old), after: keyMask.text(now) };
  }

  private apply(entry: DatedEntry): void {
    if ("usage" in entry && entry.usage) addUsage(this.usage, entry.usage);
    if (entry.kind === "reply") this.unanswered = toolCallsOf(entry);
    else if (entry.kind === "tool") this.lastToolCall = this.unanswered.shift();
    else if (entry.kind === "start") this.unanswered = [];
    else if (entry.kind === "launch") this.launch = this.length;
    else if (entry.kind === "end") this.launch = undefined;
    this.length++;
  }
}
