// What a script can use without importing it. docs/scripts.md says how to point an editor at this file.

declare namespace Stepflow {
  /** A JSON Schema. */
  interface Schema {
    readonly [keyword: string]: unknown;
  }

  /** A schema of zod, or of another library that follows Standard Schema. */
  interface StandardSchema<Output = unknown> {
    readonly "~standard": { readonly types?: { readonly output: Output } | undefined };
  }

  interface Scalars {
    string: string;
    number: number;
    integer: number;
    boolean: boolean;
    null: null;
  }

  /** A schema stored in a variable loses the literal names in `required`, so all of its properties become optional. */
  type RequiredBy<S> = S extends { required: readonly (infer Key)[] } ? (string extends Key ? never : Key) : never;

  /** The value that a schema describes, as far as `enum`, `properties`, `items` and `type` tell. */
  type ValueOf<S> = S extends { enum: readonly (infer Choice)[] }
    ? Choice
    : S extends { properties: infer P }
      ? { -readonly [K in keyof P & RequiredBy<S>]: ValueOf<P[K]> } & { -readonly [K in keyof P]?: ValueOf<P[K]> }
      : S extends { items: infer Item }
        ? ValueOf<Item>[]
        : S extends { type: infer Type extends keyof Scalars }
          ? Scalars[Type]
          : unknown;

  /** The value that a schema of args describes. A property that has a `default` is always there. */
  type WithDefaults<S> = S extends { properties: infer P }
    ? ValueOf<S> & { -readonly [K in keyof P as P[K] extends { default: unknown } ? K : never]: ValueOf<P[K]> }
    : ValueOf<S>;

  /** The type of a script's args: `Stepflow.Args<typeof meta>`, where `meta` is declared `as const`. */
  type Args<Meta extends { args: Schema }> = WithDefaults<Meta["args"]>;

  interface TaskOptions {
    /** How the task is shown. */
    label?: string;
    /** Overrides the phase that `phase()` last set. */
    phase?: string;
    timeoutMs?: number;
  }

  interface AgentOptions extends TaskOptions {
    /** The agent's role, from `stepflow agents`. Default `general`. */
    agentType?: "general" | "explore" | "review" | "planner" | (string & {});
    /** A JSON Schema or a zod schema for the answer. The agent is asked to correct an answer that does not match. */
    schema?: Schema | StandardSchema;
    /** `provider/id`, or an alias under `[models]`. */
    model?: string;
    effort?: "low" | "medium" | "high" | (string & {});
    /** Attempts at an answer that fits the schema. Default 3. */
    retries?: number;
    /** Gives the agent a git worktree of its own. */
    isolation?: "worktree";
    /** A shared worktree, or its name. */
    worktree?: Worktree | string;
    /** Restricts the role's tools to this profile or list. */
    toolProfile?: "planner" | "developer" | "qa" | readonly string[];
    disallowedTools?: readonly string[];
    /** Paths that the agent cannot change. */
    readOnly?: readonly string[];
    /** The only paths that the agent can change. */
    writable?: readonly string[];
    /** Whether the agent's requests may be answered from the replies of earlier runs. Default: `meta.reuse`. */
    reuse?: boolean;
  }

  interface JobOptions extends TaskOptions {
    cwd?: string;
    env?: Record<string, string | number | boolean>;
    worktree?: Worktree | string;
    /** The command is safe to launch again if its process is lost. */
    rerun?: boolean;
  }

  interface JobResult {
    ok: boolean;
    /** `null` if the command did not finish, and then `error` says why. */
    exitCode: number | null;
    /** The tail of the output. The complete output is at `logPath`. */
    output: string;
    logPath: string | null;
    error?: string;
  }

  interface AskOptions<Fallback = string> extends TaskOptions {
    choices?: readonly string[];
    /** The answer if `timeoutMs` runs out. */
    default?: Fallback;
  }

  interface WorktreeOptions {
    /** A command to run in the new worktree first. The files that it creates are never merged. */
    setup?: string;
    /**
     * Where the worktree starts: "integration" for the work merged so far, "working" for your checkout with its
     * uncommitted changes, or a branch, tag or commit. Default: the commit that was HEAD when the run started.
     */
    base?: "integration" | "working" | (string & {});
  }

  interface Worktree {
    name: string;
    path: string;
    branch: string;
    /** A patch of all changes in the worktree since its base. */
    diff(): Promise<string>;
    /** Merges the worktree into the run's integration branch, never into your checkout. */
    merge(): Promise<{ ok: true; branch: string } | { ok: false; conflicts: string[] }>;
  }

