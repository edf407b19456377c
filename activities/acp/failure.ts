import type { SessionUpdate } from "@agentclientprotocol/sdk/unstable";
import { z } from "zod";
import { messageOf } from "../../protocol/errors.js";
import { isRecord } from "../../protocol/json.js";
import { headline } from "../../protocol/text.js";
import { kindOfText, ModelFailure } from "../models/failure.js";
import type { Connection } from "./connection.js";

const AUTHENTICATION_REQUIRED = -32_000;
const BAD_KEY = /(error|status|HTTP):? 401\b|invalid (x-)?api[ -]key/i;

const codexStatus = z.object({ codex: z.object({ threadStatus: z.object({ type: z.string() }) }) });

/** If the update says either way. Codex puts a failed turn's error into a reply, and ends the turn as it would any other. */
export function isFailing({ sessionUpdate, _meta }: SessionUpdate): boolean | undefined {
  const status = sessionUpdate === "session_info_update" ? codexStatus.safeParse(_meta).data : undefined;
  return status && status.codex.threadStatus.type === "systemError";
}

/** What a CLI's error means for its agent. Some CLIs give their provider's HTTP status as the code. */
export async function classifyCliFailure(error: unknown, model: string, connection: Connection): Promise<ModelFailure> {
  if (connection.isClosed)
    return new ModelFailure("transient", `${model} has exited.${await connection.process.lastWords()}`);
  const { code, data } = isRecord(error) ? error : {};
  const detail = headline(`${messageOf(error)} ${JSON.stringify(data) ?? ""}`, 400).replace(/\.$/, "");
  const answer = `${model} answered: ${detail}.`;
  if (code === AUTHENTICATION_REQUIRED || code === 401 || BAD_KEY.test(detail)) {
    const table = `[${model.replace("/", ".")}]`;
    return new ModelFailure(
      "key",
      `${answer} Log in with the CLI itself, or name its key's variable in env_vars under ${table}.`,
    );
  }
  const kind = kindOfText(detail);
  return new ModelFailure(code === 429 && kind !== "quota" ? "rate-limit" : kind, answer);
}
