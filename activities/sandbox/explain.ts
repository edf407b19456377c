// Tells a model or a script why its command failed, since "Read-only file system" alone invites a workaround.
import type { Permissions } from "../../protocol/setup/permissions.js";
import { rulesFor } from "../../protocol/setup/rules.js";
import { someOf } from "../../protocol/text.js";
import type { FileLimits } from "../permissions/file-limits.js";

const FILE_ERRORS =
  /Read-only file system|EROFS|resource busy|EBUSY|Permission denied|EACCES|Value too large for|^bwrap:/im;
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

interface Evidence {
  /** The paths whose changes were not permitted. */
  refused: string[];
  /** The paths whose changes would have overwritten someone else's. */
  outdated: string[];
  output: string;
  hasFailed: boolean;
}

/** Returns nothing if the sandbox does not seem to have interfered. */
export function explainRefusals(
  limits: FileLimits,
  permissions: Permissions,
  { refused, outdated, output, hasFailed }: Evidence,
): string | undefined {
  const named = (paths: string[]): string => someOf(paths.map((path) => limits.nameOf(path)).sort(), 10);
  const isStrict = permissions.sandbox?.mode === "strict";
  const seemsDenied = FILE_ERRORS.test(output) || (isStrict && hasFailed && STRICT_ERRORS.test(output));
  const denial =
    refused.length > 0
      ? `Denied: the sandbox discarded this command's changes to ${named(refused)}.`
      : seemsDenied && "The sandbox may have denied this command something.";
  const notes = [
    denial && `${denial} Its limits: ${limitsText(limits, permissions)}. Do not work around them.`,
    outdated.length > 0 &&
      `This command's changes to ${named(outdated)} were not kept, because someone else changed the same files meanwhile. Read them, and make your changes again.`,
    /cross-device link|EXDEV/.test(output) && "In the sandbox, some renames work only with `mv`.",
  ].filter(Boolean);
  return notes.length > 0 ? `[${notes.join(" ")}]` : undefined;
}
