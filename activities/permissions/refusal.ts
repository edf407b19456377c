import { headline } from "../../protocol/text.js";

/**
 * An action that is not permitted. `needsApproval` is true if a person could allow it, and false if the rules deny it
 * outright.
 */
export class Refusal extends Error {
  override readonly name = "Refusal";
  readonly needsApproval: boolean;

  constructor(reason: string, needsApproval: boolean) {
    super(reason);
    this.needsApproval = needsApproval;
  }

  /** The reason and its remedy, worded for the user. */
  get explanation(): string {
    const remedy = this.needsApproval ? " It needs approval, which --permissions or an allow rule can give." : "";
    return `${headline(this.message, 300)}.${remedy}`;
  }
}
