import { createHmac, hash, timingSafeEqual } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Payload, PayloadCodec, SerializationContext } from "@temporalio/common";
import { unlessMissing, writeDurably } from "../project/system/files.js";
import { FORGED } from "../protocol/runs/signing.js";

/** Above this, a fan-out's inputs would soon pass the size that the server allows for one workflow task. */
const INLINE_BYTES = 16 * 1024;

const JSON_ENCODING = Buffer.from("json/plain");
const REFUSED: Payload = { metadata: { encoding: JSON_ENCODING }, data: Buffer.from(JSON.stringify(FORGED)) };

/**
 * Signs every payload, and leaves its JSON readable in the web UI. A large one is kept in the folder `store`, and only
 * its name goes into the history. The SDK's own external storage would follow a reference before it is verified.
 */
export class SigningCodec implements PayloadCodec {
  private readonly key: string;
  private readonly store: string;

  constructor(key: string, store: string) {
    this.key = key;
    this.store = store;
  }

  /** What has no context is the answer to a query, which no worker ever reads. */
  encode(payloads: Payload[], context?: SerializationContext): Promise<Payload[]> {
    if (!context) return Promise.resolve(payloads);
    return Promise.all(
      payloads.map(async (whole) => {
        const payload = whole.data && whole.data.length > INLINE_BYTES ? await this.putAway(whole.data) : whole;
        return { data: payload.data, metadata: { ...payload.metadata, signature: this.sign(payload, context) } };
      }),
    );
  }

  decode(payloads: Payload[], context?: SerializationContext): Promise<Payload[]> {
    return Promise.resolve(
      payloads.map((payload) => {
        const [given, expected] = [payload.metadata?.["signature"], this.sign(payload, context)];
        if (given?.length !== expected.length || !timingSafeEqual(given, expected)) return REFUSED;
        return payload.metadata?.["file"] ? this.fetch(payload.metadata["file"]) : payload;
      }),
    );
  }

  /** A signature holds for one workflow, and within it for one activity, so a payload cannot be moved to another. */
  private sign({ metadata, data }: Payload, context?: SerializationContext): Buffer {
    const owner = context?.type === "activity" ? [context.workflowId, context.activityId] : [];
    const place = context?.type === "workflow" ? [context.workflowId] : owner;
    const fields = ["encoding", "file"].map((name) => Buffer.from(metadata?.[name] ?? []).toString());
    // Off the wire, an empty payload's data is a plain array.
    const bytes = data?.length ? data : "";
    return createHmac("sha256", this.key)
      .update(JSON.stringify([place, fields]))
      .update(bytes)
      .digest();
  }

  private async putAway(data: Uint8Array): Promise<Payload> {
    const file = hash("sha256", data);
    const path = join(this.store, file);
    if (!existsSync(path)) await writeDurably(path, data);
    return {
      metadata: { encoding: JSON_ENCODING, file: Buffer.from(file) },
      data: Buffer.from(JSON.stringify({ bytes: data.length, storedIn: path })),
    };
  }

  private fetch(file: Uint8Array): Payload {
    const data = unlessMissing(() => readFileSync(join(this.store, Buffer.from(file).toString())));
    return data ? { metadata: { encoding: JSON_ENCODING }, data } : REFUSED;
  }
}
