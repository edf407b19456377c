import type { JournaledResult } from "../../protocol/runs/journal.js";

/** A call that has changed files. `pass` is the one that made its result. */
interface Write {
  id: string;
  position: number;
  pass: number;
  scopePath: string;
}

/** A call that has run before: the last position in changes.jsonl that it saw, and the last pass that used it. */
interface PreviousCall {
  workspaces: string[];
  scopePath: string;
  seen: number;
  pass: number;
}

/** Whether the two calls are in different entries of one `parallel` or `pipeline`, so that neither comes first. */
function areConcurrent(a: string, b: string): boolean {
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

  /** The writes after position `seen` in passes after `pass`. Usually there are none, which the maxima show at once. */
  after(workspaces: string[], seen: number, pass = 0): Write[] {
    return workspaces.flatMap((workspace) => {
      const list = this.lists.get(workspace);
      if (!list || list.position <= seen || list.pass <= pass) return [];
      return list.writes.filter((write) => write.position > seen && write.pass > pass);
    });
  }
}

/** Tracks which calls have changed files before a given point in the script. */
export class Writes {
  /** The writes of the calls whose results the script has received so far. */
  readonly delivered = new WritesByWorkspace();
  private readonly earlier = new WritesByWorkspace();

  /** `results` are those of earlier passes. */
  constructor(results: readonly JournaledResult[]) {
    for (const result of results) this.earlier.add(result);
  }

  /** The ids of the calls that now write files before this call, and whose writes its previous run did not see. */
  unseenBy({ workspaces, scopePath, seen, pass }: PreviousCall): string[] {
    // A write that ran in parallel with the call, in the same pass, does not count, even if its result is delivered first.
    const before = this.delivered
      .after(workspaces, seen)
      .filter((write) => write.pass > pass || !areConcurrent(write.scopePath, scopePath));
    // A pass that skipped this call has left its writes in the files, whether or not the script still makes them.
    const meanwhile = this.earlier.after(workspaces, seen, pass);
    return [...new Set([...before, ...meanwhile].map(({ id }) => id))];
  }
}
