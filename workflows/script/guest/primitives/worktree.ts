import type { WorktreeCall } from "../../../../protocol/work/calls.js";
import { demand, request, type ScriptContext, valueOrThrow } from "../calls.js";
import { Options, subjectOf } from "./options.js";

interface Worktree {
  name: string;
  path: string;
  branch: string;
  diff(): Promise<unknown>;
  merge(): Promise<unknown>;
}

const opened = new Map<string, Promise<Worktree>>();
const namesByPath = new Map<string, string>();

/** The name of the worktree that an absolute path is in. */
export function worktreeAt(path: string | undefined): string | undefined {
  return path === undefined ? undefined : [...namesByPath].find(([root]) => `${path}/`.startsWith(`${root}/`))?.[1];
}

async function open(name: string, setup: string | undefined, phase: string | undefined): Promise<Worktree> {
  const step = (action: WorktreeCall["action"]): Promise<unknown> =>
    demand(`${action} worktree ${name}`, { kind: "worktree", action, worktree: name });
  const place = (await step("create")) as Pick<Worktree, "path" | "branch">;
  namesByPath.set(place.path, name);
  if (setup !== undefined) {
    const call = { kind: "job", command: setup, worktree: name, mustPass: true } as const;
    valueOrThrow(await request(call, { label: `set up ${name}`, phase }));
  }
  return { name, ...place, diff: () => step("diff"), merge: () => step("merge") };
}

/** A name stands for one worktree in the whole run, which is made and set up once. */
export function worktree(context: ScriptContext, given: unknown, options: unknown): Promise<Worktree> {
  const name = subjectOf("worktree", "name", given);
  const setup = new Options("worktree", options).text("setup");
  const tree = opened.get(name) ?? open(name, setup, context.phase);
  opened.set(name, tree);
  return tree;
}
