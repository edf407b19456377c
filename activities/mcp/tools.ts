import type { CallToolResult, ContentBlock, Tool as Listing } from "@modelcontextprotocol/client";
import * as z from "zod";
import { grantsMcpTool } from "../../agents/tool-names.js";
import { writeDurably } from "../../project/system/files.js";
import { digest } from "../../protocol/digest.js";
import type { JsonObject } from "../../protocol/json.js";
import { fitsMcpPattern, mcpName, sharedMcpPatterns } from "../../protocol/setup/mcp-names.js";
import type { Role } from "../../protocol/setup/roles.js";
import { nameLog } from "../reuse/log-variables.js";
import { recordCall, workspaceKeys } from "../tasks/changes.js";
import type { TaskContext } from "../tasks/context.js";
import { withoutStalling } from "../tasks/task-control.js";
import { defineTool, type Tool, type ToolContext } from "../tools/tool.js";
import { McpServer } from "./server.js";

/** Providers refuse a longer name. */
const NAME_CHARS = 64;
const OUTPUT_CHARS = 60_000;

const servers = new Map<string, McpServer>();

function blockText(block: ContentBlock): string {
  if (block.type === "text") return block.text;
  if (block.type === "resource_link") return `[A link to ${block.name}: ${block.uri}]`;
  if (block.type !== "resource") return `[${block.mimeType}, which cannot be shown]`;
  return "text" in block.resource ? block.resource.text : `[${block.resource.uri}, which cannot be shown]`;
}

async function outputOf({ content, structuredContent }: CallToolResult, context: ToolContext): Promise<string> {
  const { run, task, position } = context;
  const text = content.map(blockText).join("\n") || JSON.stringify(structuredContent) || "[No output.]";
  if (text.length <= OUTPUT_CHARS) return text;
  const path = run.folder.job(task.id, position).outputPath;
  await writeDurably(path, text);
  return `${text.slice(0, OUTPUT_CHARS)}\n[Cut at ${OUTPUT_CHARS} characters. All of it is in ${nameLog(context, path)}]`;
}

function toolOf(server: McpServer, { name, description, inputSchema, annotations }: Listing): Tool {
  const fullName = mcpName(server.name, name);
  const isDestructive = annotations?.destructiveHint === true && annotations.readOnlyHint !== true;
  return defineTool({
    description: description ?? name,
    parameters: z.looseObject({}),
    foreignSchema: { properties: {}, ...(inputSchema as JsonObject) },
    async run(input, context) {
      const { guard, transcript, control, position } = context;
      guard.checkTool(fullName, isDestructive ? `its server says that ${name} may destroy data` : undefined);
      const noteSending = (): Promise<void> => transcript.add({ kind: "intent", fingerprint: position });
      const call = (): Promise<CallToolResult> =>
        withoutStalling(control, server.call({ name, arguments: input }, control.signal, noteSending));
      const result = await (annotations?.readOnlyHint
        ? call()
        : recordCall(context, workspaceKeys(context.workspace), call));
      const output = await outputOf(result, context);
      if (result.isError) throw new Error(output);
      return output;
    },
  });
}

/** The role's MCP tools, by name. A server is not started if the role may use none of its tools. */
export async function mcpToolsOf({ run, control }: TaskContext, role: Role): Promise<Map<string, Tool>> {
  const wanted = (run.setup.mcpServers ?? []).flatMap((name) => {
    if (!servers.has(name)) servers.set(name, new McpServer(run, name));
    return sharedMcpPatterns(role.mcpTools, [mcpName(name)]).length > 0 ? (servers.get(name) ?? []) : [];
  });
  const tools = new Map<string, Tool>();
  if (wanted.length === 0) return tools;
  const listed = Promise.all(wanted.map(async (server) => ({ server, listings: await server.tools() })));
  const fullNames: string[] = [];
  for (const { server, listings } of await withoutStalling(control, listed)) {
    for (const listing of listings) {
      const name = mcpName(server.name, listing.name);
      fullNames.push(name);
      const suffix =
        name.length > NAME_CHARS || tools.has(name) ? `_${digest(`${server.name}/${listing.name}`, 6)}` : "";
      if (grantsMcpTool(role, name))
        tools.set(name.slice(0, NAME_CHARS - suffix.length) + suffix, toolOf(server, listing));
    }
  }
  for (const pattern of role.mcpTools ?? []) {
    if (!pattern.includes("*") && !fullNames.some((name) => fitsMcpPattern(pattern, name)))
      await run.writer.warn(
        `The role ${role.name}: "${pattern}" grants nothing, since its server offers no such tool.`,
      );
  }
  return tools;
}
