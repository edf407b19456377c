/** Searching a longer text would block the worker's other agents. */
const MAX_CHARS = 1_000_000;
const MIN_SIMILARITY = 0.5;

function trigramsOf(line: string): string[] {
  const text = ` ${line.trim().replace(/\s+/g, " ")} `;
  return Array.from({ length: text.length - 2 }, (_, at) => text.slice(at, at + 3));
}

/**
 * The lines of `text` that are most like `search`, numbered as read_file numbers them, unless none are much like it.
 * It slides a window over the lines and counts shared trigrams, which takes linear time.
 */
export function nearestMatch(text: string, search: string): string | undefined {
  if (text.length + search.length > MAX_CHARS) return undefined;
  const lines = text.split(/\r?\n/);
  const wantedLines = search.trim().split("\n");
  const wanted = wantedLines.flatMap(trigramsOf);
  /** How many more of each trigram the window would need. */
  const lacking = new Map<string, number>();
  for (const trigram of wanted) lacking.set(trigram, (lacking.get(trigram) ?? 0) + 1);
  let shared = 0;
  let size = 0;
  const count = (line: string, change: 1 | -1): void => {
    for (const trigram of trigramsOf(line)) {
      size += change;
      const before = lacking.get(trigram);
      if (before === undefined) continue;
      lacking.set(trigram, before - change);
      if (Math.max(before, before - change) > 0) shared += change;
    }
  };

  let best = { shared: 0, size: 0, end: 0 };
  for (const [index, line] of lines.entries()) {
    count(line, 1);
    count(lines[index - wantedLines.length] ?? "", -1);
    if (shared > best.shared || (shared === best.shared && size < best.size)) best = { shared, size, end: index + 1 };
  }
  if (best.shared === 0 || best.shared < wanted.length * MIN_SIMILARITY) return undefined;
  const start = Math.max(0, best.end - wantedLines.length);
  return lines
    .slice(start, best.end)
    .map((line, index) => `${start + index + 1}\t${line}`)
    .join("\n");
}
