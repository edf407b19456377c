/**
 * One entry of `parallel` or one item of `pipeline`. Identical calls are numbered within their scope, so that two items
 * never swap results when they finish in a different order.
 *
 * A scope is named after its first call and not its position, so adding an item keeps the other items' results valid.
 * The calls that a scope makes before its first `await` come in a fixed order, and are numbered in the parent scope.
 */
export class CallScope {
  /** The scope whose code is running: the last scope that was entered or had a result delivered. */
  static current = new CallScope(undefined, "");

  readonly depth: number;
  /** The scope's position in this execution. It is not part of any call id. */
  readonly path: string;
  private readonly parent: CallScope | undefined;
  private name: string | undefined;
  private isStarting = false;

  private constructor(parent: CallScope | undefined, path: string) {
    this.path = path;
    this.parent = parent;
    this.depth = parent ? parent.depth + 1 : 0;
  }

  /** Starts `work` in a new scope inside the current one. */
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
