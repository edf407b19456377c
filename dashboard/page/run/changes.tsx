import { GitBranch } from "lucide-react";
import type { ReactNode } from "react";
import { BRANCH_NOTES } from "../../../protocol/wording/runs.js";
import { type Run, useChanges } from "../data/queries.js";
import { savedRun } from "../data/source.js";
import { Diff } from "../parts/diff.js";
import { Filter, Loaded, Section, Some } from "../parts/layout.js";
import { Prose } from "../parts/text.js";
import { taskLink, useRoute } from "../route.js";

export function ChangesTab({ run: { facts, state, tasks } }: { run: Run }): ReactNode {
  const { query } = useRoute();
  const changes = useChanges(facts, { turn: query.get("turn") ?? "" }, state.changeCount);
  const earlier = Array.from({ length: (facts.turns ?? 1) - 1 }, (_, at): [string, string] => [
    `${at + 1}`,
    `Turn ${at + 1}`,
  ]);
  const writers = tasks.filter(({ hasChanges }) => hasChanges);
  const { branches } = state.report;
  return (
    <>
      {earlier.length > 0 && !savedRun && (
        <div className="toolbar">
          <Filter name="turn" label="Turn" query={query} options={[["", "Latest turn"], ...earlier.reverse()]} />
        </div>
      )}
      <Loaded query={changes}>{(data) => <Diff changes={data} />}</Loaded>
      {branches.length > 0 && (
        <Section title="Branches" count={branches.length}>
          <div className="card rows">
            <Some items={branches} first={10}>
              {({ name, state: kind }) => (
                <p key={name}>
                  <GitBranch className="faint" /> <code>{name}</code>{" "}
                  <span className="faint">
                    <Prose text={BRANCH_NOTES[kind]} />
                  </span>
                </p>
              )}
            </Some>
          </div>
        </Section>
      )}
      {writers.length > 0 && (
        <Section title="Tasks that changed files" count={writers.length}>
          <div className="card rows">
            <Some items={writers} first={10}>
              {({ id, label }) => (
                <a key={id} href={taskLink(facts, id)}>
                  {label}
                </a>
              )}
            </Some>
          </div>
        </Section>
      )}
    </>
  );
}
