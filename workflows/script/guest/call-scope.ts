/**
 * One entry of `parallel` or one item of `pipeline`. Identical calls are counted within their callScope, so that two items
 * never swap results when they finish in another order.
 *
 * A callScope is named by its first call and not by its position, so adding an item leaves the others' results valid. The
 * calls that a callScope makes before it first waits come in a fixed order, and are counted in the callScope around it.
 */
export class CallScope {
  /** The callScope whose code is running: the one that was entered, or whose result was delivered, last. */
  static current = new CallScope(undefined, "");

  readonly depth: number;
  /** Its place in this execution, which is no part of any id. */
  readonly path: string;
  private readonly parent: CallScope | undefined;
  private name: string | undefined;
  private isStarting = false;

  private constructor(parent: CallScope | undefined, path: string) {
    this.path = path;
    this.parent = parent;
    this.depth = parent ? parent.depth + 1 : 0;
  }

  /** Starts `work` in a new callScope inside the current one. */
  static fork<T>(place: string, work: (callScope: CallScope) => T): T {
    const parent = CallScope.current;
    const callScope = new CallScope(parent, `${parent.path}/${place}`);
    CallScope.current = callScope;
    callScope.isStarting = true;
    try {
      return work(callScope);
    } finally {
      callScope.isStarting = false;
      CallScope.current = parent;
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
