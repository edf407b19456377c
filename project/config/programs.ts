import { existsSync } from "node:fs";
import * as z from "zod";
import { oneOf, table, text, trueOrFalse, variableName, webAddress, wholeNumber } from "./settings-file.js";

const words = z.array(z.string({ error: "must be text" }), { error: 'must be a list, such as ["--port", "80"]' });
const texts = z.record(
  z.string(),
  z.union([z.string(), z.number(), z.boolean()], "must be text").transform(String),
  table,
);

const program = {
  command: z.union([text, z.array(text).min(1)], "must be a program, a command line or a list of words").optional(),
  args: words.optional(),
  env: texts.optional(),
  env_vars: z.array(variableName, { error: "must be a list of variables' names" }).optional(),
};

export const cliSchema = z.strictObject({ ...program, mode: text.optional() }, table);

export const mcpServerSchema = z
  .strictObject(
    {
      ...program,
      cwd: text.optional(),
      url: webAddress.optional(),
      transport: oneOf(["sse"]).optional(),
      http_headers: texts.optional(),
      bearer_token_env_var: variableName.optional(),
      enabled: trueOrFalse.default(true),
      startup_timeout_sec: wholeNumber(1, 600).default(30),
      tool_timeout_sec: wholeNumber(1, 86_400).default(600),
    },
    table,
  )
  .refine(({ command, url, enabled }) => !enabled || (command === undefined) !== (url === undefined), {
    error: "must have either a command or a url",
  });

export type ProgramSettings = z.infer<z.ZodObject<typeof program>>;
export type McpServerSettings = z.infer<typeof mcpServerSchema>;

/** The program and its arguments. A `command` that is a full command line is run through bash. */
export function argvOf({ command = [], args = [] }: ProgramSettings): string[] {
  const isLine = typeof command === "string" && /\s|^~/.test(command) && !existsSync(command);
  return [...(isLine ? ["bash", "-c", `${command} "$@"`, "bash"] : [command].flat()), ...args];
}
