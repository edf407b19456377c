/** Something worth telling a person while a command prepares its work. */
export type Notice = { kind: "info" | "warning"; text: string } | { kind: "progress"; text: string; fraction: number };

export type Notify = (notice: Notice) => void;
