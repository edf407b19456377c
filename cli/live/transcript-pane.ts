import type { TranscriptFeed } from "../../client/transcript-feed.js";
import type { TaskProgress } from "../../protocol/runs/progress.js";
import { excerpt, headline, plural } from "../../protocol/text.js";
import { stateOf } from "../../protocol/wording/tasks.js";
import { MARGINS, outputSoFar, partText, type Section, sectionsOf } from "../../protocol/wording/transcript.js";
import { shortId } from "../../protocol/work/tasks.js";
import type { TranscriptEntry } from "../../protocol/work/transcript.js";
import { formatUsage } from "../../protocol/work/usage.js";
import { accent, bad, bold, dim, good, plain, sanitize, wrap } from "../views/style.js";
import { Pager } from "./pager.js";
import type { Frame } from "./tree.js";

const TEXT_CHARS = 20_000;
/** Tool output is mostly file contents, which would bury the agent's own messages. */
const TOOL_OUTPUT_CHARS = 600;

const TITLE_STYLES = { input: accent, reply: bold, output: dim, error: bad, result: good };

function sectionLines({ kind, title, parts }: Section, width: number, outputChars: number): string[] {
  const body = parts.flatMap((part) => {
    const { type } = part;
    const margin = MARGINS[type];
    const style = kind === "output" || type === "reasoning" ? dim : plain;
    const shown = excerpt(partText(part), kind === "output" ? outputChars : TEXT_CHARS);
    return wrap(shown, width + 2 - margin.length, style, margin, margin);
  });
  return ["", TITLE_STYLES[kind](sanitize(headline(title, width))), ...body];
}

/** One task's transcript, followed as it grows. */
export class TranscriptPane {
  readonly task: string;
  readonly pager = new Pager("end");
  private readonly feed: TranscriptFeed;
  private readonly entries: TranscriptEntry[] = [];
  private output = "";
  private drawn = { width: 0, entries: 0, sections: 0, lines: [] as string[] };

  constructor(task: string, feed: TranscriptFeed) {
    this.task = task;
    this.feed = feed;
  }

  async read(): Promise<void> {
    for (const entry of this.feed.read()) this.entries.push(entry);
    this.output = await this.feed.output(TEXT_CHARS);
  }

  lines(task: TaskProgress, { width, height }: Frame): string[] {
    const outputChars = task.kind === "job" ? TEXT_CHARS : TOOL_OUTPUT_CHARS;
    const draw = (sections: Section[]): string[] => sections.flatMap((one) => sectionLines(one, width, outputChars));
    if (this.drawn.width !== width) this.drawn = { width, entries: 0, sections: 0, lines: [] };
    if (this.drawn.entries < this.entries.length) {
      const sections = sectionsOf(this.entries);
      const lines = [...this.drawn.lines, ...draw(sections.slice(this.drawn.sections))];
      this.drawn = { width, entries: this.entries.length, sections: sections.length, lines };
    }
    const all = [...this.drawn.lines, ...draw(outputSoFar(this.output))];
    const { shown, below } = this.pager.view(all.length > 0 ? all : ["", dim("It has no steps.")], height - 1);
    const facts = [
      shortId(task.id),
      headline(task.role ?? task.kind, 30),
      stateOf(task),
      task.kind === "agent" && formatUsage(task.usage),
      below > 0 && `${plural(below, "line")} below`,
    ];
    return [
      `${bold(sanitize(headline(task.label, 40)))} ${dim(sanitize(facts.filter(Boolean).join(" · ")))}`,
      ...shown,
    ];
  }
}
