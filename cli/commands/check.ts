import type { CheckedFile, Problem } from "../../client/checks/checked-file.js";
import type { DoctorOptions } from "../../client/checks/doctor.js";
import { USAGE_EXIT_CODE } from "../../protocol/runs/status.js";
import { headline, plural } from "../../protocol/text.js";
import { indent } from "../../protocol/wording/format.js";
import type { JsonFlag, PluginFlags } from "../outcome.js";
import { print, printJson, say, showNotice } from "../terminal.js";

/** Lists each message once, at its first position, in the `file:line:column` form that editors link. */
function problemLines({ file, problems }: CheckedFile): string[] {
  const byMessage = new Map<string, Problem[]>();
  for (const problem of problems) byMessage.set(problem.message, [...(byMessage.get(problem.message) ?? []), problem]);
  return [...byMessage].map(([message, [first, ...again]]) => {
    const place = [file, first?.line, first?.column].filter(Boolean).join(":");
    const lines = again
      .slice(0, 10)
      .map(({ line }) => line)
      .join(", ");
    const also =
      again.length === 0 || !first?.line
        ? ""
        : ` (also on line${again.length > 1 ? "s" : ""} ${lines}${again.length > 10 ? ", …" : ""})`;
    return `${place}: ${first?.severity}: ${indent(message).trimStart()}${also}`;
  });
}

export async function check(given: string[], { json, pluginDir }: PluginFlags): Promise<void> {
  const { checkFiles } = await import("../../client/checks/files.js");
  const files = await checkFiles({ cwd: process.cwd(), pluginDirs: pluginDir }, given, showNotice);
  const problems = files.flatMap((file) => file.problems);
  const count = (severity: Problem["severity"]): number => problems.filter((one) => one.severity === severity).length;
  const kinds = (["script", "role", "skill", "command", "plugin"] as const).flatMap((kind, at) => {
    const { length } = files.filter((one) => one.kind === kind);
    return length > 0 || at < 2 ? plural(length, kind) : [];
  });
  if (json) printJson(files);
  else
    print(
      ...files.flatMap((file) => [
        ...(file.found ? [`${file.file}: found: ${headline(file.found, 400)}`] : []),
        ...problemLines(file),
      ]),
    );
  say(
    files.length === 0
      ? "There is nothing in .claude/workflows, .claude/agents or .stepcode to check. Name a file."
      : `Checked ${kinds.slice(0, -1).join(", ")} and ${kinds.at(-1)}: ${plural(count("error"), "error")}, ${plural(count("warning"), "warning")}.`,
  );
  if (count("error") > 0) process.exitCode = USAGE_EXIT_CODE;
}

export async function doctor({ json, ...options }: JsonFlag & DoctorOptions): Promise<void> {
  const { runChecks } = await import("../../client/checks/doctor.js");
  const diagnoses = [];
  for await (const diagnosis of runChecks(process.cwd(), showNotice, options)) {
    const { name, status, text } = diagnosis;
    diagnoses.push(diagnosis);
    if (!json) print(`${status.padEnd(9)}${name.padEnd(8)}${indent(text, " ".repeat(17)).trimStart()}`);
    if (status === "error") process.exitCode = 1;
  }
  if (json) printJson(diagnoses);
}
