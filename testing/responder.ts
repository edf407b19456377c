import { join, relative } from "node:path";
import { rehearseAgent } from "../activities/agent/rehearsal.js";
import { findPlace } from "../activities/findings/place.js";
import { findTestCommand } from "../activities/findings/test-command.js";
import { listFiles } from "../activities/listing.js";
import type { FileReader } from "../activities/run-context.js";
import { loadChildScript } from "../activities/script-calls.js";
import { loadRoles } from "../agents/roles.js";
import { projectRoot } from "../project/paths.js";
import { loadPlugins } from "../project/plugins/load.js";
import { RECORD_FOLDERS } from "../project/records/run-folder.js";
import { rehearseCall, rehearseJob } from "../protocol/rehearsal/outcomes.js";
import type { Permissions } from "../protocol/setup/permissions.js";
import { rolesIn } from "../protocol/setup/role-names.js";
import type { Role } from "../protocol/setup/roles.js";
import { type Call, completedWith, type Outcome } from "../protocol/work/calls.js";
import type { Task } from "../protocol/work/tasks.js";
import { worktreeKey } from "../protocol/work/workspaces.js";

/** Gives each call the outcome that it has in a rehearsal, but with no worker and no records. */
export class Responder {
  private readonly run: FileReader;
  private readonly warn: (text: string) => void;
  private roles: Role[] | undefined;

  constructor(cwd: string, warn: (text: string) => void) {
    this.warn = warn;
    const root = projectRoot(cwd);
    const folder = { projectRoot: root, path: join(root, RECORD_FOLDERS.run, "test"), isSession: false };
    const directory = relative(root, cwd);
    // The user's own rules are left out, so that a test gives the same result on every machine.
    const permissions: Permissions = { preset: "approve-for-me", onApproval: "deny", allow: [], deny: [] };
    this.run = { cwd, folder, setup: { directory, permissions } };
  }

  async outcomeOf(task: Task<Call>): Promise<Outcome> {
    const { run } = this;
    const { cwd } = run;
    const { call } = task;
    const rehearsed = rehearseCall(task);
    if (rehearsed) return rehearsed;
    switch (call.kind) {
      case "agent":
        this.roles ??= rolesIn(loadRoles(cwd, loadPlugins({ cwd })).roles);
        return rehearseAgent({ ...task, call }, this.roles);
      case "job":
        return rehearseJob({ ...task, call });
      case "script":
        return loadChildScript(run, call, this.warn);
      case "listing":
        return listFiles(run, call);
      case "place":
        return findPlace(run, call);
      case "test-command":
        return completedWith(findTestCommand(cwd) ?? null);
      case "worktree": {
        const key = worktreeKey(call.worktree);
        return completedWith({ path: `/worktrees/${key}`, branch: `stepflow/test/${key}` });
      }
      default:
        return completedWith(null);
    }
  }
}
