import { installedBuildId } from "../engine/bundle.js";
import { packagePath, stepflowHome } from "../project/paths.js";
import { readJson } from "../project/system/files.js";
import { MACHINE } from "../project/system/machines.js";
import { isAlive, type ProcessIdentity } from "../project/system/processes.js";
import { digest } from "../protocol/digest.js";

/** The file by which commands find the host. */
export interface HostRecord extends ProcessIdentity {
  socket: string;
  installation: string;
}

export function hostPath(...parts: string[]): string {
  return stepflowHome("host", ...parts);
}

/** Machines may share a home folder, so each has its own record and socket. */
export function ownHostPath(extension: string): string {
  return hostPath(`${digest(MACHINE, 8)}.${extension}`);
}

/** Names this copy of stepflow. A host starts only workers of its own. */
export function thisInstallation(): string {
  return `${packagePath()}@${installedBuildId()}`;
}

export function runningHost(): HostRecord | undefined {
  const host = readJson<HostRecord>(ownHostPath("json"));
  return host && isAlive(host) ? host : undefined;
}
