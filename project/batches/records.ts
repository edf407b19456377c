import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import type { JsonObject } from "../../protocol/json.js";
import { jsonFilesIn, readJson, writeJson } from "../system/files.js";

/** A model call that waits to be submitted. */
export interface BatchRequest {
  provider: string;
  /** The body of the same call to the Messages API. */
  params: JsonObject;
  /** Its `anthropic-beta` header, which a batch has only one of. */
  beta?: string;
}

/** All but `unbatched` are the provider's own. */
export type BatchResult =
  | { type: "succeeded"; message: JsonObject }
  /** `pass` is the run's pass when the error was collected. */
  | { type: "errored"; error: JsonObject; pass: number }
  | { type: "canceled" | "expired" }
  /** The provider refused the whole batch, so the call has to be made directly. */
  | { type: "unbatched" };

/** Written before the batch is submitted, so that a crash cannot hide it. */
export interface Batch {
  /** The name of this record. */
  name: string;
  provider: string;
  /** The ids of its calls, which the provider knows as `custom_id`. */
  requests: string[];
  createdAt: number;
  /** The provider's id. Unset while it is unknown whether the provider has the batch. */
  id?: string;
  /** Each of its calls has been given a result. */
  isCollected?: true;
}

/** A run's batches, and their calls by id. A call has a request until it is submitted, and a result once it is collected. */
export class BatchRecords {
  private readonly folder: string;

  constructor(folder: string) {
    this.folder = folder;
  }

  request(id: string): BatchRequest | undefined {
    return readJson(this.pathOf("requests", id));
  }

  addRequest(id: string, request: BatchRequest): Promise<void> {
    return writeJson(this.pathOf("requests", id), request);
  }

  removeRequest(id: string): Promise<void> {
    return rm(this.pathOf("requests", id), { force: true });
  }

  hasRequest(id: string): boolean {
    return existsSync(this.pathOf("requests", id));
  }

  result(id: string): BatchResult | undefined {
    return readJson(this.pathOf("results", id));
  }

  hasResult(id: string): boolean {
    return existsSync(this.pathOf("results", id));
  }

  addResult(id: string, result: BatchResult): Promise<void> {
    return writeJson(this.pathOf("results", id), result);
  }

  removeResult(id: string): Promise<void> {
    return rm(this.pathOf("results", id), { force: true });
  }

  batches(): Batch[] {
    return jsonFilesIn(join(this.folder, "submitted")).flatMap((path) => readJson<Batch>(path) ?? []);
  }

  openBatches(): Batch[] {
    return this.batches().filter(({ isCollected }) => !isCollected);
  }

  saveBatch(batch: Batch): Promise<void> {
    return writeJson(this.pathOf("submitted", batch.name), batch);
  }

  /** For a batch that the provider does not have. */
  removeBatch({ name }: Batch): Promise<void> {
    return rm(this.pathOf("submitted", name), { force: true });
  }

  private pathOf(kind: "requests" | "results" | "submitted", name: string): string {
    return join(this.folder, kind, `${name}.json`);
  }
}
