import { listRoles, listSkills, trustProject } from "../../client/project.js";
import { headline } from "../../protocol/text.js";
import type { PluginFlags } from "../outcome.js";
import { print, printJson, say, showNotice, showWarnings } from "../terminal.js";
import { table } from "../views/table.js";

export function agents({ json, pluginDir }: PluginFlags): void {
  const { roles: listed, problems } = listRoles({ cwd: process.cwd(), pluginDirs: pluginDir });
  const roles = listed.map((role) => ({ ...role, tools: [...role.tools, ...(role.mcpTools ?? [])] }));
  showWarnings([...problems, ...roles.flatMap(({ warnings }) => warnings)]);
  if (json)
    return printJson(
      roles.map(({ name, description, tools, source, path, remote }) => ({
        name,
        description,
        tools,
        source,
        path,
        endpoint: remote?.endpoint,
      })),
    );
  for (const { name, description, tools, onlyCommands, source, path, remote } of roles) {
    const only = onlyCommands ? ` (only ${onlyCommands.join(", ")})` : "";
    const granted = tools.map((tool) => (tool === "run_command" ? tool + only : tool)).join(", ") || "none";
    print(
      `${headline(name, 80)} (${source === "built-in" ? source : `${source}: ${path}`})`,
      `  ${headline(description, 160)}`,
      remote ? `  Remote agent: ${remote.endpoint}` : `  Tools: ${granted}`,
    );
  }
}

export function skills({ json, pluginDir }: PluginFlags): void {
  const { skills: all, problems } = listSkills({ cwd: process.cwd(), pluginDirs: pluginDir });
  showWarnings(problems);
  const folders = all.filter(({ isCommand }) => !isCommand);
  if (json)
    return printJson(folders.map(({ name, description, source, path }) => ({ name, description, source, path })));
  const rows = all.map(({ name, source, isCommand, description }) => [
    headline(name, 80),
    isCommand ? `${source} command` : source,
    headline(description, 120),
  ]);
  if (rows.length > 0) print(...table([["SKILL", "SOURCE", "DESCRIPTION"], ...rows]));
  else say("There are no skills. One is a folder in .claude/skills with a SKILL.md.");
}

export async function save(run: string, name: string, { force }: { force?: boolean }): Promise<void> {
  const { saveScript } = await import("../../client/saved.js");
  say(`Saved ${await saveScript(process.cwd(), run, name, force)}. To run it: stepflow run ${name}`);
}

export async function create(name: string, { force }: { force?: boolean }): Promise<void> {
  const { newScript } = await import("../../client/new-script.js");
  const { script, test, testCommand, hides, installCommand } = await newScript(process.cwd(), name, force);
  if (hides)
    showNotice({ kind: "warning", text: `In this project, "${name}" now means the new script, and not ${hides}.` });
  print(
    `Wrote ${script}`,
    `Wrote ${test}`,
    "",
    `Test it:      ${testCommand}`,
    `Rehearse it:  stepflow run ${name} --rehearse`,
    `Run it:       stepflow run ${name}`,
  );
  if (installCommand) say(`The test and the types need stepflow among the project's packages: ${installCommand}`);
}

export async function trust({ revoke = false }: { revoke?: boolean }): Promise<void> {
  const { root, agents: remote } = await trustProject(process.cwd(), !revoke);
  say(
    `The config in ${root} can ${revoke ? "no longer" : "now"} set providers, allow rules, hooks, MCP servers and coding CLIs.`,
  );
  for (const { endpoint, tokenEnv } of remote)
    say(`Its roles can send prompts${tokenEnv ? ` and ${tokenEnv}` : ""} to the remote agent at ${endpoint}`);
}
