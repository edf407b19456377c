export const PERMISSION_PRESETS = ["read-only", "ask", "approve-for-me", "full-access"] as const;
export type PermissionPreset = (typeof PERMISSION_PRESETS)[number];

export interface Permissions {
  preset: PermissionPreset;
  /** Command patterns. `deny` wins. */
  allow: string[];
  deny: string[];
}
