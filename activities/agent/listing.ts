import { escapeTags } from "../../protocol/sessions/markup.js";
import { formatCount, headline } from "../../protocol/text.js";

const DESCRIBED_CHARS = 6000;
const NAMED_CHARS = 2000;

/**
 * Lists roles or skills for a system prompt in about 8,000 characters, however many there are. The first have their
 * descriptions, the next only their names, and the rest are counted.
 */
export function promptListing(items: readonly { name: string; description: string }[]): string {
  const width = Math.max(120, Math.min(1000, Math.floor(DESCRIBED_CHARS / items.length) - 40));
  const fitting = (texts: string[], maxChars: number): string[] => {
    let chars = 0;
    const over = texts.findIndex((text) => {
      chars += text.length + 2;
      return chars > maxChars;
    });
    return texts.slice(0, over === -1 ? undefined : over);
  };
  const lines = fitting(
    items.map(({ name, description }) => `- ${headline(name, 160)}: ${headline(description, width)}`),
    DESCRIBED_CHARS,
  );
  const names = fitting(
    items.slice(lines.length).map(({ name }) => headline(name, 160)),
    NAMED_CHARS,
  );
  const more = items.length - lines.length - names.length;
  const rest = `Also: ${names.join(", ")}${more > 0 ? `, and ${formatCount(more)} more` : ""}.`;
  return escapeTags([...lines, ...(names.length > 0 ? [rest] : [])].join("\n"));
}
