import { randomBytes } from "node:crypto";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import type { ControlBody, ControlMessage, Decision } from "../../protocol/runs/control.js";
import { createDurably, listFolder, readJson } from "../system/files.js";

const PAUSE = "pause";

let latestIdAt = 0;

/** Returns a control message id. The ids from one process sort in creation order. */
export function newControlId(): string {
  latestIdAt = Math.max(latestIdAt + 1, Date.now());
  return `${latestIdAt}-${randomBytes(4).toString("hex")}`;
}

/** When the message with this id from {@link newControlId} was sent, in milliseconds since 1970. */
export function timeOfControl(id: string): number {
  return Number.parseInt(id, 10);
}

/** A run's control messages, stored one per file. Any process may add one. */
export class ControlStore {
  private readonly folder: string;
  private readonly pass: number;
  private readonly known = new Map<string, ControlMessage>();

  constructor(folder: string, pass: number) {
    this.folder = folder;
    this.pass = pass;
  }

  /** The control messages of this pass, oldest first, and every `send` of any pass. */
  read(): ControlMessage[] {
    for (const name of listFolder(this.folder)) {
      const message =
        name.endsWith(".json") && !this.known.has(name) && readJson<ControlMessage>(join(this.folder, name));
      if (message) this.known.set(name, message);
    }
    return [...this.known.values()].filter(({ kind, pass }) => pass === this.pass || kind === "send");
  }

  decisionOn(item: string): Decision | undefined {
    return readJson<Decision>(this.pathOf(`${this.pass}-${item}`));
  }

  /** Stores a message and returns it. Returns `undefined` if its id is taken or its inbox item is already decided. */
  async add(body: ControlBody, unique = newControlId()): Promise<ControlMessage | undefined> {
    const id = body.kind === "pause" ? PAUSE : "item" in body ? `${this.pass}-${body.item}` : unique;
    const message = { ...body, id, pass: this.pass };
    return (await createDurably(this.pathOf(id), `${JSON.stringify(message)}\n`)) ? message : undefined;
  }

  get isPauseRequested(): boolean {
    return readJson(this.pathOf(PAUSE)) !== undefined;
  }

  liftPause(): Promise<void> {
    return rm(this.pathOf(PAUSE), { force: true });
  }

  private pathOf(id: string): string {
    return join(this.folder, `${id}.json`);
  }
}
