import { type Finding, SEVERITIES, type Severity } from "../../../../protocol/findings/finding.js";
import type { ProofStep, Verdict } from "../../../../protocol/findings/proof.js";
import { MAX_QUOTE_CHARS } from "../../../../protocol/findings/quote.js";
import { headline } from "../../../../protocol/text.js";
import type { Place, PlaceCall } from "../../../../protocol/work/calls.js";
import { send } from "../bridge.js";
import { requestOrThrow, type ScriptContext } from "../calls.js";
import { Options } from "./options.js";
import { readProof, runProof, type Shown } from "./proof.js";

interface Claim extends Pick<Finding, "title" | "severity" | "rule" | "detail" | "proof"> {
  call: PlaceCall;
  shown: Shown;
}

let calls = 0;

function readClaim(context: ScriptContext, given: unknown): Claim {
  const options = new Options("finding", given);
  const [title, path] = [options.text("title"), options.text("path")];
  if (!title?.trim() || !path)
    throw new TypeError('finding() needs a title and a path: finding({ title: "What is wrong", path: "src/a.js" }).');
  const isSeverity = (value: unknown): value is Severity => SEVERITIES.some((level) => level === value);
  const isQuote = (value: unknown): value is string => typeof value === "string" && value.length <= MAX_QUOTE_CHARS;
  const quote = options.read("quote", "text of at most 10,000 characters", isQuote);
  const line = options.read("line", "a whole number", (value): value is number => Number.isInteger(value));
  const proof = options.read("proof", "a step or a list of steps", (value) => typeof value === "object");
  const rule = options.text("rule") ?? context.script.name;
  return {
    title,
    severity: options.read("severity", `one of ${SEVERITIES.join(", ")}`, isSeverity) ?? "medium",
    rule,
    detail: options.text("detail") ?? "",
    proof: proof ? readProof(proof) : null,
    call: {
      kind: "place",
      rule,
      path,
      line,
      quote: quote?.trim() ? quote : undefined,
      revision: options.text("revision"),
    },
    shown: { label: `prove ${headline(title, 60)}`, phase: options.displayText("phase") ?? context.phase },
  };
}

async function judge({ missing, unchecked }: Place, proof: ProofStep[] | null, shown: Shown): Promise<Verdict> {
  if (missing !== undefined) return { status: "refuted", reason: missing, evidence: [] };
  if (unchecked === undefined && proof) return runProof(proof, shown);
  return { status: "unproved", reason: unchecked ?? "It has no proof.", evidence: [] };
}

async function record({ call, shown, proof, ...claim }: Claim, index: number): Promise<Finding> {
  const place = (await requestOrThrow(`finding ${headline(claim.title, 60)}`, call)) as Place;
  const { path, line = null, endLine = null, fingerprint, directory } = place;
  const found: Finding = {
    ...claim,
    path,
    line,
    endLine,
    quote: call.quote ?? null,
    revision: call.revision,
    directory,
    proof,
    ...(await judge(place, proof, shown)),
    fingerprint,
  };
  send({ type: "event", event: { type: "finding", index, finding: found } });
  const withdraw = (): void => void send({ type: "event", event: { type: "finding", index, finding: null } });
  return Object.defineProperty(found, "withdraw", { value: withdraw });
}

export function finding(context: ScriptContext, given: unknown): Promise<Finding> {
  return record(readClaim(context, given), calls++);
}
