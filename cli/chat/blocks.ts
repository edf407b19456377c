import { Markdown, visibleWidth } from "@earendil-works/pi-tui";
import type { Message, UserAction } from "../../protocol/sessions/turns.js";
import { headline, someOf } from "../../protocol/text.js";
import { toolSubject } from "../../protocol/wording/tool-call.js";
import type { ToolCall } from "../../protocol/work/transcript.js";
import {
  accent,
  bad,
  bold,
  caution,
  clip,
  dim,
  good,
  MARKDOWN,
  plain,
  sanitize,
  type TextStyle,
  wrap,
} from "../views/style.js";

/** One item of a conversation, such as a message or a tool call. Its lines are cached until the width changes. */
export class Block {
  /** No blank line separates two consecutive tight blocks. */
  readonly isTight: boolean;
  private draw: (width: number) => string[];
  private drawn: { width: number; lines: string[] } | undefined;

  constructor(draw: (width: number) => string[], isTight = false) {
    this.draw = draw;
    this.isTight = isTight;
  }

  replaceWith(other: Block): void {
    this.draw = other.draw;
    this.drawn = undefined;
  }

  lines(width: number): string[] {
    if (this.drawn?.width !== width) {
      const lines = this.draw(width).map((line) => (visibleWidth(line) > width ? clip(line, width) : line));
      this.drawn = { width, lines };
    }
    return this.drawn.lines;
  }
}

const MESSAGE_LINES = 20;
const OUTPUT_LINES = 200;

export function messageBlock(text: string): Block {
  return new Block((width) => {
    const lines = wrap(text.slice(0, MESSAGE_LINES * 1000), width, bold, accent("> "));
    const more = text.split("\n").length - MESSAGE_LINES;
    if (lines.length <= MESSAGE_LINES) return lines;
    return [...lines.slice(0, MESSAGE_LINES), dim(more > 0 ? `  … and ${more} more lines` : "  …")];
  });
}

export function typedText({ text, channel }: Message): string {
  const call = channel?.steps[0]?.call;
  return call?.kind === "agent" ? `/agent ${call.role} ${text}` : text;
}

export function mentionsBlock(mentions: string[]): Block {
  return new Block(
    (width) => mentions.flatMap((line) => wrap(line, width, line.startsWith("Attached") ? dim : caution, dim("· "))),
    true,
  );
}

/** The user's message, and what became of the files that it mentions. */
export function userMessageBlock(message: Message): Block {
  const blocks = [messageBlock(typedText(message)), mentionsBlock(message.mentions ?? [])];
  return new Block((width) => blocks.flatMap((block) => block.lines(width)));
}

/** The user's own command, and the last `maxRows` rows of its output. */
export function commandLines(command: string, output: string, width: number, maxRows: number): string[] {
  const rows = output.trim() === "" ? [] : wrap(output.trimEnd(), width, plain);
  const earlier = rows.length > maxRows ? [dim("  … earlier lines are left out")] : [];
  return [...wrap(command, width, bold, caution("! ")).slice(0, MESSAGE_LINES), ...earlier, ...rows.slice(-maxRows)];
}

export function actionBlock(action: UserAction): Block {
  if (action.kind === "undo")
    return noticeBlock([`Undid the changes of "${action.title}" to ${someOf(action.files, 10)}.`], accent);
  const { command, output, exitCode } = action;
  const ending =
    exitCode === null ? caution("  Canceled") : exitCode !== 0 ? bad(`  Exit code ${exitCode}`) : undefined;
  const last = ending ?? (output.trim() === "" ? dim("  No output") : undefined);
  return new Block((width) => [...commandLines(command, output, width, OUTPUT_LINES), ...(last ? [last] : [])]);
}

export function markdownBlock(text: string): Block {
  return new Block((width) =>
    new Markdown(sanitize(text).trim(), 0, 0, MARKDOWN)
      .render(Math.max(1, width - 2))
      .map((line) => `  ${line.trimEnd()}`),
  );
}

/** `details` gives the lines below a call that has succeeded. It is called only if the block is drawn. */
export function toolBlock(
  call: ToolCall,
  result?: { output: string; isError: boolean },
  details?: () => string[],
): Block {
  return new Block((width) => {
    const mark = !result ? dim("○") : result.isError ? bad("✗") : good("●");
    const subject = sanitize(toolSubject(call));
    const start = `${mark} ${bold(sanitize(headline(call.name, 40)))} `;
    if (!result?.isError) return [start + dim(subject), ...(details?.() ?? [])];
    return [`${start}${dim(clip(subject, Math.floor(width / 3)))} ${bad(sanitize(headline(result.output, 200)))}`];
  }, true);
}

export function noticeBlock(lines: string[], style: TextStyle = dim): Block {
  return new Block((width) => lines.flatMap((line) => wrap(line, width, style, style("· "))), true);
}

/** Rows of a listing, each cut to one line. */
export function listBlock(lines: string[]): Block {
  return new Block(() => lines.map((line) => `  ${sanitize(line)}`));
}
