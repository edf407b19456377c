import { hash } from "node:crypto";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { basename, join } from "node:path";
import {
  type DataConverter,
  ExternalStorage,
  type Payload,
  type StorageDriver,
  StorageDriverClaim,
} from "@temporalio/common";
import type { RunFolder } from "../project/records/run-folder.js";
import { writeDurably } from "../project/system/files.js";

/** Above this, a fan-out's inputs would soon pass the size that the server allows for one workflow task. */
const INLINE_BYTES = 16 * 1024;

function fileDriver(folder: string): StorageDriver {
  const store = async ({ data, metadata }: Payload): Promise<StorageDriverClaim> => {
    const bytes = Buffer.from(data ?? []);
    const file = hash("sha256", bytes);
    if (!existsSync(join(folder, file))) await writeDurably(join(folder, file), bytes);
    const fields = Object.entries(metadata ?? {}).map(([key, value]) => [key, Buffer.from(value).toString("base64")]);
    return new StorageDriverClaim({ file, metadata: JSON.stringify(Object.fromEntries(fields)) });
  };
  const retrieve = async ({ claimData: { file = "", metadata = "{}" } }: StorageDriverClaim): Promise<Payload> => {
    const fields = Object.entries(JSON.parse(metadata) as Record<string, string>);
    return {
      data: await readFile(join(folder, basename(file))),
      metadata: Object.fromEntries(fields.map(([key, value]) => [key, Buffer.from(value, "base64")])),
    };
  };
  return {
    name: "run-folder",
    type: "stepflow.run-folder",
    store: ({ limiter }, payloads) =>
      Promise.all(payloads.map((payload) => limiter.permit(payload, () => store(payload)))),
    retrieve: ({ limiter }, claims) => Promise.all(claims.map((claim) => limiter.permit(claim, () => retrieve(claim)))),
  };
}

/** Keeps large payloads in the run's folder, and only references to them in Temporal's history. */
export function dataConverter(folder: RunFolder): DataConverter {
  const drivers = [fileDriver(folder.file("payloads"))];
  return { externalStorage: new ExternalStorage({ drivers, payloadSizeThreshold: INLINE_BYTES }) };
}
