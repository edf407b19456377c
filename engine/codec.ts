import { createHmac, hash, timingSafeEqual } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Payload, PayloadCodec, SerializationContext } from "@temporalio/common";
import { RunFolder } from "../project/records/run-folder.js";
import { unlessMissing, writeDurably } from "../project/system/files.js";
import { FOR_DISPLAY, FORGED } from "../protocol/runs/signing.js";

/** Above this, a fan-out's inputs would soon pass the size that the server allows for one workflow task. */
const INLINE_BYTES = 16 * 1024;
const PREVIEW_BYTES = 1024;

const JSON_ENCODING = Buffer.from("json/plain");
const REFUSED: Payload = { metadata: { encoding: JSON_ENCODING }, data: Buffer.from(JSON.stringify(FORGED)) };

const SIGNATURE_FIELD = /,"\$signature":"([\w-]{43})"}$/;

/** A JSON object gets its signature as a last field, since Temporal's CLI prints a payload with other metadata as base64. */
function withSignature({ metadata, data }: Payload, signature: Buffer): Payload {
  const text = Buffer.from(data ?? []).toString();
  if (!/^{".*}$/s.test(text)) return { data, metadata: { ...metadata, signature } };
  return { metadata, data: Buffer.from(`${text.slice(0, -1)},"$signature":"${signature.toString()}"}`) };
}

function splitSignature({ metadata, data }: Payload): { payload: Payload; signature?: Uint8Array } {
  const text = Buffer.from(data ?? []).toString();
  const field = metadata?.["signature"] ? null : SIGNATURE_FIELD.exec(text);
  if (!field) return { payload: { metadata, data }, signature: metadata?.["signature"] };
  const payload = { metadata, data: Buffer.from(`${text.slice(0, field.index)}}`) };
  return { payload, signature: Buffer.from(field[1] ?? "") };
}

/**
 * Signs every payload, and leaves its JSON readable in the web UI. A large one is kept in the folder that `storeOf`
 * gives, and only its name and its start go into the history. The SDK's own external storage would follow a reference before it is verified.
 */
export class SigningCodec implements PayloadCodec {
  private readonly key: string;
  private readonly storeOf: (workflowId: string) => string;

  constructor(key: string, storeOf: (workflowId: string) => string) {
    this.key = key;
    this.storeOf = storeOf;
  }

  encode(payloads: Payload[], context?: SerializationContext): Promise<Payload[]> {
    return Promise.all(payloads.map((payload) => this.encodeOne(payload, context)));
  }

  decode(payloads: Payload[], context?: SerializationContext): Promise<Payload[]> {
    return Promise.resolve(
      payloads.map((signed) => {
        const { payload, signature } = splitSignature(signed);
        const expected = this.sign(payload, context);
        if (signature?.length !== expected.length || !timingSafeEqual(signature, expected)) return REFUSED;
        return payload.metadata?.["file"] ? this.load(payload.metadata["file"], context) : payload;
      }),
    );
  }

  private async encodeOne(whole: Payload, context?: SerializationContext): Promise<Payload> {
    const { [FOR_DISPLAY]: isForDisplay, ...metadata } = whole.metadata ?? {};
    // No worker reads the answer to a query. Temporal's own queries are the only protobuf messages.
    if (isForDisplay || metadata["messageType"]) return { metadata, data: whole.data };
    const payload = whole.data && whole.data.length > INLINE_BYTES ? await this.store(whole.data, context) : whole;
    return withSignature(payload, this.sign(payload, context));
  }

  /** A signature holds for one workflow, and within it for one activity, so a payload cannot be moved to another. */
  private sign({ metadata, data }: Payload, context?: SerializationContext): Buffer {
    const owner = context?.type === "activity" ? [context.workflowId, context.activityId] : [];
    const place = context?.type === "workflow" ? [context.workflowId] : owner;
    const fields = ["encoding", "file"].map((name) => Buffer.from(metadata?.[name] ?? []).toString());
    // Off the wire, an empty payload's data is a plain array.
    const bytes = data?.length ? data : "";
    return Buffer.from(
      createHmac("sha256", this.key)
        .update(JSON.stringify([place, fields]))
        .update(bytes)
        .digest("base64url"),
    );
  }

  private pathOf(file: string, context?: SerializationContext): string {
    return join(this.storeOf((context && "workflowId" in context && context.workflowId) || ""), file);
  }

  private async store(data: Uint8Array, context?: SerializationContext): Promise<Payload> {
    const file = hash("sha256", data);
    const path = this.pathOf(file, context);
    if (!existsSync(path)) await writeDurably(path, data);
    const startsWith = Buffer.from(data.subarray(0, PREVIEW_BYTES)).toString();
    return {
      metadata: { encoding: JSON_ENCODING, file: Buffer.from(file) },
      data: Buffer.from(JSON.stringify({ startsWith, bytes: data.length, storedIn: path })),
    };
  }

  private load(file: Uint8Array, context?: SerializationContext): Payload {
    const data = unlessMissing(() => readFileSync(this.pathOf(Buffer.from(file).toString(), context)));
    return data ? { metadata: { encoding: JSON_ENCODING }, data } : REFUSED;
  }
}

/** The codec for the run or session whose records are at `path`, and for the runs that it starts. */
export function codecFor(key: string, path: string): SigningCodec {
  const folder = new RunFolder(path);
  return new SigningCodec(key, (id) => (id === folder.runId ? folder : folder.runBeside(id)).file("payloads"));
}
