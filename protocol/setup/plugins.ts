export interface PluginPlace {
  name: string;
  root: string;
  /** A folder for the plugin's own state, which outlasts its updates. */
  data: string;
  /** Its hooks, MCP servers and `bin` folder may be used. */
  isTrusted: boolean;
}

export function pluginVariables(plugin: PluginPlace | undefined): Record<string, string> {
  return plugin ? { CLAUDE_PLUGIN_ROOT: plugin.root, CLAUDE_PLUGIN_DATA: plugin.data } : {};
}

/** Replaces each `${NAME}` that `variables` has. */
export function withVariables(text: string, variables: Record<string, string>): string {
  return text.replace(/\$\{(CLAUDE_\w+)\}/g, (reference, name: string) => variables[name] ?? reference);
}
