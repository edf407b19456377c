export const meta = {
  name: "fix",
  description: "Changes the code until a command passes",
  args: {
    type: ["string", "object"],
    description: "The command by itself, or an object with these",
    examples: ["npm test", { command: "npm test", maxRounds: 3, advice: "The parser is at fault." }],
    required: ["command"],
    additionalProperties: false,
    properties: {
      command: { type: "string", description: 'The command that must pass, such as "npm test"' },
      maxRounds: { type: "integer", minimum: 1, default: 10, description: "How many times an agent may try" },
      timeoutMs: { type: ["number", "null"], minimum: 0, default: 1_800_000, description: "For each run of the command" },
      advice: { description: "Text that is added to each agent's prompt" },
      changeTests: { type: ["boolean", "array", "null"], items: { type: "string" }, description: "Lets every test change, or only these paths and globs" },
      protect: { type: ["array", "null"], items: { type: "string" }, description: "More paths and globs that must not change" },
    },
  },
  phases: [
    { title: "Run", detail: "Run the command" },
    { title: "Fix", detail: "One agent mends what it reports" },
  ],
};

const defaultOf = (name) => meta.args.properties[name].default;
const options = typeof args === "string" ? { command: args } : args;
const { command, maxRounds = defaultOf("maxRounds"), timeoutMs = defaultOf("timeoutMs"), advice, changeTests, protect } = options;

const check = await pinCheck(command, { changeTests, protect });
const rule = changeTests
  ? "Do not delete, skip or weaken a test or a check merely to get a pass."
  : "The existing tests, their config and the scripts that run them must stay as they are: a change to them is undone, and costs a round. You may add tests.";

const attempts = [];
for (;;) {
  const round = attempts.length + 1;
  phase("Run");
  const result = await check.run({ label: `run ${round}: ${command}`, timeoutMs });
  if (result.ok) break;
  // No change to the code can help a command that was never started, or whose result cannot be judged.
  if (result.error && result.logPath === null) throw new Error(result.error);
  if (attempts.length === maxRounds) {
    const problem = result.exitCode === 0 ? "does not count as passing, because the check was changed" : "still fails";
    throw new Error(`\`${command}\` ${problem}, and maxRounds (${maxRounds}) is used up. Its output is in ${result.logPath}`);
  }

  phase("Fix");
  const report = await agent(
    [
      `This command must pass: ${command}`,
      `${result.error ?? `It exits with ${result.exitCode}.`} All of its output is in ${result.logPath}, and ends with:`,
      result.output,
      attempts.length > 0 && `What was tried before, and was not enough:\n\n${attempts.slice(-5).join("\n\n")}`,
      advice,
      `Find the cause and mend it. ${rule} End with a short account of what you changed and why.`,
    ]
      .filter(Boolean)
      .join("\n\n"),
    { label: `fix ${round}` },
  );
  if (report === null) throw new Error(`The agent of round ${round} failed, and \`${command}\` still fails.`);
  attempts.push(`Round ${round}: ${report}`);
}

return attempts.length === 0 ? `\`${command}\` passes already.` : [`\`${command}\` passes.`, ...attempts].join("\n\n");
