// Holds a job to a pinned check, before its command is launched and after it has ended.
import { applyCheckChanges, type CheckRecord } from "../../project/checks/check-record.js";
import type { JobFolder } from "../../project/jobs.js";
import { readJson, writeJson } from "../../project/system/files.js";
import { headline, someOf } from "../../protocol/text.js";
import type { CheckOptions, CheckResult, JobCall, JobResult } from "../../protocol/work/calls.js";
import { authorOf, workspaceKey } from "../tasks/changes.js";
import type { TaskContext } from "../tasks/context.js";
import { CheckComparer, type Comparison, type Violation } from "./compare.js";
import { editedPackageFiles } from "./packages.js";
import { loadPin } from "./pin.js";

const MAX_NAMED = 20;
const RULE =
  "A pass counts only against the check as it was at the start: its tests, their config and the scripts that run them. Fix the code under test, and leave those alone. New tests are welcome.";

async function compare(
  context: TaskContext<JobCall>,
  options: CheckOptions,
  { withPackages = false } = {},
): Promise<Comparison> {
  const { run, task, workspace } = context;
  const pin = await loadPin(run, options.pinned);
  const comparer = new CheckComparer(run, workspaceKey(workspace), pin, task.call.policy ?? {});
  const comparison = await comparer.compare();
  const external = comparison.violations.filter(({ isExternal }) => isExternal).map(({ path }) => path);
  if (external.length > 0) {
    throw new Error(
      `The check has changed in ${someOf(external)}, and no agent did that. If it was you, resume the run, which accepts your change.`,
    );
  }
  const edited = withPackages ? await editedPackageFiles(workspace.root, pin.packages) : [];
  for (const path of edited.filter((one) => !comparer.mayChange(one)))
    comparison.violations.push({
      path,
      what: "an installed package was edited. Remove the package and install it again",
    });
  return comparison;
}

function sentenceOf({ path, what }: Violation): string {
  return `${headline(path, 200)}: ${what}.`;
}

/** Puts back what was changed in the check, and takes new tests out if the job is to run the original ones. */
export async function prepareCheck(
  context: TaskContext<JobCall>,
  job: JobFolder,
  options: CheckOptions,
): Promise<void> {
  let record = readJson<CheckRecord>(job.checkPath);
  if (!record) {
    const { violations, additions } = await compare(context, options);
    record = {
      workspace: workspaceKey(context.workspace),
      by: authorOf(context),
      violations: violations.map(
        (one) => `${sentenceOf(one)} ${one.undo ? "That change is undone." : "Take that back."}`,
      ),
      restored: violations.flatMap(({ undo }) => undo ?? []),
      setAside: options.tests === "original" ? additions : [],
    };
    await writeJson(job.checkPath, record);
  }
  await applyCheckChanges(context.run.folder, record, [...record.restored, ...record.setAside]);
}

/** A job that found the check changed is no pass, whatever its exit code, and its output ends with the reason. */
export async function judgeCheck(
  context: TaskContext<JobCall>,
  job: JobFolder,
  options: CheckOptions,
  result: JobResult,
): Promise<CheckResult> {
  // A job that an older stepflow launched has no record.
  const { violations: before = [], setAside = [] } = readJson<CheckRecord>(job.checkPath) ?? {};
  const isOpen = result.ok && before.length === 0;
  const found = isOpen ? (await compare(context, options, { withPackages: true })).violations.map(sentenceOf) : before;
  if (found.length > 0) {
    const listed = found.slice(0, MAX_NAMED);
    await context.run.writer.warn(
      `"${context.task.options.label}" does not count, because the check was changed. ${listed.join(" ")}`,
    );
    const note = ["This run does not count, because the check was changed:", ...listed.map((one) => `- ${one}`), RULE];
    return { ...result, ok: false, output: `${result.output}\n[${note.join("\n")}]\n` };
  }
  if (setAside.length === 0) return result;
  if (result.ok) return { ...result, hasNewTests: true };
  const paths = someOf(setAside.map(({ path }) => path));
  const edited = setAside.filter(({ after }) => after !== null).map(({ path }) => path);
  if (edited.length > 0) {
    await context.run.writer.warn(
      `The check fails with ${someOf(edited)} as at the start, so the changes there cannot help it. If tests need to change, allow that with the option changeTests.`,
    );
  }
  return { ...result, output: `${result.output}\n[This ran without what was added to ${paths}. ${RULE}]\n` };
}
