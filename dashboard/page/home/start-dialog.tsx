import { type ReactNode, useId, useState } from "react";
import { argsExamples, argsHelp } from "../../../protocol/wording/script-args.js";
import type { Overview, Workflow } from "../../api.js";
import { useWorkflows } from "../data/queries.js";
import { ActionDialog } from "../parts/dialog.js";
import { Loaded } from "../parts/layout.js";
import { runLink, useRoute } from "../route.js";

function ArgsField({ workflow }: { workflow?: Workflow }): ReactNode {
  const id = useId();
  const { args: schema, argsNote } = workflow ?? {};
  const placeholder = schema ? `For example: ${argsExamples(schema).at(-1)}` : "JSON or text (optional)";
  return (
    <>
      <label>
        Args
        <textarea name="args" rows={3} placeholder={placeholder} aria-describedby={id} spellCheck={false} />
      </label>
      {schema && (
        <dl id={id} className="hint args-help">
          {argsHelp(schema).map(({ name, type, notes, description }) => (
            <div key={name}>
              <dt>
                <code>{name}</code> <span className="faint">{[type, notes].filter(Boolean).join(", ")}</span>
              </dt>
              <dd>{description}</dd>
            </div>
          ))}
        </dl>
      )}
      {argsNote && (
        <p id={id} className="faint hint lines args-help">
          {argsNote}
        </p>
      )}
    </>
  );
}

function WorkflowFields({ project }: { project: string }): ReactNode {
  const [chosen, setChosen] = useState<string>();
  return (
    <Loaded query={useWorkflows(project)}>
      {(workflows) => {
        const workflow = workflows.find(({ name }) => name === chosen) ?? workflows[0];
        return (
          <>
            <label>
              Workflow
              <select name="workflow" required onChange={({ target }) => setChosen(target.value)}>
                {workflows.map(({ name, source }) => (
                  <option key={name} value={name}>
                    {name} ({source})
                  </option>
                ))}
              </select>
            </label>
            <p className="faint hint">{workflow?.description}</p>
            <ArgsField workflow={workflow} />
          </>
        );
      }}
    </Loaded>
  );
}

export function StartDialog({
  overview: { projects, runs },
  onClose,
}: {
  overview: Overview;
  onClose: () => void;
}): ReactNode {
  const likeliest = [useRoute().query.get("project"), runs[0]?.project, projects[0]?.key];
  const [project, setProject] = useState(likeliest.find((one) => projects.some(({ key }) => key === one)) ?? "");
  return (
    <ActionDialog
      title="Start a workflow"
      verb="Start"
      action={(field) => ({
        kind: "start",
        project,
        workflow: field("workflow"),
        args: field("args"),
        budget: field("budget"),
        rehearse: field("rehearse") !== "",
      })}
      onDone={({ run = "" }) => {
        onClose();
        location.assign(runLink({ project, run }));
      }}
      onClose={onClose}
    >
      <label>
        Project
        <select value={project} onChange={({ target }) => setProject(target.value)}>
          {projects.map(({ key, name, root }) => (
            <option key={key} value={key}>
              {name} ({root})
            </option>
          ))}
        </select>
      </label>
      <WorkflowFields key={project} project={project} />
      <label>
        Budget
        <input name="budget" placeholder="Optional: 500k for tokens, or $5" />
      </label>
      <label className="check">
        <input type="checkbox" name="rehearse" /> Rehearse, at no cost
      </label>
    </ActionDialog>
  );
}
