import type { ProofStep, Verdict } from "../../../../protocol/findings/proof.js";
import { requestOrThrow, type ScriptContext } from "../calls.js";
import { show } from "../errors.js";
import { Options } from "./options.js";
import { runProof } from "./proof.js";

interface TestCommand {
  command: string | null;
  status: "passes" | "fails" | "unsteady" | "not run" | "none";
  reason: string;
  durationMs: number;
}

function judge(command: string, { status, reason, evidence }: Verdict): Pick<TestCommand, "status" | "reason"> {
  const name = `\`${command}\``;
  if (status === "proved") return { status: "passes", reason: `${name} passed twice.` };
  if (evidence.at(-1)?.exitCode === null) return { status: "not run", reason: `${name} could not be run. ${reason}` };
  if (evidence.length > 1) return { status: "unsteady", reason: `${name} is not steady: it passed, and then failed.` };
  const place = "a scratch worktree, which has node_modules but nothing else that git ignores";
  return { status: "fails", reason: `${name} fails in ${place}.` };
}

/** Finds the test command unless it is given, and tries it twice. */
export async function testCommand(context: ScriptContext, given: unknown, more: unknown): Promise<TestCommand> {
  if (typeof (given ?? "") !== "string" || (typeof given === "string" && given.trim() === ""))
    throw new TypeError(
      `The test command must be text, such as "npm test", not ${show(given).trim() || "empty text"}.`,
    );
  const options = new Options("testCommand", more);
  const shown = { label: "try the tests", phase: options.displayText("phase") ?? context.phase };
  const [base, timeoutMs] = [options.text("base"), options.timeout()];
  const command = (given ?? (await requestOrThrow("testCommand", { kind: "test-command" }))) as string | null;
  if (command === null) return { command, status: "none", reason: "No test command was found.", durationMs: 0 };
  const step: ProofStep = { command, expect: "pass", base, timeoutMs };
  const verdict = await runProof([step, step], shown);
  const durationMs = Math.max(...verdict.evidence.map((result) => result.durationMs));
  return { command, ...judge(command, verdict), durationMs };
}
