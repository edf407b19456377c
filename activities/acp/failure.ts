import type { SessionUpdate } from "@agentclientprotocol/sdk/unstable";
import * as z from "zod";
import { messageOf } from "../../protocol/errors.js";
import { isRecord } from "../../protocol/json.js";
import { headline } from "../../protocol/text.js";
import { ModelFailure } from "../models/failure.js";
import { faultOf } from "../models/faults.js";
import type { Connection } from "./connection.js";

const AUTHENTICATION_REQUIRED = -32_000;
const UNAUTHORIZED = /(error|status|HTTP):? 401\b/i;

const codexStatus = z.object({ codex: z.object({ threadStatus: z.object({ type: z.string() }) }) });

/**
 * Whether the update reports a failed turn, or `undefined` if it does not say. Codex puts a failed turn's error into a
 * reply, and ends the turn normally.
 */
export function isFailing({ sessionUpdate, _meta }: SessionUpdate): boolean | undefined {
  const status = sessionUpdate === "session_info_update" ? codexStatus.safeParse(_meta).data : undefined;
  return status && status.codex.threadStatus.type === "systemError";
}

/** Converts a CLI's error to a `ModelFailure`. Some CLIs give their provider's HTTP status as the error code. */
export async function classifyCliFailure(error: unknown, model: string, connection: Connection): Promise<ModelFailure> {
  if (connection.isClosed)
    return new ModelFailure("broken", `${model} has exited.${await connection.process.stderrTail()}`);
  const { code, data } = isRecord(error) ? error : {};
  const detail = headline(`${messageOf(error)} ${JSON.stringify(data) ?? ""}`, 400).replace(/\.$/, "");
  const answer = `${model} answered: ${detail}.`;
  const fault = faultOf(detail, typeof code === "number" && code >= 400 && code < 600 ? code : undefined);
  if (fault === "key" || code === AUTHENTICATION_REQUIRED || UNAUTHORIZED.test(detail)) {
    const table = `[${model.replace("/", ".")}]`;
    return new ModelFailure(
      "key",
      `${answer} Log in with the CLI itself, or name its key's variable in env_vars under ${table}.`,
    );
  }
  return new ModelFailure(fault, answer);
}
