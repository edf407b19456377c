import type { JsonObject } from "../../../../protocol/json.js";
import { DEFAULT_ROLE } from "../../../../protocol/setup/roles.js";
import { plural } from "../../../../protocol/text.js";
import type { CheckPolicy } from "../../../../protocol/work/calls.js";
import { send } from "../bridge.js";
import { requestOrThrow, type ScriptContext, valueOrThrow } from "../calls.js";
import { requestAgent } from "./agent.js";
import { type PinnedCheck, pin, readPolicy } from "./check.js";
import { ACCEPTED_PLAN, type IterationState, type Part, promptFor, type Round, SCHEMAS } from "./iterate-prompts.js";
import { Options } from "./options.js";

/** Five rounds go into every prompt, each with this much of its check's output. */
const CHECK_OUTPUT_CHARS = 4000;

type StopReason = "empty_objective" | "coverage_target" | "stagnation" | "max_iterations";

interface Loop extends IterationState {
  context: ScriptContext;
  roles: Record<Part, string>;
  maxIterations: number;
  target: number;
  stagnationLimit: number;
  evidencePath?: string;
  policy?: CheckPolicy;
  pinned?: PinnedCheck;
}

function readLoop(context: ScriptContext, given: unknown): Loop {
  const options = new Options("iterate", given);
  const spec = options.text("spec");
  if (!spec?.trim()) throw new TypeError('iterate() needs a spec: iterate({ spec: "what to build" }).');
  const isShare = (value: unknown): value is number => typeof value === "number" && value >= 0 && value <= 1;
  const policy = readPolicy(options);
  return {
    context,
    spec,
    rounds: [],
    roles: {
      planner: options.text("planner") ?? "planner",
      developer: options.text("developer") ?? DEFAULT_ROLE,
      qa: options.text("qa") ?? "review",
    },
    maxIterations: options.wholeNumber("maxIterations", 1, 100) ?? 20,
    target: options.read("stopWhenSpecCoverage", "a number from 0 to 1", isShare) ?? 0.95,
    stagnationLimit: options.wholeNumber("stagnationLimit", 1, 100) ?? 3,
    artifactPath: options.text("artifactPath"),
    evidencePath: options.text("evidencePath"),
    check: options.text("check"),
    // Without a policy, a check has the call id that it has in record format 1.
    policy: Object.values(policy).some(Boolean) ? policy : undefined,
  };
}

async function runPart(loop: Loop, part: Part, soFar: Partial<Round>): Promise<JsonObject> {
  const { context, roles, rounds, artifactPath } = loop;
  const writable = part !== "developer" ? [] : artifactPath === undefined ? undefined : [artifactPath];
  const options = { label: `${part} ${rounds.length + 1}`, agentType: roles[part], schema: SCHEMAS[part], writable };
  const accepted = part === "planner" ? ACCEPTED_PLAN : undefined;
  return valueOrThrow(await requestAgent(context, promptFor(part, loop, soFar), options, accepted)) as JsonObject;
}

async function runCheck({ pinned, rounds }: Loop): Promise<Round["check"]> {
  if (!pinned) return undefined;
  const { ok, exitCode, output, error } = await pinned.run({ label: `check ${rounds.length + 1}` });
  return { ok, exitCode, output: output.slice(-CHECK_OUTPUT_CHARS), error };
}

/** Returns `undefined` if the planner finds nothing to do. */
async function runRound(loop: Loop): Promise<Round | undefined> {
  const plan = await runPart(loop, "planner", {});
  if ((plan["objective"] as string).trim() === "") return undefined;
  const developer = await runPart(loop, "developer", { plan });
  const check = await runCheck(loop);
  const evidence = await runPart(loop, "qa", { plan, developer, check });
  const specCoverage = evidence["specCoverage"] as number;
  const coverageDelta = Number((specCoverage - (loop.rounds.at(-1)?.specCoverage ?? 0)).toFixed(6));
  return { iteration: loop.rounds.length + 1, plan, developer, evidence, specCoverage, coverageDelta, check };
}

async function runRounds(loop: Loop): Promise<StopReason> {
  const { context, rounds, check: command, evidencePath: path, policy } = loop;
  // Check that the evidence file can be written before paying for any agent.
  await requestOrThrow("iterate", { kind: "evidence", path });
  if (command !== undefined) loop.pinned = await pin(context, { kind: "job", command, policy });
  let best = 0;
  let withoutGain = 0;
  for (;;) {
    const round = await runRound(loop);
    if (!round) return "empty_objective";
    rounds.push(round);
    await requestOrThrow("iterate", { kind: "evidence", path, round: round as unknown as JsonObject });
    withoutGain = round.specCoverage > best ? 0 : withoutGain + 1;
    best = Math.max(best, round.specCoverage);
    if (round.specCoverage >= loop.target && round.check?.ok !== false) return "coverage_target";
    if (withoutGain >= loop.stagnationLimit) return "stagnation";
    if (rounds.length >= loop.maxIterations) return "max_iterations";
  }
}

export function iterate(context: ScriptContext, given: unknown): Promise<unknown> {
  const loop = readLoop(context, given);
  return runRounds(loop).then((stopReason) => {
    const { rounds } = loop;
    const specCoverage = rounds.at(-1)?.specCoverage ?? 0;
    const status = stopReason === "coverage_target" ? "completed" : "stopped";
    if (status === "stopped") {
      const failing = rounds.at(-1)?.check?.ok === false ? ", and its check fails" : "";
      const error = `It stopped short of its target (${stopReason}) after ${plural(rounds.length, "round")}. Coverage is ${specCoverage}${failing}.`;
      send({ type: "event", event: { type: "failure", label: "iterate", error } });
    }
    return { iterations: rounds.length, status, stopReason, specCoverage, evidence: rounds };
  });
}
