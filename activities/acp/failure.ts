import { messageOf } from "../../protocol/errors.js";
import { isRecord } from "../../protocol/json.js";
import { headline } from "../../protocol/text.js";
import { kindOfText, ModelFailure } from "../models/failure.js";
import type { Connection } from "./connection.js";

const AUTHENTICATION_REQUIRED = -32_000;

/** What a CLI's error means for its agent. Some CLIs give their provider's HTTP status as the code. */
export async function classifyCliFailure(error: unknown, model: string, connection: Connection): Promise<ModelFailure> {
  if (connection.isClosed)
    return new ModelFailure("transient", `${model} has exited.${await connection.process.lastWords()}`);
  const { code, data } = isRecord(error) ? error : {};
  const detail = headline(`${messageOf(error)} ${JSON.stringify(data) ?? ""}`, 400).replace(/\.$/, "");
  const answer = `${model} answered: ${detail}.`;
  if (code === AUTHENTICATION_REQUIRED || code === 401) {
    const table = `[${model.replace("/", ".")}]`;
    return new ModelFailure(
      "key",
      `${answer} Log in with the CLI itself, or name its key's variable in env_vars under ${table}.`,
    );
  }
  const kind = kindOfText(detail);
  return new ModelFailure(code === 429 && kind !== "quota" ? "rate-limit" : kind, answer);
}
