/** The result of one of `stepflow doctor`'s checks. */
export interface Diagnosis {
  status: "ok" | "warning" | "error";
  /** For a warning or an error, the text also says how to fix it. */
  text: string;
}
