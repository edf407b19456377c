import { startProofs } from "../../client/prove.js";
import type { RunOptions } from "../../protocol/runs/options.js";
import { EXIT_CODES } from "../../protocol/runs/status.js";
import { findingLines, refusalLines } from "../../protocol/wording/findings.js";
import type { JsonFlag } from "../outcome.js";
import { print, printJson, showNotice } from "../terminal.js";
import { failureLines } from "../views/summary.js";
import { pauseOnInterrupt, watchRun } from "../watch.js";

export async function prove(
  source: string,
  id: string | undefined,
  { json, ...options }: RunOptions & JsonFlag,
): Promise<void> {
  const run = await startProofs(process.cwd(), source, id, { ...options, onNotice: showNotice });
  pauseOnInterrupt([run]);
  await watchRun(run, 0);
  const report = run.report();
  if (json) printJson(report);
  else
    print(
      ...findingLines(report, { withOutput: true }),
      ...refusalLines(report.refusals),
      ...failureLines(report.failures),
    );
  process.exitCode = EXIT_CODES[report.status] || Number(report.findings.some(({ status }) => status !== "proved"));
}
