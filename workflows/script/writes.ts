import type { Basis } from "../../protocol/work/changes.js";

/** A call that has changed files. `pass` is the one that made its result. */
interface Write {
  id: string;
  position: number;
  pass: number;
  lane: string;
}

/** Whether the two calls are in different entries of one `parallel` or `pipeline`, so that neither comes first. */
function areSideBySide(a: string, b: string): boolean {
  const [first, second] = [a.split("/"), b.split("/")];
  const at = first.findIndex((step, index) => step !== second[index]);
  return at !== -1 && first[at]?.split(".")[0] === second[at]?.split(".")[0];
}

/** The changes to files that the script has been told of so far, by workspace. */
export class Writes {
  private readonly byWorkspace = new Map<string, { latest: number; writes: Write[] }>();

  add(write: Omit<Write, "position">, { workspace, position }: NonNullable<Basis["wrote"]>): void {
    const known = this.byWorkspace.get(workspace) ?? { latest: 0, writes: [] };
    this.byWorkspace.set(workspace, known);
    known.writes.push({ ...write, position });
    known.latest = Math.max(known.latest, position);
  }

  /**
   * The ids of those after the position `seen`, for a call that was last used in `pass`. A write that
   * was made beside it back then does not count: journaled results come first, so it only seems to come before.
   */
  unseenBy(call: { workspaces: string[]; lane: string; seen: number; pass: number }): string[] {
    return call.workspaces.flatMap((workspace) => {
      const { latest = 0, writes = [] } = this.byWorkspace.get(workspace) ?? {};
      if (latest <= call.seen) return [];
      return writes
        .filter(
          ({ position, pass, lane }) => position > call.seen && (pass > call.pass || !areSideBySide(lane, call.lane)),
        )
        .map(({ id }) => id);
    });
  }
}