  interface CheckPolicy {
    /** `true` lets every test change. A list of paths and globs lets just those change. */
    changeTests?: boolean | readonly string[];
    /** More paths and globs that are part of the check. */
    protect?: readonly string[];
  }

  interface PinCheckOptions extends CheckPolicy, Pick<JobOptions, "cwd" | "env" | "worktree"> {
    /** Files that may be changed, even if they are tests. */
    items?: readonly string[];
  }

  interface PinnedCheck {
    /** `ok` only if the command passes against the check as it was pinned. Otherwise `output` ends with the reason. */
    run(options?: TaskOptions): Promise<JobResult>;
  }

  /** A command with its expected outcome, which runs in a scratch worktree of its own. */
  interface ProofStep {
    command: string;
    expect: "pass" | "fail";
    /** Text that the command must print. */
    output?: string;
    /** A commit to start from. Default: your files as they are. */
    base?: string;
    /** As `git diff` prints it. */
    patch?: string;
    /** New files, by path. */
    files?: Record<string, string>;
    edits?: readonly { path: string; search: string; replace: string; line?: number }[];
    timeoutMs?: number;
  }

  type Proof = ProofStep | readonly ProofStep[];

  interface Verdict {
    status: "proved" | "refuted" | "unproved";
    reason: string;
    evidence: {
      command: string;
      expect: "pass" | "fail";
      base?: string;
      exitCode: number | null;
      output: string;
      durationMs: number;
    }[];
  }

  interface Claim {
    title: string;
    path: string;
    /** Default `medium`. */
    severity?: "critical" | "high" | "medium" | "low" | "info";
    /** The kind of finding. Default: the script's name. */
    rule?: string;
    line?: number;
    /** Text that must be in the file. */
    quote?: string;
    detail?: string;
    proof?: Proof;
    /** The commit in which the place is looked up. Default: your files as they are. */
    revision?: string;
    phase?: string;
  }

  interface Finding extends Verdict, Required<Pick<Claim, "title" | "severity" | "rule" | "detail">> {
    /** Relative to the project's root. */
    path: string;
    /** Corrected from the quote. */
    line: number | null;
    endLine: number | null;
    quote: string | null;
    proof: ProofStep[] | null;
    fingerprint: string;
    /** Takes the finding out of the report. */
    withdraw(): void;
  }

  type ProveOptions = Pick<TaskOptions, "label" | "phase">;

  type TestCommandOptions = Pick<ProofStep, "base" | "timeoutMs"> & Pick<TaskOptions, "phase">;

  interface TestCommand {
    command: string | null;
    status: "passes" | "fails" | "unsteady" | "not run" | "none";
    reason: string;
    durationMs: number;
  }

  interface IterateOptions extends CheckPolicy {
    spec: string;
    /** Default 20. */
    maxIterations?: number;
    /** Default 0.95. */
    stopWhenSpecCoverage?: number;
    /** Rounds without a gain in coverage. Default 3. */
    stagnationLimit?: number;
    planner?: string;
    developer?: string;
    qa?: string;
    /** The only place where the developer may write. */
    artifactPath?: string;
    evidencePath?: string;
    /** A command that must pass, whatever QA claims. */
    check?: string;
  }

  interface Round {
    iteration: number;
    plan: {
      objective: string;
      /** A list, along with `rationale`, only if the planner role answers in Step Code's format. */
      taskSpecification: string | { task: string; filesLikely?: string[] }[];
      rationale?: string;
      preservationConstraints: string[];
      validationRequirements: string[];
    };
    developer: {
      filesChanged: string[];
      selfTestsPassed: string[];
      selfTestsFailed: string[];
      designDecisions: string[];
      handoff: string;
    };
    evidence: {
      verifiedBehaviors: string[];
      unresolvedGaps: string[];
      prioritizedTaskScope: string[];
      specCoverage: number;
    };
    specCoverage: number;
    coverageDelta: number;
    check?: Omit<JobResult, "logPath">;
  }

  interface IterateResult {
    iterations: number;
    status: "completed" | "stopped";
    stopReason: "empty_objective" | "coverage_target" | "stagnation" | "max_iterations";
    specCoverage: number;
    evidence: Round[];
  }

  type Stage<Previous, Item, Next> = (previous: Previous, item: Item, index: number) => Next | Promise<Next>;

  type ResultOf<Task> = Awaited<Task extends () => infer Result ? Result : Task> | null;
}

