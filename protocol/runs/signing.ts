/**
 * The marker that a payload without a valid signature decodes to. Throwing instead would block the workflow for good.
 */
export const FORGED = "stepflow: this payload is not signed with our key";

/** `undefined` counts as unsigned too, since a missing payload has no signature. */
export function isSigned(value: unknown): boolean {
  return value !== undefined && value !== FORGED;
}
