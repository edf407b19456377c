import * as z from "zod";
import { overlapWarning } from "../../control/other-runs.js";
import {
  type Caller,
  prepareRun,
  savedScriptsText,
  scriptReference,
  workflowDescription,
  workflowParameters,
} from "../../control/workflow-call.js";
import { readProgress, readReport } from "../../project/records/report.js";
import { reportText } from "../../project/records/report-text.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import { digest } from "../../protocol/digest.js";
import type { Setup } from "../../protocol/runs/run.js";
import { excerpt } from "../../protocol/text.js";
import { restOfBudget } from "../../protocol/work/budget.js";
import { NO_USAGE, sumUsage, usageSince } from "../../protocol/work/usage.js";
import { grantedRules } from "../permissions/approval.js";
import { defineTool, type ToolContext } from "../tools/tool.js";
import { findOwnChannel, logIfUnauthorized, newChannelId, submit, toolCallKey } from "./request.js";
import { confirmDelegation, confirmProjectRoles } from "./subagent.js";

/** The session's settings, with the rules granted in it and what is left of the turn's budget. */
function setupOf({ run }: ToolContext, resumed?: RunFolder): Setup {
  const { setup, writer, folder } = run;
  const { turn } = writer.state;
  const budget =
    turn?.budget &&
    restOfBudget(turn.budget, {
      turn: usageSince(turn.spentBefore, sumUsage(readProgress(folder).spending.values())),
      run: resumed ? readReport(resumed).usage : NO_USAGE,
    });
  const permissions = { ...setup.permissions, granted: grantedRules(run) };
  return { ...setup, permissions, limits: { ...setup.limits, budget } };
}

function callerOf(context: ToolContext): Caller {
  const { cwd, folder, setup } = context.run;
  return {
    cwd,
    pluginDirs: setup.pluginDirs,
    session: folder.runId,
    suffix: digest(`${folder.runId}/${toolCallKey(context)}`, 8),
    setupFor: (resumed) => setupOf(context, resumed),
    checkRead: (path) => context.guard.checkRead(path),
    confirm(roles) {
      confirmProjectRoles(context, roles);
      confirmDelegation(context);
    },
  };
}

export const workflow = defineTool({
  get description() {
    return `${workflowDescription()}\n${scriptReference()}`;
  },
  parameters: workflowParameters.extend({
    list: z
      .boolean()
      .describe("Runs nothing, and gives the saved scripts, or only `name`, with the schemas of their args.")
      .optional(),
  }),
  describe: ({ script, scriptPath, name, resumeFromRunId, list }) =>
    list
      ? "list the saved workflows"
      : `run a workflow: ${script ? `\n${excerpt(script, 6000)}` : (scriptPath ?? name ?? resumeFromRunId)}`,
  async run(input, context) {
    if (input.list) {
      context.effect.kind = "read";
      return savedScriptsText(callerOf(context), input.name);
    }
    const id = newChannelId(context, "workflow", "w");
    await submit(context, async () => {
      const warnings: string[] = [];
      const folder = await prepareRun(input, { ...callerOf(context), notify: ({ text }) => warnings.push(text) });
      const overlap = overlapWarning(folder);
      for (const text of [...warnings, ...(overlap ? [overlap] : [])]) await context.run.writer.warn(text);
      await logIfUnauthorized(context, "workflow");
      const { runId, revision } = folder.manifest();
      const call = { kind: "run", runId, revision, spentBefore: readReport(folder).usage } as const;
      const steps = [{ task: id, label: runId, call }];
      return { kind: "open", channel: { id, parent: context.task.id, mode: "run", steps, isBackground: false } };
    });
    const { step } = findOwnChannel(context, id, "the run's records");
    if (!step) throw new Error(`${id} is not a run.`);
    const folder = context.run.folder.runBeside(step.label);
    return reportText(folder, readReport(folder));
  },
});
