import {
  type CallToolResult,
  CLIENT_CAPABILITIES_META_KEY,
  type ClientCapabilities,
  type InputRequiredResult,
  McpServer,
  type ServerContext,
} from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import * as z from "zod";
import { packageInfo } from "../../client/about.js";
import { listRuns } from "../../client/inspect.js";
import {
  callWorkflow,
  resumeForModel,
  savedScriptsText,
  scriptReference,
  type UsersOptions,
  workflowDescription,
  workflowParameters,
} from "../../client/runs/for-models.js";
import { checkCall, checkOptions } from "../../client/runs/options.js";
import { openRun } from "../../client/runs/run.js";
import { allowsWorkflows } from "../../client/runs/setup.js";
import { listInbox } from "../../client/steer.js";
import type { Notify } from "../../protocol/notices.js";
import type { RunOptions } from "../../protocol/runs/options.js";
import { plural } from "../../protocol/text.js";
import { say, showNotice } from "../terminal.js";
import { followRun, MAX_FORMS, restoreFollowState } from "./follow.js";
import { inboxText, reply, runReply } from "./replies.js";

/** Some clients show their model only this, until it looks the tools up. */
const INSTRUCTIONS =
  "stepflow runs scripts that spread work over many agents and shell jobs, for hours and through crashes. Use its workflow tool when the user asks for stepflow or for a durable multi-agent run.";
/** Clients cut a tool's description at as few as 2,048 characters, so the whole reference is a tool's result. */
const SCRIPT_OUTLINE =
  "Call script_reference before you write a script: it has the rules and examples. In outline, a script is JavaScript with top-level `await` and `return`, and none of Node's modules. `agent(prompt, {schema, agentType})` gives an answer, or `null` if it fails. `job(command)` gives `{ok, output}`. `parallel([() => ...])` and `pipeline(items, ...stages)` fan out, and `phase(title)` labels the calls that follow. list_workflows gives the saved scripts and their args.";
const RUNS_LISTED = 30;
/** A form waits as long as the user needs. This is the longest delay that a timer accepts. */
const FORM_TIMEOUT_MS = 2 ** 31 - 1;

const run = z.string().describe("A run's id, a unique prefix of it, or `last`.");
const inBackground = z.boolean().describe("Return the run's id at once. show_run gives its result later.").optional();

function supportsForms({ server }: McpServer, { mcpReq }: ServerContext): boolean {
  const envelope: Record<string, unknown> = mcpReq.envelope ?? {};
  const declared = envelope[CLIENT_CAPABILITIES_META_KEY] as ClientCapabilities | undefined;
  const { elicitation } = declared ?? server.getClientCapabilities() ?? {};
  return elicitation !== undefined && (elicitation.form !== undefined || elicitation.url === undefined);
}

/** The server has no tool to approve or answer an inbox item, because only the user may do that. */
function createServer(flags: RunOptions): McpServer {
  const cwd = process.cwd();
  const { name, version } = packageInfo();
  const inputRequired = { maxRounds: MAX_FORMS, roundTimeoutMs: FORM_TIMEOUT_MS };
  const server = new McpServer({ name, version }, { inputRequired, instructions: INSTRUCTIONS });

  /** `begin` returns the run's id. It is not called again when the client repeats the tool call after a form. */
  async function serve(
    context: ServerContext,
    waits: boolean,
    begin: (options: UsersOptions) => string | Promise<string>,
  ): Promise<CallToolResult | InputRequiredResult> {
    const warnings: string[] = [];
    const onNotice: Notify = (notice) => (notice.kind === "warning" ? warnings.push(notice.text) : showNotice(notice));
    const state = restoreFollowState(context) ?? { run: await begin({ ...flags, cwd, onNotice }), warnings, asked: [] };
    return waits
      ? followRun(cwd, state, context, supportsForms(server, context))
      : runReply(cwd, state.run, { warnings });
  }

  if (allowsWorkflows()) {
    server.registerTool(
      "workflow",
      {
        description: `${workflowDescription()}\n${SCRIPT_OUTLINE}`,
        inputSchema: workflowParameters.extend({ run_in_background: inBackground }),
      },
      (input, context) => serve(context, !input.run_in_background, (options) => callWorkflow(input, options)),
    );
    server.registerTool(
      "script_reference",
      {
        description: "Gives the globals, rules and examples that you need to write a script for the workflow tool.",
        annotations: { readOnlyHint: true },
      },
      () => reply(scriptReference()),
    );
    server.registerTool(
      "list_workflows",
      {
        description:
          "Lists the saved scripts that the workflow tool can run by name, each with the JSON Schema of its args.",
        inputSchema: z.object({ name: z.string().describe("Only this one.").optional() }),
        annotations: { readOnlyHint: true },
      },
      async (input) => reply(await savedScriptsText({ cwd, pluginDirs: flags.pluginDir }, input.name)),
    );
    server.registerTool(
      "resume_run",
      {
        description:
          "Continues a run that is paused, stopped or interrupted, or retries what failed in it, and waits for it. No finished call is paid for twice.",
        inputSchema: z.object({ run, run_in_background: inBackground }),
      },
      (input, context) => serve(context, !input.run_in_background, (options) => resumeForModel(input.run, options)),
    );
  }
  server.registerTool(
    "list_runs",
    { description: "Lists this project's runs, newest first.", annotations: { readOnlyHint: true } },
    () => {
      const { runs, problems } = listRuns(cwd);
      const lines = runs.slice(0, RUNS_LISTED).map(({ runId, status, createdAt }) => `${runId} ${status} ${createdAt}`);
      return reply([`${plural(runs.length, "run")} in ${cwd}`, ...lines, ...problems].join("\n"));
    },
  );
  server.registerTool(
    "show_run",
    {
      description: "Says how a run stands, with its failures and its result.",
      inputSchema: z.object({
        run,
        wait: z.boolean().describe("First wait until it ends, pauses or needs the user.").optional(),
      }),
      annotations: { readOnlyHint: true },
    },
    (input, context) => serve(context, input.wait === true, () => openRun(input.run).id),
  );
  server.registerTool(
    "stop_run",
    {
      description: "Ends a run and its processes. Its finished work is kept for resume_run.",
      inputSchema: z.object({ run }),
      annotations: { destructiveHint: false, idempotentHint: true },
    },
    (input, context) => serve(context, false, async () => (await openRun(input.run).stop()).runId),
  );
  server.registerTool(
    "read_inbox",
    {
      description: "Lists the approvals and questions that wait for the user. You cannot decide them.",
      annotations: { readOnlyHint: true },
    },
    () => {
      const entries = listRuns(cwd).runs.flatMap(({ runId, endedAt }) => (endedAt ? [] : listInbox(cwd, runId)));
      return reply(entries.length > 0 ? inboxText(entries) : "Nothing waits for the user.");
    },
  );
  return server;
}

/** Serves until standard input closes. Standard output is reserved for the protocol. */
export function serveMcp({ cwd = ".", ...flags }: RunOptions): void {
  checkCall("", { cwd }, {});
  checkOptions(flags);
  process.chdir(cwd);
  if (process.stdin.isTTY) say("This serves an MCP client over standard input and output. docs/mcp.md has the set-up.");
  serveStdio(() => createServer(flags), { onerror: (error) => say(`Error: ${error.message}`) });
}
