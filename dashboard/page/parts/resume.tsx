import { Play } from "lucide-react";
import type { ReactNode } from "react";
import type { Pause } from "../../../protocol/runs/run.js";
import type { RunAddress } from "../../api.js";
import { savedRun } from "../data/source.js";
import { ActionButton, DialogButton } from "./dialog.js";
import { RUN_LOOKS, StatusIcon } from "./status.js";
import { Prose } from "./text.js";

const LIMITS = {
  "--budget": { key: "budget", label: "Budget in all: tokens such as 500k, or dollars such as $5" },
  "--max-agents": { key: "maxAgents", label: "Agents in the whole run" },
};

const LABEL = (
  <>
    <Play /> Resume
  </>
);

/** A run that has paused at a limit would pause again at once, so that one asks for a new limit. */
function ResumeButton({ address: { project, run }, paused }: { address: RunAddress; paused?: Pause }): ReactNode {
  const [, flag, suggested] = /^(\S+) '?([^']*)'?$/.exec(paused?.flags ?? "") ?? [];
  const [, limit] = Object.entries(LIMITS).find(([name]) => name === flag) ?? [];
  if (!limit) {
    return (
      <ActionButton className="primary" action={{ kind: "resume", project, run }}>
        {LABEL}
      </ActionButton>
    );
  }
  return (
    <DialogButton
      className="primary"
      label={LABEL}
      title="Resume with a higher limit"
      verb="Resume"
      action={(field) => ({ kind: "resume", project, run, [limit.key]: field("limit") })}
    >
      <label>
        {limit.label}
        <input name="limit" defaultValue={suggested} required />
      </label>
    </DialogButton>
  );
}

interface HaltCardProps {
  address: RunAddress;
  /** Unset for a run that is interrupted. */
  paused?: Pause;
  interruption?: string;
  origin?: ReactNode;
}

/** Says why a run stands still until a person resumes it. */
export function HaltCard({ address, paused, interruption = "It has no worker.", origin }: HaltCardProps): ReactNode {
  const look = RUN_LOOKS[paused ? "paused" : "interrupted"];
  return (
    <article className={`card notice ${look.tone}`}>
      <StatusIcon look={look} />
      <div>
        {origin}
        <h3>{paused ? "Paused" : "Interrupted"}</h3>
        <p className="lines">
          <Prose text={paused?.reason ?? interruption} /> Finished work is kept.
        </p>
      </div>
      {!savedRun && <ResumeButton address={address} paused={paused} />}
    </article>
  );
}
