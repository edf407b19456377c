// Anthropic's Message Batches API, in front of the stand-in model.
import { complaintAbout, signReply } from "./provider-rules.js";

const ROUTE = /^\/v1\/messages\/batches(?:\/(\w+))?(?:\/(results|cancel))?(?:\?(.*))?$/;
const PAGE_SIZE = 2;

export const errored = (type, message) => ({ type: "errored", error: { type: "error", error: { type, message } } });
export const apiError = (status, type, message) => ({ status, body: errored(type, message).error });

function describe({ id, createdAt, requests, results, isCancelled }) {
  const counts = { processing: results ? 0 : requests.length, succeeded: 0, errored: 0, canceled: 0, expired: 0 };
  for (const { result } of results ?? []) counts[result.type]++;
  return {
    id,
    type: "message_batch",
    processing_status: results ? "ended" : isCancelled ? "canceling" : "in_progress",
    request_counts: counts,
    created_at: createdAt,
  };
}

function complaintAboutBatch({ requests }) {
  const ids = requests.map((request) => request.custom_id);
  if (ids.length === 0 || new Set(ids).size < ids.length) return "requests must have unique custom_ids";
  if (!ids.every((id) => /^[\w-]{1,64}$/.test(id))) return "custom_id should match its pattern";
  if (requests.some(({ params }) => params.stream)) return "Streaming is not supported in batches";
  return requests.map(({ params }) => complaintAbout({ url: "/v1/messages", body: params })).find(Boolean);
}

/**
 * A batch ends at its first poll unless `isHeld`, and its results come in reverse. `resultFor` may give a call's result in
 * place of the model. `afterCreate` may hold back the response to a submission, and `reject` may give one in its place.
 */
export class BatchServer {
  all = [];
  isHeld = false;
  resultFor;
  afterCreate;
  reject;

  constructor(modelUrl, complain) {
    this.modelUrl = modelUrl;
    this.complain = complain;
  }

  static serves(url) {
    return ROUTE.test(url);
  }

  get sizes() {
    return this.all.map(({ requests }) => requests.length);
  }

  add(requests) {
    const batch = { id: `msgbatch_${this.all.length + 1}`, createdAt: new Date().toISOString(), requests };
    this.all.push(batch);
    return batch;
  }

  async respond({ method, url, headers }, text) {
    const [, id, action, query] = ROUTE.exec(url);
    if (!headers["x-api-key"] || !headers["anthropic-version"]) this.complain("A header is missing");
    const rejection = this.reject?.({ method, id, key: headers["x-api-key"] });
    if (rejection) return rejection;
    if (!id) return method === "POST" ? this.create(JSON.parse(text)) : this.list(new URLSearchParams(query));
    const batch = this.all.find((one) => one.id === id);
    if (!batch) return apiError(404, "not_found_error", "No such batch");
    if (action === "results") {
      if (!batch.results) this.complain("The batch has no results yet");
      return { type: "application/x-jsonl", body: batch.results.map((line) => `${JSON.stringify(line)}\n`).join("") };
    }
    if (action === "cancel") batch.isCancelled = true;
    else await this.advance(batch);
    return { body: describe(batch) };
  }

  async create(body) {
    const complaint = complaintAboutBatch(body);
    if (complaint) this.complain(complaint);
    const batch = this.add(body.requests);
    await this.afterCreate?.(batch);
    return { body: describe(batch) };
  }

  async list(query) {
    for (const batch of this.all) await this.advance(batch);
    const newest = this.all.toReversed();
    const rest = newest.slice(newest.findIndex(({ id }) => id === query.get("after_id")) + 1);
    return { body: { data: rest.slice(0, PAGE_SIZE).map(describe), has_more: rest.length > PAGE_SIZE } };
  }

  async advance(batch) {
    if (this.isHeld && !batch.isCancelled) return;
    batch.ending ??= Promise.all(
      batch.requests.map(async ({ custom_id, params }) => ({ custom_id, result: await this.resultOf(params, batch) })),
    );
    batch.results = (await batch.ending).toReversed();
  }

  async resultOf(params, batch) {
    const given = this.resultFor?.(params, batch) ?? (batch.isCancelled ? { type: "canceled" } : "succeeded");
    if (given !== "succeeded") return given;
    const request = { method: "POST", body: JSON.stringify(params), headers: { "content-type": "application/json" } };
    const response = await fetch(`${this.modelUrl}/v1/messages`, request);
    const json = JSON.parse(signReply({ url: "/v1/messages", body: params }, await response.text()));
    return response.ok ? { type: "succeeded", message: json } : errored("invalid_request_error", json.error.message);
  }
}
