import { Plus } from "lucide-react";
import type { ReactNode } from "react";
import type { Dated, Overview } from "../../api.js";
import { useIsLive } from "../data/connection.js";
import { useOverview } from "../data/queries.js";
import { Loaded, Section, Some } from "../parts/layout.js";
import { Prose } from "../parts/text.js";
import { useTitle } from "../parts/title.js";
import { setQuery, useRoute } from "../route.js";
import { attentionCards } from "./attention.js";
import { RunList } from "./run-list.js";
import { Schedules } from "./schedules.js";
import { StartDialog } from "./start-dialog.js";

function Contents({ now, data: overview }: Dated<Overview>): ReactNode {
  const { query } = useRoute();
  const { projects, runs, schedules, problems } = overview;
  const cards = attentionCards(overview);
  const working = runs.filter(({ status }) => status === "running").length;
  const canStart = useIsLive() && projects.length > 0;
  useTitle(cards.length > 0 ? `(${cards.length}) stepflow` : "stepflow");
  const facts = [
    cards.length > 0
      ? `${cards.length} ${cards.length === 1 ? "thing needs" : "things need"} you`
      : "Nothing needs you",
    working > 0 && `${working} at work`,
  ];
  return (
    <>
      <div className="page-head">
        <div>
          <h1>Overview</h1>
          <p className="faint">{facts.filter(Boolean).join(" · ")}</p>
        </div>
        <button type="button" className="primary" disabled={!canStart} onClick={() => setQuery({ start: "1" })}>
          <Plus /> Start a workflow
        </button>
      </div>
      {cards.length > 0 && (
        <Section title="Needs you" count={cards.length}>
          <div className="stack">
            <Some items={cards} first={5}>
              {(card, position) => card(position)}
            </Some>
          </div>
        </Section>
      )}
      {schedules.length > 0 && <Schedules overview={overview} now={now} />}
      <RunList overview={overview} now={now} />
      {problems.length > 0 && (
        <Section title="Cannot be opened" count={problems.length}>
          <div className="card rows">
            <Some items={problems} first={5}>
              {(problem) => (
                <p key={problem}>
                  <Prose text={problem} />
                </p>
              )}
            </Some>
          </div>
        </Section>
      )}
      {query.has("start") && <StartDialog overview={overview} onClose={() => setQuery({ start: undefined })} />}
    </>
  );
}

export function Home(): ReactNode {
  return <Loaded query={useOverview()}>{(overview) => <Contents {...overview} />}</Loaded>;
}
