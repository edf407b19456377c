// Tells a model or a script why its command failed, since "Read-only file system" alone invites a workaround.
import type { Permissions } from "../../protocol/setup/permissions.js";
import { rulesFor } from "../../protocol/setup/rules.js";
import { someOf } from "../../protocol/text.js";
import type { FileLimits } from "../permissions/file-limits.js";

const FILE_ERRORS =
  /Read-only file system|EROFS|resource busy|EBUSY|Permission denied|EACCES|cross-device link|EXDEV|Value too large for|^bwrap:/im;
const STRICT_ERRORS =
  /ENETUNREACH|EAI_AGAIN|ENOTFOUND|ECONNREFUSED|unreachable|resolve host|name resolution|Connection refused|(Failed to|n't|not) connect|No such file|ENOENT/i;

function limitsText(limits: FileLimits, { deny, sandbox }: Permissions): string {
  const rules = [...rulesFor("read_file", deny), ...rulesFor("write_file", deny)].filter(({ pattern }) => pattern);
  const readOnly = limits.readOnly.map((path) => limits.nameOf(path));
  const texts = [
    limits.writable && `${limits.writableText}, apart from files that git ignores`,
    readOnly.length > 0 && `${someOf(readOnly, 10)} ${readOnly.length > 1 ? "are" : "is"} read-only for this agent`,
    limits.isInWorktree && "the checkout is read-only from a worktree",
    rules.length > 0 &&
      `the user's rules deny ${someOf(
        rules.map(({ text }) => text),
        10,
      )}`,
    sandbox?.mode === "strict" &&
      `only the workspace and /tmp can be written, secrets such as ~/.ssh are hidden${sandbox.network ? "" : ", and there is no network"}`,
  ];
  return texts.filter(Boolean).join("; ");
}

/** `refused` holds the paths whose changes were not kept. Returns nothing if the sandbox does not seem to have interfered. */
export function explainRefusals(
  limits: FileLimits,
  permissions: Permissions,
  { refused, output, hasFailed }: { refused: string[]; output: string; hasFailed: boolean },
): string | undefined {
  const isStrict = permissions.sandbox?.mode === "strict";
  if (refused.length === 0 && !FILE_ERRORS.test(output) && !(isStrict && hasFailed && STRICT_ERRORS.test(output)))
    return undefined;
  const names = someOf(refused.map((path) => limits.nameOf(path)).sort(), 10);
  const what =
    refused.length > 0
      ? `Denied: the sandbox discarded this command's changes to ${names}.`
      : "The sandbox may have denied this command something.";
  return `[${what} Its limits: ${limitsText(limits, permissions)}. Do not work around them.]`;
}
