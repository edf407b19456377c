import { randomUUID } from "node:crypto";
import { hasFault } from "../../project/remote-agents/errors.js";
import { messageOf } from "../../protocol/errors.js";
import type { RemoteAgent, Role } from "../../protocol/setup/roles.js";
import { someOf } from "../../protocol/text.js";
import type { Diagnosis } from "./diagnosis.js";

const TIMEOUT_MS = 10_000;

/** Asks for a task that does not exist, which costs nothing, and shows whether the address and the token are right. */
async function checkAgent(agent: RemoteAgent): Promise<Diagnosis> {
  const { endpoint, tokenEnv, skill } = agent;
  const { RemoteConnection } = await import("../../project/remote-agents/connection.js");
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const connection = await RemoteConnection.open(agent, signal);
  await connection
    .get(randomUUID(), signal)
    .catch((error: unknown) => {
      if (!hasFault(error, "unknown-task")) throw error;
    })
    .finally(() => connection.close());
  const skills = connection.card.skills.map(({ id }) => id);
  if (skill !== undefined && skills.length > 0 && !skills.includes(skill))
    return { status: "warning", text: `${endpoint} lists no skill "${skill}", but only ${someOf(skills, 20)}.` };
  return { status: "ok", text: `${endpoint} answers${tokenEnv ? ` to ${tokenEnv}` : ""}` };
}

/** One diagnosis for each role that is a remote agent. An untrusted one is not contacted. */
export function checkRemoteRoles(roles: Role[]): Promise<Diagnosis[]> {
  const checking = roles.flatMap(({ name, remote }) =>
    remote
      ? checkAgent(remote)
          .catch((error: unknown): Diagnosis => ({ status: "error", text: messageOf(error) }))
          .then(({ status, text }) => ({ status, text: `${name}: ${text}` }))
      : [],
  );
  return Promise.all(checking);
}
