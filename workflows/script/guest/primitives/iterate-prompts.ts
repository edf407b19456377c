import type { JsonObject } from "../../../../protocol/json.js";
import type { JobResult } from "../../../../protocol/work/calls.js";

const ROUNDS_SHOWN = 5;

export interface Round {
  iteration: number;
  plan: JsonObject;
  developer: JsonObject;
  /** What QA found. */
  evidence: JsonObject;
  specCoverage: number;
  coverageDelta: number;
  check?: Omit<JobResult, "logPath">;
}

export interface IterationState {
  spec: string;
  artifactPath?: string;
  check?: string;
  rounds: Round[];
}

const text = (description: string): JsonObject => ({ type: "string", description });
const texts = (description: string): JsonObject => ({ type: "array", items: { type: "string" }, description });
const object = (properties: JsonObject): JsonObject => ({
  type: "object",
  properties,
  required: Object.keys(properties),
});

const PLAN = {
  objective: text("What this round achieves, in one sentence. Empty if no work is left that could be done."),
  taskSpecification: text("What to change and where, in enough detail to act on"),
  preservationConstraints: texts("What works now and must keep working"),
  validationRequirements: texts("How to tell that the objective is met"),
};

/** A planner that was written for Step Code gives a list of tasks, and a `rationale` besides. */
export const ACCEPTED_PLAN = object({
  ...PLAN,
  taskSpecification: {
    type: ["string", "array"],
    items: {
      type: "object",
      properties: { task: text("What to do"), filesLikely: texts("Where") },
      required: ["task"],
    },
  },
});

/**
 * The schemas and prompts are part of the calls' ids, so changing them makes resumed runs pay for those calls again.
 */
export const SCHEMAS = {
  planner: object(PLAN),
  developer: object({
    filesChanged: texts("Their paths"),
    selfTestsPassed: texts("The checks that you ran and that passed"),
    selfTestsFailed: texts("The checks that you ran and that failed"),
    designDecisions: texts("Choices that a reviewer should know of"),
    handoff: text("What QA should look at, and what is unfinished"),
  }),
  qa: object({
    verifiedBehaviors: texts("What you saw working for yourself"),
    unresolvedGaps: texts("What the spec asks for that is missing or wrong"),
    prioritizedTaskScope: texts("What to do next, the most important first"),
    specCoverage: { type: "number", minimum: 0, maximum: 1, description: "The share of the spec that you verified" },
  }),
};

const INSTRUCTIONS = {
  planner:
    "You are the planner. Study the work as it stands, and plan the one next step that brings it closest to the spec. Change nothing.",
  developer: "You are the developer. Carry out the plan of this round, and test what you change.",
  qa: "You are QA. Find out for yourself how much of the whole spec is met: the developer's report is only a claim. Change nothing.",
};

export type Part = keyof typeof INSTRUCTIONS;

/** `soFar` holds the results of the earlier parts of the current round. */
export function promptFor(
  part: Part,
  { spec, artifactPath, check, rounds }: IterationState,
  soFar: Partial<Round>,
): string {
  const sections = [
    `${INSTRUCTIONS[part]} This is round ${rounds.length + 1}.`,
    artifactPath && `The work is in ${artifactPath}.`,
    check && `The work is not done until this command passes: ${check}`,
    `# Spec\n\n${spec}`,
    rounds.length > 0 &&
      `# The latest rounds\n\n${rounds
        .slice(-ROUNDS_SHOWN)
        .map((round) => JSON.stringify(round))
        .join("\n")}`,
    part !== "planner" && `# This round so far\n\n${JSON.stringify(soFar)}`,
  ];
  return sections.filter(Boolean).join("\n\n");
}
