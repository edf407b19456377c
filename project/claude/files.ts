import { homedir } from "node:os";
import { resolve } from "node:path";
import { UsageError } from "../../protocol/errors.js";
import type { Report } from "../../protocol/setup/problems.js";
import { readSettingsFile } from "../config/settings-file.js";

/** One of Claude Code's settings files. */
export interface ClaudeSettings {
  path: string;
  source: "user" | "project";
  /** The file may grant power and name programs to run. */
  isTrusted: boolean;
  values: Record<string, unknown>;
}

/** A path in Claude Code's folder for the user. */
export function claudeHome(...parts: string[]): string {
  return resolve(process.env["CLAUDE_CONFIG_DIR"] || resolve(homedir(), ".claude"), ...parts);
}

/** A JSON file's keys and values. A file that is missing sets nothing, and so does one that is reported as unreadable. */
export function readJsonSettings(
  path: string,
  report: Report,
  severity: Parameters<Report>[0] = "warning",
): Record<string, unknown> {
  try {
    return readSettingsFile(path, (text) => JSON.parse(text.trim() || "{}")).values;
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    const cause = error.message.replace(`${path}: `, "").replace(path, "it").replace(/\.$/, "");
    report(severity, `It cannot be read (${cause}). Make it valid JSON, with no comments and no trailing commas.`);
    return {};
  }
}

/** The texts of a setting that is a list of texts, or a single one. */
export function textsOf(value: unknown): string[] {
  return [value].flat().filter((entry) => typeof entry === "string");
}
