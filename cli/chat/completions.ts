import { type AutocompleteItem, CombinedAutocompleteProvider } from "@earendil-works/pi-tui";

type Completed = ReturnType<CombinedAutocompleteProvider["applyCompletion"]>;

/**
 * Completes commands and paths. Fast typing can leave the suggestion list out of date, so a suggestion is ignored
 * unless it still matches the text.
 */
export class Completions extends CombinedAutocompleteProvider {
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
}
