// For tests of which calls a resume repeats.
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { call } from "./model.js";
import { createProject } from "./project.js";

/** A prompt is a list of tool calls, each a name and its arguments. The answer is what they gave. */
export const plan = (...steps) => JSON.stringify(JSON.stringify(steps));
export const follower = ({ prompt, step, results }) => {
  const next = JSON.parse(prompt)[step];
  return next ? call(...next) : results.join("|") || "nothing";
};
export const read = (path) => ["read_file", { path }];
export const write = (path, content) => ["write_file", { path, content }];
export const append = (path, line) => ["edit_file", { path, search: "END", replace: `${line}\nEND` }];
export const shell = (command) => ["run_command", { command }];
export const noting = (name, command) => JSON.stringify(`echo ${name} >> ~/launches; ${command}`);

export async function repository(files, respond = follower, options = {}) {
  const project = await createProject({ files, respond, ...options });
  project.commit();
  const log = join(project.home, "launches");
  return Object.assign(project, {
    /** Resumes the run, and adds which commands that launched and which replies it paid for, as the prompt and the step. */
    async again(...flags) {
      project.model.turns.length = 0;
      rmSync(log, { force: true });
      const run = await project.resume(...flags);
      const launched = existsSync(log) ? readFileSync(log, "utf8").trim().split("\n").toSorted() : [];
      return {
        ...run,
        launched,
        paid: project.model.turns.map(({ prompt, step }) => `${JSON.parse(prompt)[0]?.[0]} ${step}`).toSorted(),
      };
    },
  });
}
