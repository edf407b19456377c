// The script and files that every round uses, and the mock model's replies.
const SCRIPT = `
const verdict = { type: "object", properties: { about: { type: "string" } }, required: ["about"] };
const surveys = await pipeline(
  Array.from({ length: 12 }, (_, item) => item),
  (item) => agent("survey " + item),
  async (survey, item) => {
    const { exitCode } = await job(\`echo job \${item} >> "$LAUNCHES"; echo \${item} > job-\${item}.txt; sleep 0.\${item % 9}; exit \${item % 3}\`);
    await sleep(100 * item);
    return [survey, exitCode, item % 4 === 0 && (await ask("Keep " + item + "?"))];
  },
  (found) => agent("judge " + JSON.stringify(found), { schema: verdict }),
);
return [surveys, await agent("survey of all " + JSON.stringify(surveys).length)];
`;

export const FILES = {
  "mixed.js": SCRIPT,
  "notes.txt": "Enough to read that a transcript outgrows a page of the disk.\n".repeat(80),
  "shared.txt": Array.from({ length: 13 }, (_, item) => `Item ${item} is open.\n`).join(""),
};

export const MODEL_CALLS = 13 * 5 + 12;
export const COMMANDS = 13 + 12;

/** The final answer includes every tool result, so a fault that alters any of them alters the run's result. */
export function replyTo({ prompt, step, results }) {
  if (prompt.startsWith("judge")) return { tool: "structured_output", input: { about: prompt } };
  const item = /^survey (\d+)$/.exec(prompt)?.[1] ?? 12;
  const steps = [
    { tool: "read_file", input: { path: "notes.txt" } },
    { tool: "run_command", input: { command: `echo ${prompt} >> "$LAUNCHES"; sleep 0.2; exit 7` } },
    { tool: "write_file", input: { path: `surveys/${prompt}.txt`, content: prompt } },
    {
      tool: "edit_file",
      input: { path: "shared.txt", search: `Item ${item} is open.`, replace: `Item ${item} is open. Done.` },
    },
  ];
  return steps[step] ?? `${prompt}: ${results.map((result) => result.slice(0, 20)).join(" / ")}`;
}
