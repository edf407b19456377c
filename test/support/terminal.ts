import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import xterm from "@xterm/headless";
import { expect, onTestFinished } from "vitest";
import { TYPE_AHEAD_MS } from "../../dist/cli/inbox-prompt.js";
import { CLI } from "./machine.js";
import { scratchFolder } from "./project.js";

/** `script` takes other flags elsewhere. */
export const HAS_TERMINALS = process.platform === "linux";

/** The CLI on a real pseudo-terminal, whose output a terminal emulator draws. */
export function openTerminal(project, args, { cols = 100, rows = 40, env: extra } = {}) {
  const facts = join(scratchFolder(), "facts");
  const command = `stty cols ${cols} rows ${rows}; echo "$$ $(tty)" >"$FACTS"; exec "$NODE" "$CLI" ${args.join(" ")}`;
  const env = {
    ...project.env,
    NODE: process.execPath,
    CLI,
    FACTS: facts,
    SHELL: "/bin/sh",
    TERM: "xterm-256color",
    ...extra,
  };
  const child = spawn("script", ["-qefc", command, "/dev/null"], { cwd: project.dir, env });
  const screen = new xterm.Terminal({ cols, rows, scrollback: 5000, allowProposedApi: true });
  const fact = (index) => readFileSync(facts, "utf8").trim().split(" ")[index];
  const terminal = {
    bytes: "",
    exited: once(child, "close").then(([code]) => code),
    pid: () => Number(fact(0)),
    /** The screen with what has scrolled off it. */
    text() {
      const { active } = screen.buffer;
      return Array.from({ length: active.length }, (_, row) =>
        active.getLine(row).translateToString(true).trimEnd(),
      ).join("\n");
    },
    hasWrappedLines() {
      const { active } = screen.buffer;
      return Array.from({ length: active.length }, (_, row) => active.getLine(row).isWrapped).includes(true);
    },
    press: (keys) => child.stdin.write(keys),
    /** Pasted, so that no list of completions opens. */
    enter: (text) => terminal.press(`\x1b[200~${text}\x1b[201~\r`),
    /** Answers an item of the inbox, once it has been shown for long enough to count as seen. */
    async answer(shown, text) {
      await terminal.shows(shown);
      await sleep(TYPE_AHEAD_MS);
      terminal.enter(text);
    },
    shows: (pattern) => expect.poll(() => terminal.text(), { interval: 50 }).toMatch(pattern),
    loses: (pattern) => expect.poll(() => terminal.text(), { interval: 50 }).not.toMatch(pattern),
    resize(width) {
      screen.resize(width, rows);
      execFileSync("stty", ["-F", fact(1), "cols", String(width)]);
    },
  };
  child.stdout.setEncoding("utf8").on("data", (chunk) => {
    terminal.bytes += chunk;
    screen.write(chunk);
  });
  child.stdin.on("error", () => {});
  onTestFinished(() => void child.kill("SIGKILL"));
  return terminal;
}

export async function openChat(project, args = [], size = {}) {
  const chat = openTerminal(project, ["chat", ...args], size);
  await chat.shows(/\/help/);
  return chat;
}
