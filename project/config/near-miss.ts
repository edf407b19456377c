import { distance } from "fastest-levenshtein";

/** Ignores letter case, and whatever stands between or around the words. */
export function foldKey(key: string): string {
  return key.toLowerCase().replace(/[^a-z0-9]/g, "");
}

/** The known word that `given` is probably meant to be. Call it for a word that is not known. */
export function nearMiss(given: string, known: readonly string[]): string | undefined {
  const folded = foldKey(given);
  const letters = (word: string): string => Array.from(word).sort().join("");
  return known.find((word) => {
    const wanted = foldKey(word);
    return distance(folded, wanted) <= (wanted.length > 6 ? 2 : 1) || letters(folded) === letters(wanted);
  });
}
