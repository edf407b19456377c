import type { Config } from "../project/config/config.js";
import type { ProgramSettings } from "../project/config/programs.js";
import { UsageError } from "../protocol/errors.js";

/** How to start a coding CLI that speaks the Agent Client Protocol. */
export interface CliSettings extends ProgramSettings {
  /** The CLI's own mode in which it asks before it acts. */
  mode?: string;
  /** The npm package that has the program. */
  source?: string;
  /** The CLI's permission requests give the command only in their title. */
  titleIsCommand?: true;
}

/** Each preset makes its CLI ask before it edits or runs anything, since stepflow can check only what the CLI asks. */
const PRESETS: Record<string, CliSettings> = {
  claude: { command: ["claude-agent-acp"], mode: "default", source: "@agentclientprotocol/claude-agent-acp" },
  codex: {
    command: ["codex-acp"],
    env: { INITIAL_AGENT_MODE: "read-only" },
    mode: "read-only",
    source: "@agentclientprotocol/codex-acp",
  },
  gemini: { command: ["gemini", "--acp"], mode: "default", source: "@google/gemini-cli", titleIsCommand: true },
  opencode: {
    command: ["opencode", "acp"],
    env: { OPENCODE_PERMISSION: JSON.stringify({ edit: "ask", bash: "ask", webfetch: "ask" }) },
    source: "opencode-ai",
  },
};

export function cliNames({ acp }: Config): string[] {
  return [...new Set([...Object.keys(PRESETS), ...Object.keys(acp)])];
}

/** The preset, overridden key by key by `[acp.<name>]`. */
export function findCli(config: Config, name: string): CliSettings {
  const [preset, own] = [PRESETS[name], config.acp[name]];
  const cli = { ...preset, ...own, env: { ...preset?.env, ...own?.env } };
  if (cli.command !== undefined) return own?.command === undefined ? cli : { ...cli, source: undefined };
  throw new UsageError(
    `stepflow does not know how to start acp/${name}. Use one of ${Object.keys(PRESETS).join(", ")}, ` +
      `or give [acp.${name}] a command in ~/.stepcode/config.toml.`,
  );
}

/** Advice for when the CLI's program is not found. */
export function howToInstall(name: string, { source }: CliSettings): string {
  const setting = `command under [acp.${name}] in config.toml`;
  return source ? `Install it with \`npm install --global ${source}\`, or set ${setting}.` : `Correct ${setting}.`;
}
