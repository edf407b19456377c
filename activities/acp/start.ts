import { setTimeout as sleep } from "node:timers/promises";
import { type CliSettings, findCli } from "../../agents/clis.js";
import { loadConfig } from "../../project/config/config.js";
import { messageOf } from "../../protocol/errors.js";
import { CLI_PROVIDER } from "../../protocol/setup/models.js";
import type { Agent } from "../agent/driver.js";
import { ModelFailure } from "../models/failure.js";
import { withoutStalling } from "../tasks/task-control.js";
import { classifyCliFailure } from "./failure.js";
import { CliProcess } from "./process.js";
import { sessionOf } from "./prompt.js";
import type { Cli } from "./turn.js";
import { UsageTracker } from "./usage-tracker.js";

const START_LIMIT_SECS = 120;

/** The CLIs that have opened a session in this worker. If one later fails to start, its settings are not the cause. */
const startedBefore = new Set<string>();

function settingsOf({ run }: Agent, name: string): CliSettings {
  try {
    return findCli(loadConfig(run.cwd).config, name);
  } catch (error) {
    throw new ModelFailure("unusable", messageOf(error));
  }
}

async function startTimeout(): Promise<never> {
  await sleep(START_LIMIT_SECS * 1000, undefined, { ref: false });
  throw new Error(`nothing in ${START_LIMIT_SECS} s. Does its command start it in ACP mode?`);
}

/** Starts the CLI, and continues the agent's earlier session if possible. */
export async function startCli(agent: Agent, name: string): Promise<Cli> {
  const { run, task, transcript, workspace, control } = agent;
  const model = `${CLI_PROVIDER}/${name}`;
  const settings = settingsOf(agent, name);
  const { Connection } = await import("./connection.js");
  const connection = new Connection(await CliProcess.start(agent, name, settings));
  try {
    const opening = connection.open(workspace.cwd, settings.mode, sessionOf(transcript.conversation, model));
    const resumeError = await withoutStalling(control, Promise.race([opening, startTimeout()]));
    startedBefore.add(name);
    if (resumeError !== undefined) {
      const cause = `${model} cannot continue its session: ${resumeError.replace(/\.$/, "")}`;
      await run.writer.warn(`"${task.options.label}" starts again, and is told of its steps so far. ${cause}.`);
    }
    return { model, settings, connection, usageTracker: new UsageTracker(transcript.conversation, connection.session) };
  } catch (error) {
    const failure = await classifyCliFailure(error, model, connection);
    await connection.process.end("at once");
    throw failure.kind === "broken" && !startedBefore.has(name)
      ? new ModelFailure("unusable", failure.message)
      : failure;
  }
}
