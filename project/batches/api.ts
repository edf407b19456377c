// Anthropic's Message Batches API.
import { createInterface } from "node:readline";
import { APICallError } from "@ai-sdk/provider";
import type { Dispatcher } from "undici";
import { z } from "zod";
import { messageOf } from "../../protocol/errors.js";
import type { JsonObject } from "../../protocol/json.js";
import { ANTHROPIC_VERSION, type Provider } from "../../protocol/setup/models.js";
import { redirectingDispatcherFor, targetOf } from "../system/http.js";

const batchSchema = z.object({
  id: z.string(),
  /** `in_progress`, `canceling` or `ended`. */
  processing_status: z.string(),
  request_counts: z.record(z.string(), z.number()),
  created_at: z.string(),
});
const pageSchema = z.object({ data: z.array(batchSchema), has_more: z.boolean() });

export type RemoteBatch = z.infer<typeof batchSchema>;

export interface ResultLine {
  custom_id: string;
  result:
    | { type: "succeeded"; message: JsonObject }
    | { type: "errored"; error: JsonObject }
    | { type: "canceled" | "expired" };
}

interface Content {
  body?: string;
  beta?: string;
}

/** Each method rejects with an `APICallError`, as a model call does. It has no status if no whole response came. */
export class BatchApi {
  private readonly provider: Provider;
  private readonly apiKey: string;
  private readonly signal: AbortSignal | undefined;
  private dispatcher: Promise<Dispatcher> | undefined;

  constructor(provider: Provider, apiKey: string, signal?: AbortSignal) {
    this.provider = provider;
    this.apiKey = apiKey;
    this.signal = signal;
  }

  create(requests: { custom_id: string; params: JsonObject }[], beta?: string): Promise<RemoteBatch> {
    return this.json(batchSchema, "POST", "", { body: JSON.stringify({ requests }), beta });
  }

  retrieve(id: string): Promise<RemoteBatch> {
    return this.json(batchSchema, "GET", `/${encodeURIComponent(id)}`);
  }

  cancel(id: string): Promise<RemoteBatch> {
    return this.json(batchSchema, "POST", `/${encodeURIComponent(id)}/cancel`);
  }

  /** All of the account's batches, the newest first. */
  async *list(): AsyncGenerator<RemoteBatch> {
    for (let after = ""; ; ) {
      const page = await this.json(pageSchema, "GET", `?limit=100${after}`);
      yield* page.data;
      const last = page.data.at(-1);
      if (!page.has_more || !last) return;
      after = `&after_id=${encodeURIComponent(last.id)}`;
    }
  }

  /** The results of a batch that has ended. Its `results_url` is not used, since that would bypass a proxy. */
  async *results(id: string): AsyncGenerator<ResultLine> {
    const path = `/${encodeURIComponent(id)}/results`;
    try {
      const input = await this.send("GET", path);
      try {
        for await (const line of createInterface({ input })) if (line.trim()) yield JSON.parse(line) as ResultLine;
      } finally {
        input.on("error", () => undefined).destroy();
      }
    } catch (error) {
      throw this.asCallError(error, path);
    }
  }

  private async json<T>(schema: z.ZodType<T>, method: "GET" | "POST", path: string, content?: Content): Promise<T> {
    try {
      const { data } = schema.safeParse(await (await this.send(method, path, content)).json());
      if (data === undefined) throw new Error("its answer is not that of the Message Batches API");
      return data;
    } catch (error) {
      throw this.asCallError(error, path);
    }
  }

  private async send(
    method: "GET" | "POST",
    path: string,
    { body, beta }: Content = {},
  ): Promise<Dispatcher.ResponseData["body"]> {
    const url = this.urlOf(path);
    this.dispatcher ??= redirectingDispatcherFor(new URL(url));
    const headers = {
      "x-api-key": this.apiKey,
      "anthropic-version": ANTHROPIC_VERSION,
      "anthropic-beta": beta,
      "content-type": body && "application/json",
    };
    const request = { ...targetOf(new URL(url)), method, headers, body, signal: this.signal };
    const response = await (await this.dispatcher).request(request);
    if (response.statusCode < 300) return response.body;
    throw new APICallError({
      message: `HTTP ${response.statusCode}`,
      url,
      requestBodyValues: undefined,
      statusCode: response.statusCode,
      responseHeaders: response.headers as Record<string, string>,
      responseBody: await response.body.text(),
    });
  }

  private asCallError(cause: unknown, path: string): APICallError {
    if (APICallError.isInstance(cause)) return cause;
    return new APICallError({ message: messageOf(cause), url: this.urlOf(path), requestBodyValues: undefined, cause });
  }

  private urlOf(path: string): string {
    return `${this.provider.baseUrl.replace(/\/$/, "")}/messages/batches${path}`;
  }
}
