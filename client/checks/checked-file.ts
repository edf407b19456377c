export interface Problem {
  /** An error stops a run that reaches it, and a warning does not. A note marks something that could not be checked. */
  severity: "error" | "warning" | "note";
  message: string;
  line: number | null;
  column: number | null;
}

export interface CheckedFile {
  file: string;
  kind: "script" | "role" | "skill" | "command" | "instructions" | "settings" | "plugin";
  /** What of the file is in effect. */
  found?: string;
  problems: Problem[];
}

export const NO_POSITION = { line: null, column: null };
