import { type ListTasksRequest, type ListTasksResponse, TaskState } from "@a2a-js/sdk";
import { RequestMalformedError } from "@a2a-js/sdk/errors";
import type { TaskService } from "../../client/a2a/service.js";
import { stateOf, taskOf } from "./output.js";

const DEFAULT_PAGE_SIZE = 50;
const MAX_PAGE_SIZE = 100;
/** A task's place in the order: the time of its status, and its id. */
const CURSOR = /^\d{4}-[\d:.T-]+Z [a-z0-9-]+$/;

/** Lists the most recently changed tasks first. A page begins after its token's place, even if that task has moved. */
export function listTasks(service: TaskService, request: ListTasksRequest): ListTasksResponse {
  const { contextId, status: state, pageSize = DEFAULT_PAGE_SIZE, pageToken, statusTimestampAfter } = request;
  const after = statusTimestampAfter ? Date.parse(statusTimestampAfter) : 0;
  const cursor = Buffer.from(pageToken, "base64url").toString();
  if (!(pageSize >= 1 && pageSize <= MAX_PAGE_SIZE))
    throw new RequestMalformedError(`pageSize must be from 1 to ${MAX_PAGE_SIZE}.`);
  if (Number.isNaN(after)) throw new RequestMalformedError("statusTimestampAfter must be a time in ISO 8601.");
  if (state === TaskState.UNRECOGNIZED)
    throw new RequestMalformedError("status must be a task state, such as TASK_STATE_WORKING.");
  if (pageToken && !CURSOR.test(cursor))
    throw new RequestMalformedError("pageToken must be the nextPageToken of an earlier page.");

  const matches = service
    .list((task) => {
      const status = task.follow().current;
      return { task, status, place: `${new Date(status.at).toISOString()} ${task.id}` };
    })
    .filter(({ task }) => !contextId || task.request.contextId === contextId)
    .filter(({ status }) => status.at >= after && (!state || stateOf(status) === state))
    .sort((a, b) => (a.place < b.place ? 1 : -1));
  const rest = matches.filter(({ place }) => !pageToken || place < cursor);
  const page = rest.slice(0, pageSize);
  const last = rest.length > pageSize ? page.at(-1) : undefined;
  return {
    tasks: page.map(({ task, status }) =>
      taskOf(task, request.includeArtifacts ? status : { ...status, result: undefined }, request.historyLength),
    ),
    nextPageToken: last ? Buffer.from(last.place).toString("base64url") : "",
    pageSize,
    totalSize: matches.length,
  };
}
