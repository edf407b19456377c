// What starting and resuming a run must do about the roles that are remote agents.
import { accessProblem } from "../../project/remote-agents/access.js";
import { reviewModule } from "../../project/scripts/review.js";
import { SCRIPT_FILE } from "../../project/scripts/saved.js";
import { UsageError } from "../../protocol/errors.js";
import type { RunSetup } from "../../protocol/runs/run.js";
import type { ModelSetup } from "../../protocol/setup/models.js";
import { findRole, rolesIn } from "../../protocol/setup/role-names.js";
import type { RemoteAgent, Role } from "../../protocol/setup/roles.js";

/** Has the tokens masked, and kept from commands, as the models' keys are. An untrusted role cannot hide a variable. */
export function withTokenVariables(models: ModelSetup, roles: Role[]): ModelSetup {
  const tokens = roles.flatMap(({ remote }) => (remote?.tokenEnv && !remote.refusal ? [remote.tokenEnv] : []));
  return { ...models, keyVariables: [...new Set([...models.keyVariables, ...tokens])] };
}

/** Where a token goes is decided by the files and the trust of today, and never by a run's records. */
export function withCurrentRemote(role: Role, current: Role[]): Role {
  const { remote, name, source } = role;
  if (!remote) return role;
  const now = current.find((one) => one.name === name && one.source === source);
  if (now?.remote) return { ...role, remote: now.remote, warnings: now.warnings };
  return {
    ...role,
    remote: { ...remote, refusal: `The remote role ${name} is gone. Put it back, or start a new run.` },
  };
}

/** The remote agents that the script names. A name that it computes is known only once it runs. */
export function remoteAgentsOf({ script, roles }: RunSetup): RemoteAgent[] {
  if (!roles.some(({ remote }) => remote)) return [];
  const imported = Object.entries(script.modules?.sources ?? {}).filter(([path]) => SCRIPT_FILE.test(path));
  const diagnostics = [[script.file, script.code] as const, ...imported].flatMap(([path, text]) =>
    reviewModule(text, path),
  );
  return diagnostics.flatMap(({ kind, text }) => (kind === "role" && findRole(rolesIn(roles), text)?.remote) || []);
}

/** Refuses a run that would get as far as a remote agent, and then lack the trust or the token for it. */
export function checkRemoteAgents(setup: RunSetup): void {
  const problems = new Set(remoteAgentsOf(setup).flatMap((agent) => accessProblem(agent) ?? []));
  if (problems.size > 0) throw new UsageError([...problems].join("\n"));
}
