/** From the least power to the most. */
export const PERMISSION_PRESETS = ["read-only", "ask", "approve-for-me", "full-access"] as const;
export type PermissionPreset = (typeof PERMISSION_PRESETS)[number];

export const APPROVAL_POLICIES = ["wait", "deny"] as const;
export type ApprovalPolicy = (typeof APPROVAL_POLICIES)[number];

/** From the least power to the most. */
export const SANDBOX_MODES = ["strict", "auto", "off"] as const;
export type SandboxMode = (typeof SANDBOX_MODES)[number];

export interface SandboxSettings {
  mode: SandboxMode;
  /** The paths that `strict` opens. A relative one is in the project. */
  writable: string[];
  readable: string[];
  network: boolean;
}

export const DEFAULT_SANDBOX: SandboxSettings = { mode: "auto", writable: [], readable: [], network: false };

export interface Permissions {
  preset: PermissionPreset;
  onApproval: ApprovalPolicy;
  /** Rules, as `parseRule` reads them. `deny` wins over `ask`, and `ask` over `allow`. */
  allow: string[];
  deny: string[];
  /** Like `sandbox`, it is unset in record format 1. */
  ask?: string[];
  sandbox?: SandboxSettings;
  /** What a person had always allowed in the session that started the run. Each rule fits only its own exact text. */
  granted?: string[];
}
