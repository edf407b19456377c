import { keepPreviousData, QueryClient, type UseQueryResult, useQuery } from "@tanstack/react-query";
import {
  type Changes,
  type Dated,
  EMBEDDED,
  type Overview,
  type RunAddress,
  type RunUpdate,
  type RunView,
  type TaskRow,
  type Transcript,
  type Workflow,
} from "../../api.js";
import { embedded, get, savedRun } from "./source.js";

export const queryClient = new QueryClient({
  defaultOptions: {
    // The server is on this machine, so it does not matter whether the browser is online.
    queries: { networkMode: "always", retry: false, structuralSharing: false, gcTime: 60_000 },
    mutations: { networkMode: "always" },
  },
});

/** The options of a query that is shown as live. */
function polled(everyMs: number): object {
  return savedRun ? {} : { refetchInterval: everyMs, refetchIntervalInBackground: true, meta: { isPolled: true } };
}

export function useOverview(): UseQueryResult<Dated<Overview>> {
  return useQuery({ queryKey: ["overview"], queryFn: () => get<Overview>("overview"), ...polled(1500) });
}

export type Run = RunView & Partial<Pick<RunUpdate, "cursor" | "temporalUrl">> & { now: number };

/** Rows that have not changed keep their identity, so that they are not drawn again. */
function mergeTasks(known: TaskRow[], changed: TaskRow[]): TaskRow[] {
  return changed.length === 0 ? known : [...new Map([...known, ...changed].map((task) => [task.id, task])).values()];
}

export function useRun({ project, run }: RunAddress): UseQueryResult<Run> {
  const queryKey = ["run", project, run];
  const queryFn = async (): Promise<Run> => {
    const known = queryClient.getQueryData<Run>(queryKey);
    const { now, data } = await get<RunUpdate>("run", { project, run, cursor: known?.cursor ?? "" });
    if (!known || data.isWhole) return { ...(data as RunView), now };
    return { ...known, ...data, tasks: mergeTasks(known.tasks, data.tasks ?? []), now };
  };
  const saved = savedRun && { enabled: false, initialData: { ...savedRun.data, now: savedRun.now } };
  return useQuery({ queryKey, queryFn, ...polled(700), ...saved });
}

export function useTranscript(
  { project, run }: RunAddress,
  task: string,
  isAtWork: boolean,
): UseQueryResult<Transcript> {
  const queryKey = ["transcript", project, run, task];
  const queryFn = async (): Promise<Transcript> => {
    if (savedRun) return embedded<Transcript>(EMBEDDED.transcript(task)) ?? { steps: [] };
    const { steps = [], isCut } = queryClient.getQueryData<Transcript>(queryKey) ?? {};
    const { data } = await get<Transcript>("transcript", { project, run, task, from: `${steps.length}` });
    return { ...data, steps: data.steps.length > 0 ? [...steps, ...data.steps] : steps, isCut: isCut || data.isCut };
  };
  return useQuery({ queryKey, queryFn, ...polled(isAtWork ? 250 : 1500) });
}

/** A patch is costly to make, so it is read again only when `version` changes. */
export function useChanges(
  { project, run }: RunAddress,
  { task = "", turn = "" }: { task?: string; turn?: string },
  version: number,
): UseQueryResult<Changes> {
  const queryFn = async (): Promise<Changes> => {
    if (!savedRun) return (await get<Changes>("changes", { project, run, task, turn })).data;
    const notes = [`This file leaves them out. To see them: stepflow diff ${run} ${task}`];
    return embedded<Changes>(EMBEDDED.changes(task)) ?? { files: [], notes };
  };
  return useQuery({
    queryKey: ["changes", project, run, task, turn, version],
    queryFn,
    placeholderData: keepPreviousData,
    gcTime: 0,
    refetchInterval: ({ state }) => (state.error ? 2000 : false),
  });
}

export function useWorkflows(project: string): UseQueryResult<Workflow[]> {
  return useQuery({
    queryKey: ["workflows", project],
    queryFn: async () => (await get<Workflow[]>("workflows", { project })).data,
  });
}
