import { escapeControls } from "../../protocol/text.js";

/** JSON for the page. No text in it can hide or reorder what is shown, or close the element that holds it. */
export function pageJson(value: unknown): string {
  const json = JSON.stringify(value, (_key, part: unknown) => (typeof part === "string" ? escapeControls(part) : part));
  return json.replaceAll("<", "\\u003c");
}
