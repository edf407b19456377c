import type { WorktreeCall } from "../../../../protocol/work/calls.js";
import { request, requestOrThrow, type ScriptContext, valueOrThrow } from "../calls.js";
import { Options, requireText } from "./options.js";

interface Worktree {
  name: string;
  path: string;
  branch: string;
  diff(): Promise<unknown>;
  merge(): Promise<unknown>;
}

type OpenOptions = Record<"setup" | "base" | "phase", string | undefined>;

const initial = new Map<string, { tree: Promise<Worktree>; base?: string }>();
const namesByPath = new Map<string, string>();

/** The name of the worktree that an absolute path is in. */
export function worktreeAt(path: string | undefined): string | undefined {
  return path === undefined ? undefined : [...namesByPath].find(([root]) => `${path}/`.startsWith(`${root}/`))?.[1];
}

async function open(name: string, { setup, base, phase }: OpenOptions): Promise<Worktree> {
  const step = (action: WorktreeCall["action"], more?: Pick<WorktreeCall, "base">): Promise<unknown> =>
    requestOrThrow(`${action} worktree ${name}`, { kind: "worktree", action, worktree: name, ...more });
  const place = (await step("create", { base })) as Pick<Worktree, "path" | "branch">;
  namesByPath.set(place.path, name);
  if (setup !== undefined) {
    const call = { kind: "job", command: setup, worktree: name, mustPass: true } as const;
    valueOrThrow(await request(call, { label: `set up ${name}`, phase }));
  }
  return { name, ...place, diff: () => step("diff"), merge: () => step("merge") };
}

/** Each name refers to one worktree for the entire run, which is created and set up once. */
export function worktree(context: ScriptContext, given: unknown, options: unknown): Promise<Worktree> {
  const name = requireText("worktree", "name", given);
  const read = new Options("worktree", options);
  const [setup, base] = [read.text("setup"), read.text("base")];
  const first = initial.get(name) ?? { tree: open(name, { setup, base, phase: context.phase }), base };
  initial.set(name, first);
  if (base !== undefined && base !== first.base)
    throw new TypeError(`The worktree "${name}" is already cut from another base. Give this one another name.`);
  return first.tree;
}
