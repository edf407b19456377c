/** Something in one of the user's files that stepflow does not do as the file says. */
export interface SetupProblem {
  path: string;
  /** A run refuses an error, and shows a warning. Only `stepflow check` shows a note. */
  severity: "error" | "warning" | "note";
  message: string;
}

/** Records a problem of one file. */
export type Report = (severity: SetupProblem["severity"], message: string) => void;

export function reportTo(problems: SetupProblem[], path: string): Report {
  return (severity, message) => problems.push({ path, severity, message });
}

export function needsTrust(what: string): string {
  return `${what} no effect until you run \`stepflow trust\` in this project.`;
}
