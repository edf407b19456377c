import { isRecord, isTextList } from "../../../../protocol/json.js";
import { type Primitive, unknownOption } from "../../../../protocol/setup/script-api.js";
import { show, warn } from "../errors.js";

/** Ten years. */
export const LONGEST_WAIT_MS = 3650 * 86_400_000;

/** Validates a primitive's first argument, which must be non-empty text. */
export function requireText(primitive: string, what: string, given: unknown): string {
  if (typeof given === "string" && given.trim() !== "") return given;
  throw new TypeError(
    `${primitive}() takes its ${what} first, as text, but was given ${show(given).trim() || "empty text"}.`,
  );
}

/** Reads the options of one call. `null` and `undefined` leave an option out. */
export class Options {
  private readonly primitive: string;
  private readonly given: Record<string, unknown>;

  constructor(primitive: Primitive, given: unknown) {
    const options = given ?? {};
    if (!isRecord(options)) throw new TypeError(`The options of ${primitive}() must be an object, not ${show(given)}.`);
    for (const name of Object.keys(options)) {
      const problem = unknownOption(primitive, name);
      if (problem) warn(problem);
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

  /** Reads an option that is only displayed, so any value is accepted and converted to text. */
  displayText(name: string): string | undefined {
    return show(this.given[name] ?? "") || undefined;
  }

  flag(name: string): boolean | undefined {
    return this.read(name, "true or false", (value) => typeof value === "boolean");
  }

  list(name: string): string[] | undefined {
    return this.read(name, "a list of texts", isTextList);
  }

  /** The worktree's name. The option may be a name, or the object that `worktree()` returned. */
  worktree(): string | undefined {
    const nameOf = (value: unknown): unknown => (isRecord(value) ? value["name"] : value);
    const fits = (value: unknown): value is string | object =>
      typeof nameOf(value) === "string" && nameOf(value) !== "";
    return nameOf(this.read("worktree", "what `await worktree(name)` gave, or its name", fits)) as string | undefined;
  }

  /** 0 and Infinity mean that there is no limit. */
  timeout(): number | undefined {
    const ms = this.read(
      "timeoutMs",
      "a number of milliseconds",
      (value): value is number => typeof value === "number" && value >= 0,
    );
    return ms && ms <= LONGEST_WAIT_MS ? ms : undefined;
  }

  wholeNumber(name: string, min: number, max: number): number | undefined {
    const fits = (value: unknown): value is number =>
      Number.isInteger(value) && Number(value) >= min && Number(value) <= max;
    return this.read(name, `a whole number from ${min} to ${max}`, fits);
  }
}
