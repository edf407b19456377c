// Finds the parts of a plugin, as Claude Code lays them out.
import { existsSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { isRecord } from "../../protocol/json.js";
import type { PluginPlace } from "../../protocol/setup/plugins.js";
import { type Report, reportTo, type SetupProblem } from "../../protocol/setup/problems.js";
import { readJsonSettings, textsOf } from "../claude/files.js";
import { isInside } from "../paths.js";
import { listFolder } from "../system/files.js";

const MANIFEST = join(".claude-plugin", "plugin.json");
const MARKETPLACE = join(".claude-plugin", "marketplace.json");
const DEFAULTS = { hooks: join("hooks", "hooks.json"), mcpServers: ".mcp.json" };
const PARTS = ["skills", "commands", "agents", "workflows", "SKILL.md", ...Object.values(DEFAULTS)];

/** The parts that stepflow does not use, by their key in the manifest, with their usual place. */
const UNUSED_PARTS = {
  lspServers: ".lsp.json",
  outputStyles: "output-styles",
  monitors: "monitors",
  settings: "settings.json",
  userConfig: undefined,
  channels: undefined,
  dependencies: undefined,
};

type Values = Record<string, unknown>;

/** A plugin's files and folders, and the values of its settings with the file that each is in. */
export interface PluginParts
  extends Pick<PluginPlace, "name" | "root">,
    Record<"skills" | "commands" | "agents" | "workflows", string[]>,
    Record<keyof typeof DEFAULTS, { path: string; values: Values }[]> {
  description: string;
}

function existingPaths(root: string, given: unknown, report: Report): string[] {
  return textsOf(given).flatMap((name) => {
    const path = resolve(root, name.replace(/^\$\{CLAUDE_PLUGIN_ROOT\}/, "."));
    if (isInside(root, path) && existsSync(path)) return [path];
    report("warning", `It names ${name}, which is not in the plugin.`);
    return [];
  });
}

/** `entry` is the plugin's entry in a marketplace, which may take the place of its manifest. */
export function readPlugin(root: string, problems: SetupProblem[], entry: Values = {}): PluginParts {
  const report = reportTo(problems, root);
  const manifest = { ...entry, ...readJsonSettings(join(root, MANIFEST), reportTo(problems, join(root, MANIFEST))) };
  const usual = (name: string): string[] => [join(root, name)].filter(existsSync);
  const named = (key: string): string[] => existingPaths(root, manifest[key], report);
  const replacing = (key: string): string[] => (manifest[key] === undefined ? usual(key) : named(key));
  const settings = (key: keyof typeof DEFAULTS): PluginParts["hooks"] => [
    ...[...new Set([...usual(DEFAULTS[key]), ...named(key)])].map((path) => ({
      path,
      values: readJsonSettings(path, reportTo(problems, path)),
    })),
    ...[manifest[key]].flat().flatMap((values) => (isRecord(values) ? [{ path: root, values }] : [])),
  ];
  // Several plugins of a marketplace may share its root, and then each has only the skills that it names.
  const sharesRoot = entry["skills"] !== undefined && existsSync(join(root, MARKETPLACE));
  const skills = [...new Set([...(sharesRoot ? [] : usual("skills")), ...named("skills")])];
  const unused = Object.entries(UNUSED_PARTS).filter(([key, place]) => key in manifest || (place && usual(place)[0]));
  if (unused.length > 0) report("note", `Not honoured: ${unused.map(([key]) => key).join(", ")}.`);
  return {
    name: textsOf(manifest["name"])[0]?.trim() || basename(root),
    description: textsOf(manifest["description"])[0] ?? "",
    root,
    skills: skills.length === 0 && usual("SKILL.md")[0] ? [root] : skills,
    commands: replacing("commands"),
    agents: replacing("agents"),
    workflows: replacing("workflows"),
    hooks: settings("hooks"),
    mcpServers: settings("mcpServers"),
  };
}

/** The entries of the marketplace in `folder`, if it is one. */
export function marketplaceEntries(folder: string, problems: SetupProblem[]): (Values & { root?: string })[] {
  const path = join(folder, MARKETPLACE);
  const { plugins, metadata } = readJsonSettings(path, reportTo(problems, path));
  const base = (isRecord(metadata) && textsOf(metadata["pluginRoot"])[0]) || ".";
  return [plugins]
    .flat()
    .filter(isRecord)
    .map((entry) => {
      const [source] = textsOf(entry["source"]);
      const places = source === undefined ? [] : [resolve(folder, source), resolve(folder, base, source)];
      return { ...entry, root: places.find((place) => isInside(folder, place) && existsSync(place)) };
    });
}

export function hasManifest(folder: string): boolean {
  return [MANIFEST, MARKETPLACE].some((name) => existsSync(join(folder, name)));
}

/** The plugins of the marketplace in `folder`, or else the plugin that it is, or else those in its subfolders. */
export function pluginsIn(folder: string, problems: SetupProblem[], fallbackName?: string): PluginParts[] {
  const entries = marketplaceEntries(folder, problems);
  const elsewhere = entries.flatMap(({ root, name }) => (root ? [] : textsOf(name)));
  if (elsewhere.length > 0)
    reportTo(problems, join(folder, MARKETPLACE))(
      "note",
      `Not in this folder, so not loaded: ${elsewhere.join(", ")}.`,
    );
  const listed = entries.flatMap(({ root, ...entry }) => (root ? [readPlugin(root, problems, entry)] : []));
  const isUnlisted = existsSync(join(folder, MANIFEST)) && !listed.some(({ root }) => root === folder);
  if (isUnlisted || (listed.length === 0 && PARTS.some((name) => existsSync(join(folder, name)))))
    return [readPlugin(folder, problems, { name: fallbackName }), ...listed];
  if (entries.length > 0) return listed;
  const children = listFolder(folder).map((name) => join(folder, name));
  return children.filter((child) => existsSync(join(child, MANIFEST))).map((child) => readPlugin(child, problems));
}
