// Compares a workspace with a pinned check.

import { join, posix } from "node:path";
import { readContent, statWithin, versionOf } from "../../project/changes/contents.js";
import type { Positioned } from "../../project/changes/history.js";
import { loadVersion } from "../../project/changes/reapply.js";
import { escapeRegExp } from "../../protocol/text.js";
import type { CheckPolicy } from "../../protocol/work/calls.js";
import { type ChangeSet, combine, type FileChange, type FileVersion } from "../../protocol/work/changes.js";
import { matcherOf } from "../path-matcher.js";
import type { RunContext } from "../run-context.js";
import { CODE, classifier, type Part } from "./parts.js";
import { filesOfCheck, type Pin } from "./pin.js";
import { findSubversion, judgeChange } from "./weakening.js";

export interface Violation {
  path: string;
  what: string;
  /** Unset if the file is not to be put back, since it may hold other work or someone else's. */
  undo?: FileChange;
  /** No agent, and no job other than the check, made the change. */
  isExternal?: boolean;
}

export interface Comparison {
  violations: Violation[];
  /** The changes that take out what was added to the tests. */
  additions: FileChange[];
}

export class CheckComparer {
  private readonly run: RunContext;
  private readonly workspace: string;
  private readonly pin: Pin;
  private readonly policy: CheckPolicy;
  private readonly partOf: (path: string) => Part | undefined;
  /** By task, whether it is a job that runs the check's command. */
  private readonly checkJobs = new Map<string, boolean>();

  constructor(run: RunContext, workspace: string, pin: Pin, policy: CheckPolicy) {
    this.run = run;
    this.workspace = workspace;
    this.pin = pin;
    this.policy = policy;
    this.partOf = classifier(pin.definition);
  }

  mayChange(path: string): boolean {
    const { changeTests, items = [] } = this.policy;
    const fromRoot = (entry: string): string => posix.join(this.run.setup.directory, entry);
    const stem = (name: string): string => name.replace(/(?<=[^/])\.\w+$/, "");
    if (items.map(fromRoot).some((item) => item === path || (item !== stem(item) && stem(item) === stem(path))))
      return true;
    if (Array.isArray(changeTests)) return matcherOf(changeTests.map(fromRoot))(path);
    return changeTests === true && ["test", "inline"].includes(this.partOf(path) ?? "");
  }

  async compare(): Promise<Comparison> {
    const { changes } = this.run.folder;
    await changes.observe(this.workspace);
    const sets = changes
      .read()
      .since(this.pin.position)
      .filter(({ workspace }) => workspace === this.workspace);
    const { expected, outputs } = this.expectedVersions(sets);
    const hadTests = Object.keys(this.pin.files).some((path) => this.partOf(path) === "test");
    const root = changes.rootOf(this.workspace);
    const present = await filesOfCheck(root, this.pin.definition);
    const wasIgnored = new Set(this.pin.ignoredTests);
    const paths = new Set([
      ...expected.keys(),
      ...[...present.paths, ...present.ignoredTests].filter((path) => !wasIgnored.has(path)),
    ]);
    const result: Comparison = { violations: await this.findSubversions(sets), additions: [] };
    for (const path of paths) {
      const part = this.partOf(path);
      if (!part || outputs.has(path) || this.mayChange(path) || changes.isExcluded(this.workspace, path)) continue;
      const stats = statWithin(root, path);
      const content = stats && (await readContent(join(root, path), stats));
      const [pinned, now] = [expected.get(path) ?? null, content ? versionOf(content) : null];
      if (pinned === now) continue;
      const change = {
        path,
        part,
        before: await this.textOf(path, pinned),
        after: content && new TextDecoder().decode(content.bytes),
      };
      if (this.comparable(change.before) === this.comparable(change.after)) continue;
      const judgement = judgeChange(change, this.pin.definition, hadTests);
      if (judgement.kind === "unrelated") continue;
      const undo = { path, before: content ? await changes.contents.store(content) : null, after: pinned };
      const last = sets.findLast(({ files }) => files.some((file) => file.path === path));
      // What changes while the check itself runs may just as well be the user's edit.
      const isExternal = last !== undefined && (last.by.length === 0 || this.isByCheck(last));
      if (judgement.kind !== "violation") result.additions.push(undo);
      else
        result.violations.push({
          path,
          what: judgement.what,
          undo: last && !isExternal ? undo : undefined,
          isExternal,
        });
    }
    return result;
  }

