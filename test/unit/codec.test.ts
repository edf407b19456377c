import { readdirSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import fc from "fast-check";
import { expect, test } from "vitest";
import { SigningCodec } from "../../engine/codec.js";
import { FORGED } from "../../protocol/runs/signing.js";
import { scratchFolder } from "../support/project.js";

const fromSdk = createRequire(createRequire(import.meta.url).resolve("@temporalio/common"));
const { Payload } = fromSdk("@temporalio/proto").temporal.api.common.v1;
const HERE = { type: "activity", workflowId: "run", activityId: "1" };

const overTheWire = (payload) => Payload.decode(Payload.encode(payload).finish());
const payloadOf = (text) => ({ metadata: { encoding: Buffer.from("json/plain") }, data: Buffer.from(text) });

async function open(codec, payload, context = HERE) {
  const [{ data }] = await codec.decode([overTheWire(payload)], context);
  return Buffer.from(data).toString();
}

test("a payload opens as it was sent, and not with another key, in another place or with a byte changed", async () => {
  const store = scratchFolder();
  const [ours, theirs] = [new SigningCodec("ours", () => store), new SigningCodec("theirs", () => store)];
  const texts = fc.oneof(
    fc.string(),
    fc.json(),
    fc.string().map((text) => JSON.stringify({ text, $signature: "a".repeat(43) })),
    fc.string({ minLength: 1 }).map((text) => text.repeat(20_000)),
  );
  await fc.assert(
    fc.asyncProperty(texts, fc.nat(), async (text, at) => {
      const [signed] = await ours.encode([payloadOf(text)], HERE);
      expect(signed.data.length).toBeLessThan(17_000);
      expect(await open(ours, signed)).toBe(text);
      const data = Buffer.concat([signed.data, Buffer.alloc(text === "" ? 1 : 0)]);
      data[at % data.length] ^= 1;
      const refused = await Promise.all([
        open(theirs, signed),
        open(ours, signed, { ...HERE, workflowId: "another" }),
        open(ours, signed, { ...HERE, activityId: "2" }),
        open(ours, { ...signed, data }),
        open(ours, payloadOf(text)),
        open(ours, {}),
      ]);
      expect(new Set(refused)).toEqual(new Set([JSON.stringify(FORGED)]));
    }),
    { numRuns: 40 },
  );
});

test("a large payload whose file is gone is refused, and does not throw", async () => {
  const store = scratchFolder();
  const codec = new SigningCodec("ours", () => store);
  const [signed] = await codec.encode([payloadOf("x".repeat(20_000))], HERE);
  expect(readdirSync(store)).toHaveLength(1);
  rmSync(store, { recursive: true });
  expect(await open(codec, signed)).toBe(JSON.stringify(FORGED));
});
