// `doctor --live`: a small run in a scratch folder, so that the model is tried exactly as a workflow would use it.
import { randomBytes } from "node:crypto";
import { realpath, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { startWorker } from "../../control/worker.js";
import { silence } from "../../host/notifications/marks.js";
import { createRun, newFolder } from "../../project/records/create.js";
import { readProgress } from "../../project/records/report.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import { loadScriptText } from "../../project/scripts/load.js";
import { withTemporaryFolder } from "../../project/system/folders.js";
import { waitUntil } from "../../project/system/wait.js";
import type { RunReport, Setup } from "../../protocol/runs/run.js";
import { isCliModel } from "../../protocol/setup/models.js";
import type { Role } from "../../protocol/setup/roles.js";
import { formatCount, headline, plural } from "../../protocol/text.js";
import type { Reply } from "../../protocol/work/transcript.js";
import { formatUsage } from "../../protocol/work/usage.js";
import { openFolder } from "../runs/run.js";
import { readSetup } from "../runs/setup.js";
import type { Diagnosis } from "./diagnosis.js";

const BUDGET_TOKENS = 200_000;
/** A provider that asks for a longer wait than this is reported, not waited for. */
const LONGEST_HOLD_MS = 3000;

/** The timer ends the run if `doctor` has exited. Otherwise the run would wait out a provider's outage unattended. */
const SCRIPT = `
const ask = (label, prompt, options) => agent(prompt, { label, agentType: "short", ...options }).catch(() => null);
const schema = { type: "object", properties: { numbers: { type: "array", items: { type: "integer" } } }, required: ["numbers"] };
async function check() {
  if ((await ask("text", "Reply with the word: ready")) === null) return;
  await ask("tool", "Read the file README.md, and reply with the code word in it.");
  await ask("schema", "List the numbers from 1 to 3.", { schema });
  for (const label of args.withCache ? ["cache fill", "cache"] : []) await ask(label, "Reply with the word: ready", { agentType: "long" });
}
await Promise.race([check(), sleep(600000).then(() => { throw new Error("The calls took more than 10 minutes."); })]);`;

function role(name: string, prompt: string): Role {
  return {
    name,
    prompt,
    description: "",
    source: "built-in",
    path: "",
    tools: ["read_file"],
    maxTurns: 3,
    warnings: [],
  };
}

/** Some models cache only prompts of 4,096 tokens or more, so this is longer than that. */
const FILLER = Array.from({ length: 1800 }, (_, index) => 1000 + index).join(" ");
const ROLES = [role("short", "Answer briefly."), role("long", `Answer briefly. Ignore these numbers: ${FILLER}`)];

interface Result {
  answer?: string;
  error?: string;
  replies: Reply[];
}

function resultOf(folder: RunFolder, label: string): Result | undefined {
  const task = [...readProgress(folder).tasks.values()].find((one) => one.label === label);
  if (!task) return undefined;
  const entries = folder.transcript(task.id);
  const answer = entries.findLast((entry) => entry.kind === "end")?.outcome.json;
  return { answer, error: task.error, replies: entries.filter((entry) => entry.kind === "reply") };
}

/** For each check, the function that evaluates its answer. Only a model that has read the file knows `word`. */
function evaluators(model: string, word: string): Record<string, (answer: string, replies: Reply[]) => Diagnosis> {
  return {
    text: (answer) => ({ status: "ok", text: `${model} answers: ${headline(answer, 60)}` }),
    tool: (answer) =>
      answer.includes(word)
        ? { status: "ok", text: "It called a tool, and used the result" }
        : {
            status: "error",
            text: `It was to read a word from a file, and answered ${headline(answer, 100)}. Agents need a model that uses tools.`,
          },
    schema: (answer) => ({ status: "ok", text: `Its answer fits a schema: ${headline(answer, 60)}` }),
    cache: (_answer, [reply]) =>
      reply?.usage.cachedTokens
        ? {
            status: "ok",
            text: `${formatCount(reply.usage.cachedTokens)} of ${plural(reply.usage.inputTokens, "input token")} came from the cache`,
          }
        : {
            status: "warning",
            text: "A long prompt was sent twice, and no cache hit was reported. Each step of an agent may cost the full input price.",
          },
  };
}

function costDiagnosis({ usage }: RunReport, model: string): Diagnosis {
  const advice = [
    usage.estimated && "The server did not report usage, so this is an estimate.",
    usage.costUsd === null && !isCliModel(model) && `For a budget in dollars, set [prices."${model}"] in config.toml.`,
  ].filter(Boolean);
  return {
    status: advice.length > 0 ? "warning" : "ok",
    text: [`These calls took ${formatUsage(usage)}.`, ...advice].join(" "),
  };
}

/** Follows the run to its end. `halt` is the reason if it stopped early. */
async function finish(folder: RunFolder): Promise<{ report: RunReport; halt?: string }> {
  const run = openFolder(folder);
  for await (const event of run.events()) {
    if (event.type === "run.held" && event.until - event.at > LONGEST_HOLD_MS)
      return { report: await run.stop(), halt: `${event.reason} A run would wait for the provider.` };
  }
  const report = run.report();
  await waitUntil(() => !folder.worker());
  return { report, halt: report.paused?.reason ?? report.failures.find(({ task }) => task === null)?.error };
}

async function start(scratch: string, own: Setup, withCache: boolean): Promise<RunFolder> {
  const { script, source } = await loadScriptText(SCRIPT, { cwd: scratch });
  const folder = newFolder(scratch, "run", "doctor");
  const setup = {
    directory: "",
    limits: { ...own.limits, budget: { unit: "tokens", amount: BUDGET_TOKENS } as const },
    permissions: { preset: "read-only", allow: [], deny: [], onApproval: "deny" } satisfies Setup["permissions"],
    models: own.models,
    roles: ROLES,
    delegation: own.delegation,
    script,
    args: { withCache },
  };
  await createRun(folder, { setup, source, rehearsal: false });
  await silence(folder);
  await startWorker(folder);
  return folder;
}

/** Makes a few small calls to the model. It sends nothing of the project, and leaves no records. */
export async function runLiveChecks(cwd: string, requested?: string): Promise<(Diagnosis & { name: string })[]> {
  const own = readSetup(cwd, { model: requested }, () => undefined);
  const model = own.models.default ?? "";
  const withCache = !isCliModel(model);
  return withTemporaryFolder(async (temporary) => {
    const scratch = await realpath(temporary);
    const word = randomBytes(4).toString("hex");
    await writeFile(join(scratch, "README.md"), `The code word is ${word}\n`);
    const folder = await start(scratch, own, withCache);
    const { report, halt } = await finish(folder);
    const diagnoses = Object.entries(evaluators(model, word)).flatMap(
      ([name, evaluate]): (Diagnosis & { name: string })[] => {
        const result = resultOf(folder, name);
        if (!result) return name === "cache" && !withCache ? [] : [{ name, status: "warning", text: "Not tried" }];
        const { answer, error, replies } = result;
        if (answer === undefined || error !== undefined)
          return [{ name, status: "error", text: error ?? halt ?? "It gave no answer." }];
        return [{ name, ...evaluate(answer, replies) }];
      },
    );
    return [...diagnoses, { name: "cost", ...costDiagnosis(report, model) }];
  });
}
