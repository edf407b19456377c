import { printable } from "../terminal.js";

/** Trusted markup. Any other value that is interpolated into a page is escaped. */
export class Html {
  readonly source: string;

  constructor(source: string) {
    this.source = source;
  }
}

type Content = Html | string | number | false | undefined | Content[];

function sourceOf(content: Content): string {
  if (content instanceof Html) return content.source;
  if (Array.isArray(content)) return content.map(sourceOf).join("");
  if (content === false || content === undefined) return "";
  return printable(`${content}`).replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`);
}

export function html(markup: TemplateStringsArray, ...contents: Content[]): Html {
  return new Html(markup.map((piece, index) => piece + sourceOf(contents[index])).join(""));
}
