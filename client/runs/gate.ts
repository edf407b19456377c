// The options with which a run gates CI.

import { existsSync } from "node:fs";
import { join, relative, resolve, sep } from "node:path";
import { displayPath, isInside, projectRoot } from "../../project/paths.js";
import { isFolder } from "../../project/system/files.js";
import { realPath } from "../../project/system/real-path.js";
import { parseDuration } from "../../protocol/duration.js";
import { UsageError } from "../../protocol/errors.js";
import { type Baseline, standing } from "../../protocol/findings/finding.js";
import type { GateOptions } from "../../protocol/runs/options.js";
import type { Setup } from "../../protocol/runs/run.js";
import { readFindings } from "../findings.js";

function readBaseline(cwd: string, reference: string): Baseline {
  const { source, findings } = readFindings(cwd, reference);
  return {
    source,
    findings: standing(findings).map(({ title, severity, rule, path, line, fingerprint }) => ({
      title,
      severity,
      rule,
      path,
      line,
      fingerprint,
    })),
  };
}

function sarifPath(cwd: string, given: string): string {
  const [root, path] = [projectRoot(cwd), resolve(cwd, given)];
  if (isFolder(path)) throw new UsageError(`--sarif must name a file, and ${displayPath(cwd, path)} is a folder.`);
  let parent = join(path, "..");
  while (!existsSync(parent)) parent = join(parent, "..");
  if (!isFolder(parent))
    throw new UsageError(`--sarif cannot be written, because ${displayPath(cwd, parent)} is a file.`);
  const [realRoot, real] = [realPath(sep, root), realPath(sep, path)];
  return isInside(realRoot, real) ? relative(realRoot, real) : real;
}

/** A resumed run keeps these options, except `timeout`, which holds only for the command that gives it. */
export function withGateOptions<S extends Setup>(
  setup: S,
  cwd: string,
  options: GateOptions & { onApproval?: string },
): S {
  const { failOn = setup.failOn, unattended = setup.unattended } = options;
  if (unattended && options.onApproval === "wait")
    throw new UsageError(
      "An unattended run cannot wait for approval. Leave out --on-approval, or give --no-unattended.",
    );
  const sarif = options.sarif === undefined ? setup.sarif : sarifPath(cwd, options.sarif);
  const ms = options.timeout === undefined ? undefined : parseDuration(options.timeout, "--timeout");
  const isAttendedAgain = setup.unattended && !unattended && options.onApproval === undefined;
  const onApproval = unattended ? "deny" : isAttendedAgain ? "wait" : setup.permissions.onApproval;
  return {
    ...setup,
    failOn,
    sarif,
    unattended,
    baseline: options.baseline === undefined ? setup.baseline : readBaseline(cwd, options.baseline),
    timeout: ms === undefined ? undefined : { ms, at: Date.now() + ms },
    permissions: { ...setup.permissions, onApproval },
    ownFiles: sarif === undefined ? setup.ownFiles : [...new Set([...(setup.ownFiles ?? []), sarif])],
  };
}
