export const meta = {
  description: "Plans, builds and checks in rounds, until a spec is met and the tests pass",
  whenToUse: 'args: { "spec": "...", "check": "npm test" }',
};

const { spec = "Do what SPEC.md says.", check = "npm test" } = (args ?? {}) as { spec?: string; check?: string };

const { stopReason, evidence } = await iterate({ spec, check, maxIterations: 8 });
const last: Stepflow.Round | undefined = evidence.at(-1);
return { stopReason, gaps: last?.evidence.unresolvedGaps };
