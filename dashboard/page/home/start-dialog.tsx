import { type ReactNode, useState } from "react";
import type { Overview } from "../../api.js";
import { useWorkflows } from "../data/queries.js";
import { ActionDialog } from "../parts/dialog.js";
import { Loaded } from "../parts/layout.js";
import { runLink, useRoute } from "../route.js";

function WorkflowField({ project }: { project: string }): ReactNode {
  const [chosen, setChosen] = useState<string>();
  return (
    <Loaded query={useWorkflows(project)}>
      {(workflows) => (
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
          <p className="faint hint">{(workflows.find(({ name }) => name === chosen) ?? workflows[0])?.description}</p>
        </>
      )}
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
      <WorkflowField key={project} project={project} />
      <label>
        Args
        <textarea name="args" rows={3} placeholder="JSON or text (optional)" spellCheck={false} />
      </label>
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
