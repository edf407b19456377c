/** A scrollable viewport over a list of lines that may grow. */
export class Pager {
  private top: number;
  private last = 0;

  /** A pager that starts at the end follows new lines, until the user scrolls up. */
  constructor(startsAt: "start" | "end") {
    this.top = startsAt === "end" ? Infinity : 0;
  }

  scroll(lines: number): void {
    const top = Math.max(0, Math.min(this.top, this.last) + lines);
    this.top = top >= this.last ? Infinity : top;
  }

  /** `below` counts the lines that come after those shown. */
  view(lines: string[], height: number): { shown: string[]; below: number } {
    this.last = Math.max(0, lines.length - height);
    const top = Math.min(this.top, this.last);
    return { shown: lines.slice(top, top + Math.max(0, height)), below: this.last - top };
  }
}
