export const PERMISSION_PRESETS = ["read-only", "ask", "approve-for-me", "full-access"] as const;
export type PermissionPreset = (typeof PERMISSION_PRESETS)[number];

export const APPROVAL_POLICIES = ["wait", "deny"] as const;
export type ApprovalPolicy = (typeof APPROVAL_POLICIES)[number];

export interface Permissions {
  preset: PermissionPreset;
  onApproval: ApprovalPolicy;
  /** Patterns of commands, MCP tools and web addresses. `deny` wins. */
  allow: string[];
  deny: string[];
}
