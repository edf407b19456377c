#!/usr/bin/env node
import { CommanderError } from "commander";
import { restoreNodePath } from "../client/launcher.js";
import { messageOf, systemCodeOf, UsageError } from "../protocol/errors.js";
import { USAGE_EXIT_CODE } from "../protocol/runs/status.js";
import { createProgram } from "./program.js";
import { say } from "./terminal.js";

// A reader such as `head` may close its end early, which is no fault of the command.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error) => {
    if (systemCodeOf(error) !== "EPIPE") throw error;
  });
}

restoreNodePath();
try {
  await createProgram().parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : USAGE_EXIT_CODE;
  } else if (error instanceof UsageError || systemCodeOf(error) !== undefined) {
    say(`Error: ${messageOf(error)}`);
    const { RecordsGoneError } = await import("../client/runs/run.js");
    process.exitCode = error instanceof UsageError && !(error instanceof RecordsGoneError) ? USAGE_EXIT_CODE : 1;
  } else {
    throw error;
  }
}
