import { Hand, MessageCircleQuestion } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import { questionTerms } from "../../../protocol/wording/inbox.js";
import type { RunAddress, WaitingItem } from "../../api.js";
import { useActor } from "../data/actions.js";
import { savedRun } from "../data/source.js";
import { taskLink } from "../route.js";
import { Prose } from "./text.js";

/** A click this soon after an item has appeared or moved was meant for the one that was there before. */
const SETTLE_MS = 500;

interface InboxCardProps {
  address: RunAddress;
  item: WaitingItem;
  /** Its place in the list. */
  position: number;
  /** Names the run, where several are listed. */
  origin?: ReactNode;
}

function Decision({ address: { project }, item: { id: item, kind, choices }, position }: InboxCardProps): ReactNode {
  const { act, isDisabled } = useActor();
  const [text, setText] = useState("");
  const [settledAt, setSettledAt] = useState<number>();
  useEffect(() => {
    const timer = setTimeout(() => setSettledAt(position), SETTLE_MS);
    return () => clearTimeout(timer);
  }, [position]);
  const disabled = isDisabled || settledAt !== position;
  const isQuestion = kind === "question";
  if (choices) {
    return (
      <div className="buttons">
        {choices.map((choice) => (
          <button
            type="button"
            key={choice}
            disabled={disabled}
            onClick={() => act({ kind: "answer", project, item, text: choice })}
          >
            {choice}
          </button>
        ))}
      </div>
    );
  }
  const prompt = isQuestion ? "Your answer" : "Reason to deny (optional)";
  return (
    <form
      className="buttons"
      onSubmit={(event) => {
        event.preventDefault();
        act({ kind: isQuestion ? "answer" : "deny", project, item, text });
      }}
    >
      {!isQuestion && (
        <button
          type="button"
          className="primary"
          disabled={disabled}
          onClick={() => act({ kind: "approve", project, item })}
        >
          Approve
        </button>
      )}
      {!isQuestion && (
        <button type="submit" disabled={disabled}>
          Deny
        </button>
      )}
      <input
        aria-label={prompt}
        placeholder={prompt}
        required={isQuestion}
        value={text}
        onChange={({ target }) => setText(target.value)}
      />
      {isQuestion && (
        <button type="submit" className="primary" disabled={disabled}>
          Answer
        </button>
      )}
    </form>
  );
}

/** A question or a request for approval, in full. */
export function InboxCard(props: InboxCardProps): ReactNode {
  const { address, item, origin } = props;
  const isQuestion = item.kind === "question";
  const [, subject = item.text, reason] = /^(.*)\n(It needs approval .*)$/s.exec(item.text) ?? [];
  return (
    <article className="card notice caution">
      {isQuestion ? <MessageCircleQuestion className="status-icon" /> : <Hand className="status-icon" />}
      <div>
        {origin}
        <h3>
          {isQuestion && !item.remote ? (
            "The script asks"
          ) : (
            <span>
              <a href={taskLink({ ...address, run: item.runId }, item.task)}>{item.label}</a>{" "}
              {isQuestion ? "is a remote agent, and asks" : "asks for approval to"}
            </span>
          )}
        </h3>
        {isQuestion ? <p className="lines question">{item.text}</p> : <pre className="well">{subject}</pre>}
        {!isQuestion && reason && (
          <p className="faint lines">
            <Prose text={reason} />
          </p>
        )}
        {questionTerms(item).map((line) => (
          <p key={line} className="faint lines">
            {line}
          </p>
        ))}
        {!savedRun && <Decision {...props} />}
      </div>
    </article>
  );
}
