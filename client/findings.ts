// Reads the findings of an earlier run, from its records or from a file that it wrote.
import { statSync } from "node:fs";
import { resolve } from "node:path";
import * as z from "zod";
import { findRun } from "../project/records/catalog.js";
import { readReport } from "../project/records/report.js";
import { isFile, readUserText } from "../project/system/files.js";
import { UsageError } from "../protocol/errors.js";
import { type ReportedFinding, SEVERITIES } from "../protocol/findings/finding.js";
import { tryParseJson } from "../protocol/json.js";

const MAX_BYTES = 256 * 1024 * 1024;

const findingSchema = z.looseObject({
  id: z.string(),
  title: z.string(),
  severity: z.enum(SEVERITIES),
  status: z.enum(["proved", "unproved", "refuted"]),
  rule: z.string(),
  path: z.string(),
  line: z.number().nullable(),
  fingerprint: z.string(),
});

const sarifRun = z.object({
  tool: z.object({ driver: z.object({ name: z.literal("stepflow") }) }),
  results: z.array(z.object({ properties: z.object({ stepflow: findingSchema }) })),
});

const fileSchema = z.union([
  z.object({ runId: z.string(), findings: z.array(findingSchema).default([]) }).transform(({ findings }) => findings),
  z
    .object({ runs: z.array(sarifRun).min(1) })
    .transform(({ runs }) => runs.flatMap(({ results }) => results.map(({ properties }) => properties.stepflow))),
]);

/** `reference` is a file from `--sarif` or `--json`, or else names a run. */
export function readFindings(cwd: string, reference: string): { source: string; findings: ReportedFinding[] } {
  const path = resolve(cwd, reference);
  if (!/[./]/.test(reference) && !isFile(path)) {
    const { runId, findings } = readReport(findRun(cwd, reference));
    return { source: runId, findings };
  }
  if (isFile(path) && statSync(path).size > MAX_BYTES)
    throw new UsageError(`${reference} is larger than 256 MiB, the limit for a file of findings.`);
  const json = tryParseJson(readUserText(path));
  const { data } = fileSchema.safeParse(json);
  if (data) return { source: reference, findings: data as unknown as ReportedFinding[] };
  throw new UsageError(
    `${reference} ${json === undefined ? "is not valid JSON" : "holds no findings as stepflow writes them"}. Give a file that --sarif or --json wrote, or a run.`,
  );
}
