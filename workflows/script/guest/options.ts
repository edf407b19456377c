import { isRecord } from "../../../protocol/json.js";
import { show, warn } from "./errors.js";

/** Reads the options of one call. `null` and `undefined` leave an option out. */
export class Options {
  private readonly primitive: string;
  private readonly given: Record<string, unknown>;

  constructor(primitive: string, given: unknown, known: readonly string[]) {
    const options = given ?? {};
    if (!isRecord(options)) throw new TypeError(`The options of ${primitive}() must be an object, not ${show(given)}.`);
    for (const name of Object.keys(options)) {
      if (!known.includes(name)) warn(`${primitive}() has no option "${name}". It has ${known.join(", ")}.`);
    }
    this.primitive = primitive;
    this.given = options;
  }

  read<T>(name: string, expected: string, fits: (value: unknown) => value is T): T | undefined {
    const value = this.given[name] ?? undefined;
    if (value === undefined || fits(value)) return value;
    throw new TypeError(`The ${name} of ${this.primitive}() must be ${expected}, not ${show(value)}.`);
  }

  text(name: string): string | undefined {
    return this.read(name, "text", (value) => typeof value === "string") || undefined;
  }

  /** For what is only shown, where any value will do. */
  caption(name: string): string | undefined {
    return show(this.given[name] ?? "") || undefined;
  }

  wholeNumber(name: string, min: number, max: number): number | undefined {
    const fits = (value: unknown): value is number =>
      Number.isInteger(value) && Number(value) >= min && Number(value) <= max;
    return this.read(name, `a whole number from ${min} to ${max}`, fits);
  }
}
