import { isAbsolute } from "node:path";
import { JOB_VARIABLE } from "../project/jobs.js";
import { cacheFolder, stepflowHome } from "../project/paths.js";

/** What a run inherits from the command that starts or resumes it. It holds keys, so it is never written to disk. */
export interface RunEnvironment {
  variables: NodeJS.ProcessEnv;
  umask: number;
  /** The path of the Node program. */
  node: string;
  /** The folder in which a worker is spawned. */
  startIn: string;
}

/** Variables that Node, the system or the engine's connection read when a process starts, and ignore later. */
const READ_AT_STARTUP = /^(NODE_|UV_|SSL_CERT_|OPENSSL_|LD_|DYLD_|TEMPORAL_|LC_|LANG$|STEPFLOW_HOME$)/;

/** Node resolves the paths in these when it starts, from its working directory. */
function mayNameRelativePath(): boolean {
  const { NODE_OPTIONS: options, NODE_EXTRA_CA_CERTS: certificates = "/" } = process.env;
  return Boolean(options) || !isAbsolute(certificates);
}

export function currentEnvironment(projectRoot: string): RunEnvironment {
  return {
    // A worker has another working directory, so these must be absolute.
    variables: {
      ...process.env,
      STEPFLOW_HOME: stepflowHome(),
      ...(process.env["STEPFLOW_CACHE_DIR"] && { STEPFLOW_CACHE_DIR: cacheFolder() }),
    },
    // With an argument, this would throw in a worker thread of a program that uses the library.
    umask: process.umask(),
    node: process.execPath,
    startIn: mayNameRelativePath() ? projectRoot : "/",
  };
}

/** The variables that a worker must be spawned with. A run that a job started is marked as that job's, and ends with it. */
export function startupVariables({ variables }: RunEnvironment): NodeJS.ProcessEnv {
  const names = Object.keys(variables).filter((name) => READ_AT_STARTUP.test(name) || name === JOB_VARIABLE);
  return Object.fromEntries(names.sort().map((name) => [name, variables[name]]));
}

/** Gives this process the run's environment in place of its own. */
export function adoptEnvironment({ variables, umask }: RunEnvironment): void {
  for (const name of Object.keys(process.env)) if (!(name in variables)) Reflect.deleteProperty(process.env, name);
  Object.assign(process.env, variables);
  process.umask(umask);
}

/** For a command whose user's environment is lost. `variables` hold no secret, so they may have been stored. */
export function plainEnvironment(variables: NodeJS.ProcessEnv): RunEnvironment {
  return {
    variables: { ...variables, STEPFLOW_HOME: stepflowHome() },
    umask: 0o077,
    node: process.execPath,
    startIn: "/",
  };
}
