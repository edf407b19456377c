/**
 * One entry of `parallel` or one item of `pipeline`. Identical calls are counted within their lane, so that two items
 * never swap results when they finish in another order.
 *
 * A lane is named by its first call and not by its position, so adding an item leaves the others' results valid. The
 * calls that a lane makes before it first waits come in a fixed order, and are counted in the lane around it.
 */
export class Lane {
  /** The lane whose code is running: the one that was entered, or whose result was delivered, last. */
  static current = new Lane(undefined, "");

  readonly depth: number;
  /** Its place in this execution, which is no part of any id. */
  readonly path: string;
  private readonly parent: Lane | undefined;
  private name: string | undefined;
  private isStarting = false;

  private constructor(parent: Lane | undefined, path: string) {
    this.path = path;
    this.parent = parent;
    this.depth = parent ? parent.depth + 1 : 0;
  }

  /** Starts `work` in a new lane inside the current one. */
  static fork<T>(place: string, work: (lane: Lane) => T): T {
    const parent = Lane.current;
    const lane = new Lane(parent, `${parent.path}/${place}`);
    Lane.current = lane;
    lane.isStarting = true;
    try {
      return work(lane);
    } finally {
      lane.isStarting = false;
      Lane.current = parent;
    }
  }

  get scope(): string {
    if (!this.parent) return "";
    return this.name === undefined || this.isStarting ? this.parent.scope : this.name;
  }

  noteCall(id: string): void {
    this.name ??= `${id}/${this.depth}`;
    this.parent?.noteCall(id);
  }
}
