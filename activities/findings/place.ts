// Checks that a finding's file and quote exist.

import { statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { relative } from "node:path";
import { isInside } from "../../project/paths.js";
import { isFile, unlessMissing } from "../../project/system/files.js";
import { realPath } from "../../project/system/real-path.js";
import { Git, GitError } from "../../project/workspace/git.js";
import { messageOf, systemCodeOf } from "../../protocol/errors.js";
import { findQuote, fingerprintOf } from "../../protocol/findings/quote.js";
import { completedWith, failedWith, type Outcome, type Place, type PlaceCall } from "../../protocol/work/calls.js";
import type { Basis } from "../../protocol/work/changes.js";
import { runScope } from "../permissions/approval.js";
import { FileLimits } from "../permissions/file-limits.js";
import type { FileReader } from "../run-context.js";

const MAX_BYTES = 64 * 1024 * 1024;

async function readVersion(root: string, path: string, revision: string): Promise<Buffer | undefined> {
  const git = new Git(root);
  const commit = await git.commitOf(revision);
  if (!commit) throw new GitError(`its revision, "${revision}", is no commit of this repository`);
  return git.bytes(["cat-file", "blob", `${commit}:${path}`]).catch(() => undefined);
}

async function locate(run: FileReader, call: PlaceCall): Promise<Place> {
  const { quote, line, revision } = call;
  const limits = new FileLimits(run.setup.permissions, runScope(run, run.cwd));
  const given = run.relocate?.(call.path) ?? call.path;
  // Git, and stepflow's own reports, name files from the root.
  const [near, fromRoot] = [realPath(limits.workspace, given), realPath(limits.projectRoot, given)];
  const real = !isFile(near) && isFile(fromRoot) && isInside(limits.workspace, fromRoot) ? fromRoot : near;
  const path = isInside(limits.projectRoot, real) ? relative(limits.projectRoot, real) : call.path;
  const place = { call, path, fingerprint: fingerprintOf(call, path), directory: run.setup.directory || undefined };
  if (!isInside(limits.projectRoot, real)) return { ...place, missing: `${path} is not in the project.` };
  const absent = { ...place, missing: `There is no file ${path || "."}${revision ? ` in ${revision}` : ""}.` };
  const stats = revision === undefined ? unlessMissing(() => statSync(real)) : undefined;
  if (revision === undefined && !stats?.isFile()) return absent;
  const rule = limits.ruleFor("ask", "read", real);
  const denial = limits.readDenial(real) ?? (rule && `the rule "${rule}" asks for approval`);
  if (denial) return { ...place, unchecked: `${path} cannot be read: ${denial}.` };
  if (stats && stats.size > MAX_BYTES) return { ...place, unchecked: `${path} is larger than 64 MiB.` };
  const bytes = await (revision === undefined ? readFile(real) : readVersion(limits.projectRoot, path, revision));
  if (!bytes) return absent;

  const text = new TextDecoder().decode(bytes);
  const lines = text.split("\n");
  const found = quote === undefined ? { line, endLine: line } : findQuote(text, quote, line);
  if (!found) return { ...place, missing: `The quote is not in ${path}.` };
  const own = lines[(found.line ?? 0) - 1];
  if (own === undefined || found.line === undefined) return place;
  // A line is known by its text, and by how many earlier lines have the same.
  const anchor = own.replace(/\s+/g, "");
  const twins = lines.slice(0, found.line - 1).filter((other) => other.replace(/\s+/g, "") === anchor);
  return {
    ...place,
    line: found.line,
    endLine: found.endLine,
    fingerprint: fingerprintOf(call, path, `${twins.length}/${anchor}`),
  };
}

export async function findPlace(run: FileReader, call: PlaceCall, basis?: Basis): Promise<Outcome> {
  const place = { call, path: call.path, fingerprint: fingerprintOf(call, call.path) };
  try {
    return { ...completedWith(await locate(run, call)), basis };
  } catch (error) {
    if (error instanceof GitError) return failedWith("invalid", `The finding cannot be checked: ${error.message}.`);
    // A file that cannot be read just now may well have the defect, so only a path that no file can have is refuted.
    const reason = `The path cannot be read: ${messageOf(error)}`;
    const canExist = ![undefined, "ENAMETOOLONG", "ELOOP"].includes(systemCodeOf(error));
    return { ...completedWith({ ...place, [canExist ? "unchecked" : "missing"]: reason }), provisional: true };
  }
}

/** Whether looking the place up now gives another result. */
export async function hasPlaceChanged(run: FileReader, place: Place): Promise<boolean> {
  return JSON.stringify(await locate(run, place.call).catch(() => place)) !== JSON.stringify(place);
}
