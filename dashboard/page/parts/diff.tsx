import { memo, type ReactNode } from "react";
import { formatCount, plural } from "../../../protocol/text.js";
import type { Changes, FileDiff } from "../../api.js";
import { Fold, Some } from "./layout.js";
import { Prose } from "./text.js";

/** Files are open until they have this many lines in all. */
const OPEN_LINES = 1500;

function Hunk({ hunk: { oldStart, newStart, lines } }: { hunk: FileDiff["hunks"][number] }): ReactNode {
  let [before, after] = [oldStart, newStart];
  return (
    <div className="hunk">
      {lines.map((line, at) => {
        const sign = line.charAt(0);
        return (
          <div
            key={at}
            className={sign === "+" ? "added" : sign === "-" ? "removed" : sign === "\\" ? "faint" : undefined}
          >
            <i data-number={sign === " " || sign === "-" ? before++ : ""} />
            <i data-number={sign === " " || sign === "+" ? after++ : ""} />
            <b>{sign}</b>
            <code>{line.slice(1)}</code>
          </div>
        );
      })}
    </div>
  );
}

function Tally({ added, removed }: Pick<FileDiff, "added" | "removed">): ReactNode {
  return (
    <span className="tally">
      <span className="good">+{formatCount(added)}</span> <span className="bad">−{formatCount(removed)}</span>
    </span>
  );
}

function FileCard({ file, isOpenAtFirst }: { file: FileDiff; isOpenAtFirst: boolean }): ReactNode {
  const { path, change, hunks, omitted } = file;
  const summary = (
    <>
      <code className="grows">{path}</code>
      {change !== "modified" && <span className="tag">{change}</span>}
      <Tally {...file} />
    </>
  );
  return (
    <Fold className="card diff" summary={summary} isOpenAtFirst={isOpenAtFirst}>
      {hunks.map((hunk, at) => (
        <Hunk key={at} hunk={hunk} />
      ))}
      {omitted > 0 && (
        <p className="empty">
          <code>stepflow diff</code> prints the other {plural(omitted, "line")}.
        </p>
      )}
      {hunks.length + omitted === 0 && <p className="empty">It is binary or empty, or only its mode has changed.</p>}
    </Fold>
  );
}

export const Diff = memo(({ changes: { files, notes } }: { changes: Changes }): ReactNode => {
  const total = (key: "added" | "removed"): number => files.reduce((sum, file) => sum + file[key], 0);
  let lines = 0;
  return (
    <div className="stack">
      {files.length > 0 && (
        <p className="faint">
          {plural(new Set(files.map(({ path }) => path)).size, "file")} changed{" "}
          <Tally added={total("added")} removed={total("removed")} />
        </p>
      )}
      {notes.map((note) => (
        <p key={note} className={files.length > 0 ? "faint" : "card empty"}>
          <Prose text={note} />
        </p>
      ))}
      <Some items={files} first={100}>
        {(file, at) => {
          lines += file.hunks.reduce((sum, hunk) => sum + hunk.lines.length, 0);
          return <FileCard key={`${at} ${file.path}`} file={file} isOpenAtFirst={lines <= OPEN_LINES} />;
        }}
      </Some>
    </div>
  );
});
