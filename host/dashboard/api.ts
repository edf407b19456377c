import type { RunEnvironment } from "../environment.js";

/** What commands and the dashboard's process ask of the host. */
export interface DashboardHostApi {
  /** Returns the dashboard's address, with its token. What the page starts or resumes gets this environment. */
  openDashboard(environment: RunEnvironment): Promise<string>;
  /** The caller is the dashboard's process. It has an environment if an earlier host gave it one. */
  registerDashboard(installation: string, environment: RunEnvironment | null): void;
}

/** What the host asks of the dashboard's process. */
export interface DashboardApi {
  adopt(environment: RunEnvironment): void;
  /** The address with a token that is valid from now on. */
  url(): Promise<string>;
}