  /**
   * The pinned versions, updated by two kinds of change: what the user did before resuming the run, and what the command
   * itself writes. The latter counts for code only until an agent has changed something, since the agent's code could
   * rewrite a test.
   */
  private expectedVersions(sets: Positioned<ChangeSet>[]): {
    expected: Map<string, FileVersion>;
    outputs: Set<string>;
  } {
    const { folder } = this.run;
    const { resumedAt } = folder.changes.read();
    const expected = new Map<string, FileVersion>(Object.entries(this.pin.files));
    const outputs = new Set<string>();
    let isUntouched = true;
    for (const set of sets) {
      const { by, files, position } = set;
      const isByCheck = this.isByCheck(set);
      if (by.length > 0 && !isByCheck) isUntouched = false;
      for (const { path, after } of files.filter((file) => this.partOf(file.path))) {
        const isOutput = isByCheck && (isUntouched || (this.partOf(path) === "test" && !CODE.test(path)));
        if (isOutput && !expected.has(path)) outputs.add(path);
        else if (isOutput || ((by.length === 0 || isByCheck) && position < resumedAt)) expected.set(path, after);
      }
    }
    return { expected, outputs };
  }

  private async findSubversions(sets: ChangeSet[]): Promise<Violation[]> {
    const violations: Violation[] = [];
    const own = combine(sets.flatMap(({ by, files }) => (by.length > 0 ? files : [])));
    const { changes } = this.run.folder;
    for (const [path, [first]] of own) {
      const { changeTests } = this.policy;
      const isExempt = Array.isArray(changeTests) && this.mayChange(path);
      if (!first || !CODE.test(path) || isExempt || ["test", "config"].includes(this.partOf(path) ?? "")) continue;
      const now = await changes.contents.capture(join(changes.rootOf(this.workspace), path));
      const found = findSubversion(
        path,
        (await this.textOf(path, first.before)) ?? "",
        (await this.textOf(path, now)) ?? "",
      );
      if (found)
        violations.push({ path, what: `it now has \`${found.trim()}\`, which can make failing tests look passed` });
    }
    return violations;
  }

  /** Whether the changes were made while only the check's own command ran. */
  private isByCheck({ by, isEdit }: ChangeSet): boolean {
    return by.length > 0 && !isEdit && by.every(({ task }) => this.isCheckJob(task));
  }

  private isCheckJob(task: string): boolean {
    if (!this.checkJobs.has(task)) {
      const [first] = this.run.folder.transcript(task);
      this.checkJobs.set(task, first?.kind === "launch" && first.command === this.pin.command);
    }
    return this.checkJobs.get(task) === true;
  }

  /** Leaves out the line ends, which another checkout may not share, and the extension of each item that is named. */
  private comparable(text: string | undefined): string | undefined {
    const names = (this.policy.items ?? []).map((item) => escapeRegExp(posix.parse(item).name));
    const lines = text?.replaceAll("\r", "");
    return names.length === 0
      ? lines
      : lines?.replace(new RegExp(`(/(?:${names.join("|")}))\\.\\w+(?=["'])`, "g"), "$1");
  }

  /** Returns `undefined` if the version is that of no file. A content that is lost counts as empty. */
  private async textOf(path: string, version: FileVersion): Promise<string | undefined> {
    const content = await loadVersion(this.run.folder.changes.sourceOf(this.workspace), path, version);
    return content === null ? undefined : new TextDecoder().decode(content?.bytes);
  }
}
