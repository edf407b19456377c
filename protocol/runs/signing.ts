/** What a payload without a valid signature is decoded to. To throw instead would wedge the workflow that got it. */
export const FORGED = "stepflow: this payload is not signed with our key";

/** A missing value is not genuine either, since what has no payload has no signature. */
export function isSigned(value: unknown): boolean {
  return value !== undefined && value !== FORGED;
}
