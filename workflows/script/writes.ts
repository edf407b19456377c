import type { JournaledResult } from "../../protocol/runs/journal.js";

/** A call that has changed files. `pass` is the one that made its result. */
interface Write {
  id: string;
  position: number;
  pass: number;
  scopePath: string;
}

/** A call that has worked before: what it has seen of the files, and the last pass that used it. */
interface Earlier {
  workspaces: string[];
  scopePath: string;
  seen: number;
  pass: number;
}

/** Whether the two calls are in different entries of one `parallel` or `pipeline`, so that neither comes first. */
function areSideBySide(a: string, b: string): boolean {
  const [first, second] = [a.split("/"), b.split("/")];
  const at = first.findIndex((step, index) => step !== second[index]);
  return at !== -1 && first[at]?.split(".")[0] === second[at]?.split(".")[0];
}

class WritesByWorkspace {
  private readonly lists = new Map<string, { position: number; pass: number; writes: Write[] }>();

  add({ id, pass, outcome }: Pick<JournaledResult, "id" | "pass" | "outcome">, scopePath = ""): void {
    for (const [workspace, position] of Object.entries(outcome.basis?.wrote ?? {})) {
      const list = this.lists.get(workspace) ?? { position, pass, writes: [] };
      list.writes.push({ id, position, pass, scopePath });
      this.lists.set(workspace, {
        ...list,
        position: Math.max(list.position, position),
        pass: Math.max(list.pass, pass),
      });
    }
  }

  /** Most calls have none, which is found without a search. */
  after(workspaces: string[], seen: number, pass = 0): Write[] {
    return workspaces.flatMap((workspace) => {
      const list = this.lists.get(workspace);
      if (!list || list.position <= seen || list.pass <= pass) return [];
      return list.writes.filter((write) => write.position > seen && write.pass > pass);
    });
  }
}

/** Knows which calls have changed files before a given point in the script. */
export class Writes {
  /** Those that the script has been told of so far. */
  readonly delivered = new WritesByWorkspace();
  private readonly earlier = new WritesByWorkspace();

  /** `results` are those of earlier passes. */
  constructor(results: readonly JournaledResult[]) {
    for (const result of results) this.earlier.add(result);
  }

  /** The ids of the writes that the call now comes after, and that its earlier work knew nothing of. */
  unseenBy({ workspaces, scopePath, seen, pass }: Earlier): string[] {
    // A write that ran in parallel with the call, in the same pass, does not count, even if its result is delivered first.
    const before = this.delivered
      .after(workspaces, seen)
      .filter((write) => write.pass > pass || !areSideBySide(write.scopePath, scopePath));
    // A pass that did without the call has left its writes in the files, whether or not the script still makes them.
    const meanwhile = this.earlier.after(workspaces, seen, pass);
    return [...new Set([...before, ...meanwhile].map(({ id }) => id))];
  }
}
