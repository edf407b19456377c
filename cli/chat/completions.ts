import {
  type AutocompleteItem,
  type AutocompleteSuggestions,
  CombinedAutocompleteProvider,
  fuzzyFilter,
  type SlashCommand,
} from "@earendil-works/pi-tui";
import type { Mentions } from "../../client/sessions/mentions.js";
import { sanitize } from "../views/style.js";

type Completed = ReturnType<CombinedAutocompleteProvider["applyCompletion"]>;
type Options = Parameters<CombinedAutocompleteProvider["getSuggestions"]>[3];

/** The mention that ends at the cursor. */
const MENTION = /(?<!\S)@(?:"([^"]*)|([^\s"]*))$/;
const MAX_SUGGESTIONS = 50;
const LISTING_LIFE_MS = 5000;

/** A path with control characters could not be typed, and must not reach the terminal. */
function isTypable(path: string): boolean {
  return sanitize(path) === path && !path.includes("\n");
}

/** Paths that begin with the query come first, then those whose name does, then fuzzy matches. */
function rank(paths: string[], query: string): string[] {
  const wanted = query.toLowerCase();
  const begins = (text: string): boolean => text.toLowerCase().startsWith(wanted);
  const [below, named] = [paths.filter(begins), paths.filter((path) => begins(/[^/]*\/?$/.exec(path)?.[0] ?? ""))];
  const ranked = new Set([...below, ...named, ...fuzzyFilter(paths, query, (path) => path)]);
  ranked.delete(query);
  return [...ranked].slice(0, MAX_SUGGESTIONS);
}

/**
 * Completes commands, paths and `@` mentions. pi-tui's own completion of mentions needs the program fd, so those come
 * from stepflow's listing of the project.
 */
export class Completions extends CombinedAutocompleteProvider {
  private readonly mentions: Mentions;
  private listing: { at: number; paths: Promise<string[]> } | undefined;

  constructor(commands: SlashCommand[], mentions: Mentions) {
    super(commands, process.cwd());
    this.mentions = mentions;
  }

  override async getSuggestions(
    lines: string[],
    cursorLine: number,
    cursorCol: number,
    options: Options,
  ): Promise<AutocompleteSuggestions | null> {
    const mention = MENTION.exec(lines[cursorLine]?.slice(0, cursorCol) ?? "");
    const found = mention
      ? { prefix: mention[0], items: await this.itemsFor(mention[0], mention[1] ?? mention[2] ?? "", options) }
      : await super.getSuggestions(lines, cursorLine, cursorCol, options);
    const items = found?.items.filter(({ value }) => isTypable(value)) ?? [];
    return found && items.length > 0 ? { ...found, items } : null;
  }

  /** Fast typing can leave the suggestion list out of date, so a suggestion is ignored unless it still matches the text. */
  override applyCompletion(
    lines: string[],
    cursorLine: number,
    cursorCol: number,
    item: AutocompleteItem,
    prefix: string,
  ): Completed {
    const isCurrent = lines[cursorLine]?.slice(0, cursorCol).endsWith(prefix);
    return isCurrent
      ? super.applyCompletion(lines, cursorLine, cursorCol, item, prefix)
      : { lines, cursorLine, cursorCol };
  }

  private async itemsFor(mention: string, query: string, options: Options): Promise<AutocompleteItem[]> {
    if (/^(\.\.?\/|~|\/)/.test(query)) {
      const typed = mention.slice(1);
      const found = await super.getSuggestions([typed], 0, typed.length, { ...options, force: true });
      return (found?.items ?? []).flatMap((item) => (item.value === typed ? [] : { ...item, value: `@${item.value}` }));
    }
    const paths = await this.paths();
    // With no list open, Enter sends a message that ends in a file's whole name.
    if (!query.endsWith("/") && paths.includes(query)) return [];
    return rank(paths, query).map((path) => ({
      value: path.includes(" ") || mention.startsWith('@"') ? `@"${path}"` : `@${path}`,
      label: path,
    }));
  }

  /** The project's paths, the shallowest first. */
  private paths(): Promise<string[]> {
    const depthOf = (path: string): number => path.replace(/\/$/, "").split("/").length;
    if (!this.listing || Date.now() - this.listing.at > LISTING_LIFE_MS) {
      // The editor does not handle a rejection, so a project that cannot be listed gives no suggestions.
      const listed = this.mentions.paths().catch((): string[] => []);
      this.listing = { at: Date.now(), paths: listed.then((paths) => paths.sort((a, b) => depthOf(a) - depthOf(b))) };
    }
    return this.listing.paths;
  }
}