/** `--args` as JSON if it parses, else as text. `undefined` if there is none. */
declare const args: unknown;

/** Counts the input and output tokens of the results received so far. `total` is `null` without a token budget. */
declare const budget: { readonly total: number | null; spent(): number; remaining(): number };

/** Labels the calls that follow. */
declare function phase(title: string): void;

/** Adds a line to the run's events. */
declare function log(...parts: unknown[]): void;

/** The agent's answer as the schema parses it, or `null` if the agent failed or was skipped. */
declare function agent<Output>(
  prompt: string,
  options: Stepflow.AgentOptions & { schema: Stepflow.StandardSchema<Output> },
): Promise<Output | null>;
/** The agent's answer in the shape of the schema, or `null` if it failed or was skipped. */
declare function agent<const S extends Stepflow.Schema>(
  prompt: string,
  options: Stepflow.AgentOptions & { schema: S },
): Promise<Stepflow.ValueOf<S> | null>;
/** The agent's final text, or `null` if it failed or was skipped. */
declare function agent(prompt: string, options?: Stepflow.AgentOptions): Promise<string | null>;

/** Runs a bash command, with no model. An exit code other than 0 is a result, not a failure. */
declare function job(command: string, options?: Stepflow.JobOptions): Promise<Stepflow.JobResult>;

/** The files under a folder that git does not ignore, sorted by path. Default: the working directory. */
declare function listFiles(folder?: string): Promise<{ path: string; bytes: number }[]>;

/** Records a claim about the code in the run's report, and checks its place and its proof. */
declare function finding(claim: Stepflow.Claim): Promise<Stepflow.Finding>;

/** Runs a proof, and records no finding. */
declare function prove(proof: Stepflow.Proof, options?: Stepflow.ProveOptions): Promise<Stepflow.Verdict>;

/** Finds the test command unless it is given, and runs it twice in a scratch worktree. */
declare function testCommand(command?: string, options?: Stepflow.TestCommandOptions): Promise<Stepflow.TestCommand>;

/** Records a command's tests, config and scripts, so that changing them cannot make it pass. */
declare function pinCheck(command: string, options?: Stepflow.PinCheckOptions): Promise<Stepflow.PinnedCheck>;

/** Waits for a person's answer, while the rest of the script goes on. */
declare function ask<Fallback extends string | number | boolean = string>(
  question: string,
  options?: Stepflow.AskOptions<Fallback>,
): Promise<string | Fallback | null>;

/** Runs functions or promises at once, and waits for all. The results are in order, with `null` for one that threw. */
declare function parallel<const Tasks extends readonly unknown[]>(
  tasks: Tasks,
): Promise<{ -readonly [Index in keyof Tasks]: Stepflow.ResultOf<Tasks[Index]> }>;

/** Takes each item through the stages, with no barrier between them. A throw or a `null` ends that item. */
declare function pipeline<Item, A>(items: Iterable<Item>, first: Stepflow.Stage<Item, Item, A>): Promise<(A | null)[]>;
declare function pipeline<Item, A, B>(
  items: Iterable<Item>,
  first: Stepflow.Stage<Item, Item, A>,
  second: Stepflow.Stage<Exclude<A, null>, Item, B>,
): Promise<(B | null)[]>;
declare function pipeline<Item, A, B, C>(
  items: Iterable<Item>,
  first: Stepflow.Stage<Item, Item, A>,
  second: Stepflow.Stage<Exclude<A, null>, Item, B>,
  third: Stepflow.Stage<Exclude<B, null>, Item, C>,
): Promise<(C | null)[]>;
declare function pipeline<Item>(
  items: Iterable<Item>,
  ...stages: Stepflow.Stage<unknown, Item, unknown>[]
): Promise<unknown[]>;

/** Rounds of planner, developer and QA, until the spec is covered. */
declare function iterate(options: Stepflow.IterateOptions): Promise<Stepflow.IterateResult>;

/** Runs another script in the same run, one level deep. */
declare function workflow(script: string | { scriptPath: string }, args?: unknown): Promise<unknown>;

/** A git worktree that calls can share. It lies outside your checkout, and has the checkout's node_modules. */
declare function worktree(name: string, options?: Stepflow.WorktreeOptions): Promise<Stepflow.Worktree>;

/** A durable timer, which survives a crash. */
declare function sleep(ms: number): Promise<void>;

declare module "*.md" {
  const text: string;
  export default text;
}

declare module "*.txt" {
  const text: string;
  export default text;
}
