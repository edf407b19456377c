/**
 * The marker that a payload without a valid signature decodes to. Throwing instead would block the workflow for good.
 */
export const FORGED = "stepflow: this payload is not signed with our key";

/** `undefined` counts as unsigned too, since a missing payload has no signature. */
export function isSigned(value: unknown): boolean {
  return value !== undefined && value !== FORGED;
}

/** A key in a payload's metadata that asks the codec to leave it unsigned, because only people read it. */
export const FOR_DISPLAY = "forDisplay";
