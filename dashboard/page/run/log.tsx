import { memo, type ReactNode } from "react";
import { plural } from "../../../protocol/text.js";
import type { RunView } from "../../api.js";
import type { Run } from "../data/queries.js";
import { formatTime } from "../parts/format.js";

const Log = memo(({ log: { lines, omitted } }: { log: RunView["log"] }): ReactNode => {
  if (lines.length === 0) return <p className="card empty">Nothing has been logged.</p>;
  return (
    <div className="card padded log">
      {omitted > 0 && <p className="faint">The first {plural(omitted, "line")} are only in the run's events.jsonl.</p>}
      {lines.map(({ at, kind, text }, index) => (
        <div key={omitted + index} className={`is-${kind}`}>
          <time>{formatTime(at)}</time>
          <pre>{text}</pre>
        </div>
      ))}
    </div>
  );
});

export function LogTab({ run }: { run: Run }): ReactNode {
  return <Log log={run.log} />;
}
