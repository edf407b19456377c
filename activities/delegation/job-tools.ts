import * as z from "zod";
import { outputFrom } from "../../project/job-output.js";
import { type JobFolder, killJobs } from "../../project/jobs.js";
import { messageOf } from "../../protocol/errors.js";
import type { Step, Watch } from "../../protocol/sessions/channels.js";
import { escapeTags } from "../../protocol/sessions/markup.js";
import { headline } from "../../protocol/text.js";
import { BATCH_EVERY_MS, BATCH_LINES } from "../jobs/watch.js";
import { defineTool, limit, type ToolContext } from "../tools/tool.js";
import { findOwnChannel, newChannelId, ownChannels, submit } from "./request.js";

const PAGE_BYTES = 24_000;

const pattern = z.string().max(1000).describe("A JavaScript regular expression, tried on each line.");
const maxEvents = limit(20, 100, "The watch ends after this many notifications.");
const id = z.string().describe("The job's id, such as j1.");

function watchOf(source: string, eventsLeft: number): Watch {
  try {
    new RegExp(source).test("");
  } catch (error) {
    throw new Error(`${messageOf(error)}. Write the pattern as JavaScript would, with no slashes and no flags.`);
  }
  return { pattern: source, eventsLeft, offset: 0 };
}

function findJob(context: ToolContext, job: string): Step {
  const { channel, step } = findOwnChannel(context, job, "job_list");
  if (!step || channel.mode !== "job") throw new Error(`${job} is not a job. See job_list.`);
  return step;
}

function latestLaunch({ run: { folder } }: ToolContext, { task }: Step): JobFolder {
  return folder.job(
    task,
    folder.transcript(task).findLastIndex(({ kind }) => kind === "launch"),
  );
}

function statusOf({ end }: Step): { status: string; exit_code?: number; error?: string } {
  if (!end) return { status: "running" };
  const status = end.exitCode !== undefined ? "exited" : end.state === "canceled" ? "killed" : "failed";
  return { status, exit_code: end.exitCode, error: end.error };
}

export const jobStart = defineTool({
  description:
    "Starts a bash command in the background, such as a server or a long build, and returns at once. You are notified when it ends, so do not poll. For a command whose result you need now, use run_command.",
  parameters: z.object({
    command: z.string().min(1),
    label: z.string().optional(),
    watch: z.object({ pattern, max_events: maxEvents }).describe("As job_watch.").optional(),
  }),
  describe: ({ command }) => `run in the background: ${command}`,
  async run({ command, label, watch }, context) {
    const { guard, task } = context;
    const job = newChannelId(context, "job_start", "j");
    await submit(context, () => {
      const step: Step = {
        task: job,
        label: headline(label || command, 80),
        call: { kind: "job", command },
        watch: watch?.pattern ? watchOf(watch.pattern, watch.max_events) : undefined,
      };
      guard.checkCommand(command, guard.workspace);
      return { kind: "open", channel: { id: job, parent: task.id, mode: "job", steps: [step], isBackground: true } };
    });
    return `Started the job ${job}.`;
  },
});

export const jobList = defineTool({
  description: "Lists your jobs: those that run, and the newest that have ended.",
  parameters: z.object({}),
  run(_input, context) {
    const rows = ownChannels(context)
      .flatMap(({ mode, steps }) => (mode === "job" ? steps : []))
      .map((step) =>
        JSON.stringify({ id: step.task, label: step.label, ...statusOf(step), watch: step.watch?.pattern }),
      );
    return Promise.resolve(rows.join("\n") || "You have no jobs.");
  },
});

export const jobKill = defineTool({
  description: "Ends a job, with every process that it has started.",
  parameters: z.object({ id }),
  async run({ id: job }, context) {
    const step = findJob(context, job);
    const { wasServed } = await submit(context, () => (step.end ? undefined : { kind: "stop", tasks: [job] }));
    // The job has already ended, but may have left processes running.
    if (!wasServed) await killJobs(context.run.folder.jobs(job));
    return JSON.stringify({ id: job, ...statusOf(step) });
  },
});

export const jobOutput = defineTool({
  description: "Reads a job's output so far, without waiting. Give `next` as `from` to read on.",
  parameters: z.object({ id, from: z.number().int().min(0).describe("A byte offset. Default 0.").optional() }),
  async run({ id: job, from = 0 }, context) {
    const step = findJob(context, job);
    const status = statusOf(step);
    const { text, next, isTruncated } = await outputFrom(latestLaunch(context, step), from, PAGE_BYTES);
    return JSON.stringify({ ...status, text: escapeTags(text), next, truncated: isTruncated });
  },
});

export const jobWatch = defineTool({
  description: `Notifies you of the lines of a running job's output that match a pattern, from its first line on, at most ${BATCH_LINES} lines every ${BATCH_EVERY_MS / 1000} s. It replaces the job's earlier watch. With no pattern, it removes that.`,
  parameters: z.object({ job_id: id, pattern: pattern.optional(), max_events: maxEvents }),
  async run({ job_id: job, pattern: source, max_events: events }, context) {
    findJob(context, job);
    await submit(context, () => ({ kind: "watch", task: job, watch: source ? watchOf(source, events) : undefined }));
    return source ? `Watching ${job}.` : `${job} is no longer watched.`;
  },
});
