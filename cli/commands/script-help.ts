import { describeScript } from "../../client/saved.js";
import { shellWord } from "../../protocol/text.js";
import { argsExamples, argsHelp } from "../../protocol/wording/script-args.js";
import type { PluginFlags } from "../outcome.js";
import { print, printJson, showNotice } from "../terminal.js";
import { table } from "../views/table.js";

function section(title: string, lines: string[]): string[] {
  return lines.length > 0 ? ["", `${title}:`, ...lines.map((line) => `  ${line}`)] : [];
}

/** `stepflow run <script> --help`. It reads the script's `meta`, and runs nothing. */
export async function scriptHelp(reference: string, { json, pluginDir }: PluginFlags): Promise<void> {
  const script = await describeScript({ cwd: process.cwd(), pluginDirs: pluginDir }, reference, showNotice);
  if (json) return printJson(script);
  const { description, whenToUse, phases, args, argsNote } = script;
  const command = `stepflow run ${shellWord(reference)}`;
  const argLines = args
    ? argsHelp(args).flatMap(({ name, type, notes, description: about }) => [
        `${name}: ${type}${notes && ` (${notes})`}`,
        ...(about ? about.split("\n").map((line) => `    ${line}`) : []),
      ])
    : (argsNote?.split("\n") ?? ["The script does not declare any in meta.args."]);
  const examples = args ? argsExamples(args).map((value) => `${command} --args ${shellWord(value)}`) : [];
  print(
    `Usage: ${command} [options]`,
    ...[description, whenToUse].flatMap((text) => (text ? ["", text] : [])),
    ...section("Phases", table(phases.map(({ title, detail = "" }) => [title, detail]))),
    ...section("Args", argLines),
    ...section(examples.length > 1 ? "Examples" : "Example", examples),
    "",
    "For the options that every run takes: stepflow run --help",
  );
}
