import { headline } from "../../protocol/text.js";

/**
 * An action that is not permitted. `needsApproval` is true if a person could allow it, and false if the rules deny it
 * outright.
 */
export class Refusal extends Error {
  override readonly name = "Refusal";
  readonly needsApproval: boolean;
  /** The rule that a person could grant, so that the same action needs no approval again. */
  readonly rule: string | undefined;

  constructor(reason: string, needsApproval: boolean, rule?: string) {
    super(reason);
    this.needsApproval = needsApproval;
    this.rule = rule;
  }

  /** The reason and its remedy, worded for the user. */
  get explanation(): string {
    const remedy = this.needsApproval ? " It needs approval, which --permissions or an allow rule can give." : "";
    return `${headline(this.message, 300)}.${remedy}`;
  }
}
