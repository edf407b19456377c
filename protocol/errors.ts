/** Bad usage, script or config. Nothing was started, and the message names the cause and the fix. */
export class UsageError extends Error {
  override readonly name = "UsageError";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function isDiskFull(error: unknown): boolean {
  return /no space left on device|disk quota exceeded/i.test(messageOf(error));
}

/** The `ENOENT`-style code of an error from the operating system. */
export function systemCodeOf(error: unknown): string | undefined {
  return error instanceof Error && "errno" in error && "code" in error ? String(error.code) : undefined;
}
