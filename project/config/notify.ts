import * as z from "zod";
import { table, text, variableName, webAddress } from "./settings-file.js";

export const notifySchema = z
  .strictObject(
    {
      command: z
        .union([text, z.array(text).min(1)], "must be a command line, or a list of a program and its arguments")
        .optional(),
      webhook: webAddress.optional(),
      webhook_env: variableName.optional(),
    },
    table,
  )
  .refine(({ webhook, webhook_env: variable }) => webhook === undefined || variable === undefined, {
    error: "must have either webhook or webhook_env, not both",
  });

export type NotifySettings = z.infer<typeof notifySchema>;
