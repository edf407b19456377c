import { randomBytes } from "node:crypto";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import type { Decision, Order, OrderBody } from "../../protocol/runs/orders.js";
import { createDurably, listFolder, readJson } from "../system/files.js";

const PAUSE = "pause";

let latestOrderAt = 0;

/** Those of one process sort in the order in which they were made. */
export function newOrderId(): string {
  latestOrderAt = Math.max(latestOrderAt + 1, Date.now());
  return `${latestOrderAt}-${randomBytes(4).toString("hex")}`;
}

/** What people have told a run: one file for each order, which any process may add. */
export class OrderBook {
  private readonly folder: string;
  private readonly pass: number;
  private readonly known = new Map<string, Order>();

  constructor(folder: string, pass: number) {
    this.folder = folder;
    this.pass = pass;
  }

  /** The orders of this pass, oldest first, and the messages of any pass. */
  read(): Order[] {
    for (const name of listFolder(this.folder)) {
      const order = name.endsWith(".json") && !this.known.has(name) && readJson<Order>(join(this.folder, name));
      if (order) this.known.set(name, order);
    }
    return [...this.known.values()].filter(({ kind, pass }) => pass === this.pass || kind === "send");
  }

  decisionOn(item: string): Decision | undefined {
    return readJson<Decision>(this.pathOf(`${this.pass}-${item}`));
  }

  /** Says whether it was taken: of two decisions on one item, or two orders with one id, only the first is. */
  give(body: OrderBody, unique = newOrderId()): Promise<boolean> {
    const id = body.kind === "pause" ? PAUSE : "item" in body ? `${this.pass}-${body.item}` : unique;
    return createDurably(this.pathOf(id), `${JSON.stringify({ ...body, id, pass: this.pass } satisfies Order)}\n`);
  }

  get isPauseOrdered(): boolean {
    return readJson(this.pathOf(PAUSE)) !== undefined;
  }

  liftPause(): Promise<void> {
    return rm(this.pathOf(PAUSE), { force: true });
  }

  private pathOf(id: string): string {
    return join(this.folder, `${id}.json`);
  }
}
