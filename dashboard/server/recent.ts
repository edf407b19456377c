/** A page in a background tab asks once a minute. */
const KEPT_MS = 90_000;

/** Keeps each value for as long as it is asked for now and then. */
export class Recent<T> {
  private readonly kept = new Map<string, { value: T; expiry: NodeJS.Timeout }>();

  get(key: string, create: () => T): T {
    const entry = this.kept.get(key) ?? { value: create(), expiry: setTimeout(() => this.kept.delete(key), KEPT_MS) };
    this.kept.set(key, entry);
    entry.expiry.refresh();
    return entry.value;
  }
}
