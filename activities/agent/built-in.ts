import type { ModelChoice } from "../../protocol/setup/models.js";
import { isFollowUp, type ToolCall, type ToolResult, type TranscriptEntry } from "../../protocol/work/transcript.js";
import { mcpToolsOf } from "../mcp/tools.js";
import { ModelFailure } from "../models/failure.js";
import { type Model, openModel, type ToolDeclaration } from "../models/model.js";
import type { Grant } from "../tools/grant.js";
import { Toolbox } from "../tools/toolbox.js";
import { compact, isNearlyFull, visibleEntries } from "./compaction.js";
import type { Agent, Driver } from "./driver.js";
import { repairText } from "./next-move.js";
import { ANSWER_TOOL } from "./schema.js";

function executeTool(
  { transcript, rules }: Agent,
  toolbox: Toolbox,
  call: ToolCall,
  position: string,
): Promise<ToolResult> {
  if (rules.schema && call.name === ANSWER_TOOL) {
    const { problem } = rules.schema.checkToolInput(call.input);
    return Promise.resolve({
      output: problem === undefined ? "Accepted." : repairText(rules, problem),
      isError: problem !== undefined,
    });
  }
  if (transcript.stint.some((entry) => entry.kind === "note" && entry.reason === "step-limit")) {
    return Promise.resolve({ output: "Not run: you have no steps left.", isError: true });
  }
  return toolbox.execute(call, position);
}

/** One model call: the next reply, or else the summary that makes room for it. */
async function callModel(agent: Agent, model: Model, tools: ToolDeclaration[]): Promise<TranscriptEntry> {
  const { run, task, transcript, system } = agent;
  const visible = visibleEntries(transcript.conversation).map((entry) =>
    entry.kind === "start" ? { ...entry, system } : entry,
  );
  const draft = run.folder.isSession ? run.folder.draft(task.id, transcript.entries.length) : undefined;
  if (isNearlyFull(visible, model)) return compact(visible, model);
  try {
    return await model.ask(visible, tools, draft);
  } catch (error) {
    const hasSteps = visible.some(({ kind }) => kind === "reply") || visible.filter(isFollowUp).length > 1;
    if (error instanceof ModelFailure && error.kind === "overflow" && hasSteps) return compact(visible, model);
    throw error;
  }
}

/** stepflow calls the model, and runs each tool itself. */
export async function builtInDriver(agent: Agent, choice: ModelChoice, grant: Grant): Promise<Driver> {
  const { task, transcript, role, rules } = agent;
  const model = await openModel(agent, choice, task.call.effort ?? role.effort);
  const tools = new Map([...grant.tools, ...(await mcpToolsOf(agent, role))]);
  const toolbox = new Toolbox(agent, { ...grant, tools });
  const answerTools = rules.schema ? [rules.schema.tool] : [];
  return {
    async ask(withTools) {
      await transcript.add(await callModel(agent, model, [...(withTools ? toolbox.declarations : []), ...answerTools]));
    },
    async finishCall(call, position) {
      await transcript.addResult(call, await executeTool(agent, toolbox, call, position));
    },
  };
}
