import {
  Ban,
  CircleCheck,
  CircleDashed,
  CirclePause,
  CircleX,
  Hand,
  LoaderCircle,
  type LucideIcon,
  MessageCircle,
  TriangleAlert,
  Unplug,
} from "lucide-react";
import type { ReactNode } from "react";
import type { RunRow, TaskRow } from "../../api.js";

export type Tone = "good" | "bad" | "caution" | "busy" | "idle";

export interface Look {
  tone: Tone;
  Icon: LucideIcon;
}

export const RUN_LOOKS: Record<RunRow["status"], Look> = {
  waiting: { tone: "caution", Icon: Hand },
  running: { tone: "busy", Icon: LoaderCircle },
  paused: { tone: "caution", Icon: CirclePause },
  interrupted: { tone: "bad", Icon: Unplug },
  completed: { tone: "good", Icon: CircleCheck },
  partial: { tone: "caution", Icon: TriangleAlert },
  failed: { tone: "bad", Icon: CircleX },
  stopped: { tone: "idle", Icon: Ban },
  idle: { tone: "idle", Icon: MessageCircle },
};

/** The states that tasks are filtered and sorted by, those that need attention first. */
export const TASK_LOOKS = {
  waiting: RUN_LOOKS.waiting,
  failed: RUN_LOOKS.failed,
  silent: RUN_LOOKS.partial,
  working: RUN_LOOKS.running,
  queued: { tone: "idle", Icon: CircleDashed },
  "non-zero": RUN_LOOKS.partial,
  completed: RUN_LOOKS.completed,
  canceled: RUN_LOOKS.stopped,
} satisfies Record<string, Look>;

export type TaskGroup = keyof typeof TASK_LOOKS;

export const GROUP_NAMES: Record<string, string | undefined> = { "non-zero": "exited non-zero" };

export function groupOf({ state, error, exitCode, health = "ok" }: TaskRow): TaskGroup {
  if (error !== undefined || state === "failed" || state === "rejected") return "failed";
  if (state === "input-required" || state === "auth-required") return "waiting";
  if (state === "submitted") return "queued";
  if (health !== "ok") return "silent";
  return state === "completed" && exitCode ? "non-zero" : state;
}

export function StatusIcon({ look: { tone, Icon }, label }: { look: Look; label?: string }): ReactNode {
  const className = `status-icon ${tone}${Icon === LoaderCircle ? " spins" : ""}`;
  return label ? <Icon className={className} role="img" aria-label={label} /> : <Icon className={className} />;
}

export function StatusBadge({ look, children }: { look: Look; children: ReactNode }): ReactNode {
  return (
    <span className={`badge ${look.tone}`}>
      <StatusIcon look={look} />
      {children}
    </span>
  );
}
