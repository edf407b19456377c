// `stepflow prove`: runs kept proofs again, as a run of its own.
import { join } from "node:path";
import { projectRoot } from "../project/paths.js";
import { loadScriptText } from "../project/scripts/load.js";
import { UsageError } from "../protocol/errors.js";
import type { ReportedFinding } from "../protocol/findings/finding.js";
import type { Json } from "../protocol/json.js";
import type { RunOptions } from "../protocol/runs/options.js";
import { someOf } from "../protocol/text.js";
import { readFindings } from "./findings.js";
import type { Run } from "./runs/run.js";
import { startScript } from "./runs/start.js";

/** An edit to the quoted line does not show that the defect is gone, so the proof is then run without the quote. */
const SCRIPT = `export const meta = { name: "prove", description: "Runs kept proofs again" };
for (const claim of args) {
  const found = await finding(claim);
  if (found.status !== "refuted" || found.evidence.length > 0) continue;
  found.withdraw();
  await finding({ ...claim, quote: null });
}`;

function choose(findings: ReportedFinding[], source: string, id: string | undefined): ReportedFinding[] {
  const withProof = findings.filter(({ proof }) => proof);
  const exact = findings.filter((finding) => finding.id === id);
  const named = exact.length > 0 ? exact : findings.filter((finding) => id && finding.id.startsWith(id));
  const chosen =
    id === undefined ? withProof.filter(({ status }) => status !== "refuted") : named.filter(({ proof }) => proof);
  if (chosen.length > 0) return chosen;
  const problem =
    id === undefined
      ? "no standing finding with a proof"
      : named.length > 0
        ? `no proof for ${id}`
        : `no finding "${id}"`;
  const others =
    withProof.length > 0
      ? ` These have a proof: ${someOf(
          withProof.map((one) => one.id),
          10,
        )}.`
      : "";
  throw new UsageError(`${source} has ${problem}.${others}`);
}

/** With no `id`, it takes every finding that has a proof and is not refuted. */
export async function startProofs(
  cwd: string,
  reference: string,
  id: string | undefined,
  options: RunOptions,
): Promise<Run> {
  const { source, findings } = readFindings(cwd, reference);
  const chosen = choose(findings, source, id);
  const root = projectRoot(cwd);
  const args = chosen.map(({ title, severity, rule, path, line, quote, detail, proof, revision }) => ({
    title,
    severity,
    rule,
    line,
    quote,
    detail,
    proof,
    revision,
    path: join(root, path),
  }));
  const directory = join(root, chosen[0]?.directory ?? "");
  return startScript(await loadScriptText(SCRIPT, { cwd: directory }), {
    ...options,
    cwd: directory,
    args: args as unknown as Json,
    needsModel: false,
  });
}
