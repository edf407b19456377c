// Finds skills and commands, and reads their front matter.
import { existsSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, relative, sep } from "node:path";
import { claudeHome, textsOf } from "../project/claude/files.js";
import { foldKey } from "../project/config/near-miss.js";
import { isTrusted } from "../project/config/trust.js";
import { isInside, projectFolders, projectRoot } from "../project/paths.js";
import type { Plugin } from "../project/plugins/load.js";
import { filesUnder, isFolder, listFolder, readUserText, unlessMissing } from "../project/system/files.js";
import { messageOf, UsageError } from "../protocol/errors.js";
import { needsTrust, type Report, reportTo, type SetupProblem } from "../protocol/setup/problems.js";
import type { Skill } from "../protocol/setup/skills.js";
import { headline } from "../protocol/text.js";
import { readOptionalFrontMatter } from "./front-matter.js";

const DESCRIPTION_CHARS = 1536;
const MAX_BYTES = 1024 * 1024;
export const SKILL_FILE = /(^|\/)SKILL\.md$/i;

/** Keys that take power away in Claude Code, and have no effect here. */
const LIMITING_KEYS = ["disallowed-tools", "hooks"];
const OTHER_KEYS = ["allowed-tools", "model", "effort", "context", "agent", "paths"];

/** `` !`command` ``, or a code block that opens with ```` ```! ````. */
export const INLINE_COMMAND = /(?<!\S)!`([^`\n]+)`|^```!\n([^]*?)\n```$/gm;

export interface SkillFile {
  body: string;
  /** By key, in lower case and without hyphens. */
  fields: Map<string, unknown>;
  /** Says which of its limits are not enforced, if it has any. */
  warning?: string;
}

export function readSkillFile(path: string): SkillFile {
  if ((unlessMissing(() => statSync(path).size) ?? 0) > MAX_BYTES)
    throw new UsageError(`${path} is larger than 1 MiB. Move its details to files beside it.`);
  const { fields: given, body } = readOptionalFrontMatter(readUserText(path));
  const fields = new Map(Object.entries(given).map(([key, value]) => [foldKey(key), value]));
  const limits = LIMITING_KEYS.filter((key) => fields.get(foldKey(key)));
  return {
    body,
    fields,
    warning: limits.length > 0 ? `Not honoured in a skill: ${limits.join(", ")}. Put it in a role.` : undefined,
  };
}

interface Place extends Pick<Skill, "source" | "plugin"> {
  folder: string;
  /** It holds single Markdown files, and not skills' folders. */
  hasCommands?: boolean;
}

/** In order of precedence. Claude Code puts the user's skills before the project's, and Step Code puts them after. */
function placesOf(cwd: string, plugins: readonly Plugin[]): Place[] {
  const user = (folder: string): Place => ({ folder, source: "user" });
  const project = (name: string): Place[] =>
    projectFolders(cwd).flatMap((base) => (base === homedir() ? [] : { folder: join(base, name), source: "project" }));
  const stepHome = (name: string): string => join(homedir(), ".stepcode", "agent", name);
  const inPlugins = (part: "skills" | "commands"): Place[] =>
    plugins.flatMap((plugin) =>
      plugin[part].map((folder): Place => ({ folder, source: "plugin", plugin: plugin.name })),
    );
  const commands = [
    ...project(".stepcode/prompts"),
    user(claudeHome("commands")),
    ...project(".claude/commands"),
    user(stepHome("prompts")),
    ...inPlugins("commands"),
  ];
  return [
    ...project(".stepcode/skills"),
    user(claudeHome("skills")),
    ...project(".claude/skills"),
    ...project(".agents/skills"),
    user(stepHome("skills")),
    user(join(homedir(), ".agents", "skills")),
    ...inPlugins("skills"),
    ...commands.map((place) => ({ ...place, hasCommands: true })),
  ];
}

/** The SKILL.md files at or under `path`. What lies in a skill's own folder belongs to that skill. */
function skillFilesUnder(path: string, entered = new Set<string>()): string[] {
  if (!existsSync(path)) return [];
  if (!isFolder(path)) return SKILL_FILE.test(path) ? [path] : [];
  const real = realpathSync(path);
  if (entered.has(real)) return [];
  entered.add(real);
  const names = listFolder(path).filter((name) => name !== "node_modules" && name !== ".git");
  const own = names.find((name) => SKILL_FILE.test(name));
  return own ? [join(path, own)] : names.flatMap((name) => skillFilesUnder(join(path, name), entered));
}

function switchOf(value: unknown): boolean | undefined {
  if (value === undefined || value === null) return undefined;
  return !/^\W*(false|no|off|0)\W*$/i.test(JSON.stringify(value));
}

function namesOf(path: string, place: Place, fields: SkillFile["fields"]): string[] {
  if (!SKILL_FILE.test(path)) {
    const below = (relative(place.folder, path) || basename(path)).replace(/\.md$/i, "");
    return [below.replaceAll(sep, ":"), basename(below)];
  }
  const declared = textsOf(fields.get("name")).map((name) => name.trim().replace(`${place.plugin}:`, ""));
  const names = [...declared.filter((name) => /^[^\s/]+$/.test(name)), basename(dirname(path))];
  // In Claude Code's own folders the skill's folder names it.
  return place.folder.endsWith(join(".claude", "skills")) ? names.toReversed() : names;
}

export function loadSkillFile(path: string, place: Place, report: Report): Skill {
  const { body, fields, warning } = readSkillFile(path);
  const ignored = OTHER_KEYS.filter((key) => fields.get(foldKey(key)));
  if (warning) report("note", warning);
  if (ignored.length > 0) report("note", `Not honoured: ${ignored.join(", ")}.`);
  if (body.search(INLINE_COMMAND) !== -1) report("note", "Its inline commands are left for the agent to run.");
  const [name = "", alias] = [...new Set(namesOf(path, place, fields))].map((one) =>
    (place.plugin ? `${place.plugin}:${one}` : one).normalize(),
  );
  const stated = ["description", "whentouse"].flatMap((key) => textsOf(fields.get(key))).join(" ");
  const firstParagraph = body.split(/\n\s*\n/)[0]?.replace(/^#+ /, "") ?? "";
  const isUsersOnly = switchOf(fields.get("disablemodelinvocation")) === true;
  return {
    name,
    alias,
    description: headline(stated.trim() || firstParagraph, DESCRIPTION_CHARS),
    source: place.source,
    path,
    isCommand: !SKILL_FILE.test(path) || undefined,
    onlyBy: isUsersOnly ? "user" : switchOf(fields.get("userinvocable")) === false ? "model" : undefined,
    plugin: place.plugin,
  };
}

/** Every usable skill and command, highest precedence first. */
export function loadSkills(cwd: string, plugins: readonly Plugin[], problems: SetupProblem[]): Skill[] {
  const root = realpathSync(projectRoot(cwd));
  const skills = new Map<string, Skill>();
  const add = (path: string, place: Place, report: Report): void => {
    if (place.source === "project" && !isInside(root, realpathSync(path)) && !isTrusted(root))
      return report("warning", needsTrust("It leads outside the project, so it has"));
    const skill = loadSkillFile(path, place, report);
    const winner = skills.get(skill.name);
    if (!winner) skills.set(skill.name, skill);
    else if (realpathSync(winner.path) === realpathSync(path)) return;
    else if (skill.alias && !skills.has(skill.alias) && isInside(place.folder, winner.path))
      skills.set(skill.alias, { ...skill, name: skill.alias, alias: undefined });
    else report("note", `It is not used, because ${winner.path} has the same name.`);
  };
  for (const place of placesOf(cwd, plugins)) {
    for (const path of place.hasCommands ? filesUnder(place.folder, /\.md$/i) : skillFilesUnder(place.folder)) {
      const report = reportTo(problems, path);
      try {
        add(path, place, report);
      } catch (error) {
        report("warning", `It is skipped: ${messageOf(error).replace(path, "it")}`);
      }
    }
  }
  return [...skills.values()];
}
