// The chat's `!command`.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { resolve } from "node:path";
import { stripVTControlCharacters } from "node:util";
import type { RunFolder } from "../../project/records/run-folder.js";
import { waitUntil } from "../../project/system/wait.js";
import { UsageError } from "../../protocol/errors.js";
import type { UserAction } from "../../protocol/sessions/turns.js";
import { formatCount, plural } from "../../protocol/text.js";

export interface UserCommand {
  command: string;
  signal: AbortSignal;
  /** Receives all of the output so far, whenever there is more. */
  onOutput(output: string): void;
}

/** Well below the system's limit for one argument. */
const MAX_COMMAND_CHARS = 20_000;
const HEAD_CHARS = 8000;
const TAIL_CHARS = 16_000;
/** A process that the command left in the background may keep the pipe open for ever. */
const LAST_OUTPUT_MS = 500;

/** Ends the command's process group when stdin closes: on a cancel, and however the chat itself ends. */
const WRAPPER = `
{ read -r; trap "" TERM; kill -TERM 0; sleep 1; kill -KILL 0; } <&0 &>/dev/null &
bash -c "$1" </dev/null 2>&1
code=$?
kill $!
exit $code`;

/** Keeps both ends of an output of any length. */
class Output {
  private kept = "";
  private cut = 0;

  add(chunk: string): void {
    this.kept += chunk;
    const excess = this.kept.length - HEAD_CHARS - TAIL_CHARS;
    if (excess <= 0) return;
    this.cut += excess;
    this.kept = this.kept.slice(0, HEAD_CHARS) + this.kept.slice(-TAIL_CHARS);
  }

  /** Without colours, and with only the last state of a line that redraws itself. */
  get text(): string {
    const gap = this.cut > 0 ? `\n[${plural(this.cut, "character")} left out]\n` : "";
    const whole = this.kept.slice(0, HEAD_CHARS) + gap + this.kept.slice(HEAD_CHARS);
    const lines = stripVTControlCharacters(Buffer.from(whole).toString()).split("\n");
    return lines.map((line) => line.split("\r").findLast(Boolean) ?? "").join("\n");
  }
}

/** Runs the command in the session's directory, with the user's environment, no input and no sandbox. */
export async function runUserCommand(session: RunFolder, given: UserCommand): Promise<UserAction> {
  const { command, signal } = given;
  if (command === "") throw new UsageError("Give a command after the !, as in: !git status");
  if (command.length > MAX_COMMAND_CHARS)
    throw new UsageError(`A command may have ${formatCount(MAX_COMMAND_CHARS)} characters. Put it into a script.`);
  const [output, keyMask] = [new Output(), session.keyMask()];
  const run = async (): Promise<number | null> => {
    const cwd = resolve(session.projectRoot, session.setup().directory);
    const child = spawn("bash", ["-c", WRAPPER, "bash", command], {
      cwd,
      detached: true,
      stdio: ["pipe", "pipe", "ignore"],
    });
    child.stdout.setEncoding("utf8").on("data", (chunk: string) => {
      output.add(chunk);
      given.onOutput(keyMask.text(output.text));
    });
    if (signal.aborted) child.stdin.destroy();
    signal.addEventListener("abort", () => child.stdin.destroy());
    const [exitCode] = (await once(child, "exit")) as [number | null];
    await waitUntil(() => child.stdout.readableEnded, LAST_OUTPUT_MS);
    child.stdout.destroy();
    return exitCode;
  };
  const exitCode = (await session.userCommands()?.record(run)) ?? null;
  return { kind: "command", command, output: output.text, exitCode };
}
