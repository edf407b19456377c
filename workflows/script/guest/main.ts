import type { Delivery, Guest, Start } from "../messages.js";
import { send } from "./bridge.js";
import { installPolyfills } from "./built-ins.js";
import { deliver } from "./calls.js";
import { enforceDeterminism } from "./determinism.js";
import { describeError, plainData, recordFailure } from "./errors.js";
import { runScript } from "./globals.js";

const { parse, stringify } = JSON;

function toJson(value: unknown): string {
  try {
    return stringify(value, plainData) ?? "null";
  } catch (error) {
    throw new Error(`The script's result cannot be written as JSON (${describeError(error)}). Return plain data.`);
  }
}

async function runToEnd(start: Start): Promise<void> {
  try {
    send({ type: "returned" }, toJson(await runScript(start)));
  } catch (error) {
    send({ type: "failed" }, describeError(error));
  }
}

export const guest: Guest = {
  start(start) {
    enforceDeterminism();
    installPolyfills();
    void runToEnd(parse(start) as Start);
  },
  deliver: (delivery, result) => deliver(parse(delivery) as Delivery, parse(result)),
  reportUnhandled: (reason) => recordFailure("a promise that nothing awaited", reason),
};
