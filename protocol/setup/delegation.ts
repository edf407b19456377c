export const DELEGATION_MODES = ["off", "on_request", "proactive"] as const;
export const CONFIRMATIONS = ["doubt", "always", "never"] as const;

/** When and how agents may hand work to others. */
export interface Delegation {
  mode: (typeof DELEGATION_MODES)[number];
  confirm: (typeof CONFIRMATIONS)[number];
  maxDepth: number;
  allowsBackground: boolean;
  /** A channel that has had nothing to do for this long is closed. */
  idleMs: number;
  /** The main agent has the `workflow` tool. */
  allowsWorkflows: boolean;
  /** The project's roles need no confirmation. */
  isProjectTrusted: boolean;
}
