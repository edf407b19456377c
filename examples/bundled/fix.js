export const meta = {
  name: "fix",
  description: "Changes the code until a command passes",
  whenToUse: 'args: the command, or { "command": "npm test", "maxRounds": 10, "timeoutMs": 1800000, "advice": "...", "changeTests": false }',
  phases: [
    { title: "Run", detail: "Run the command" },
    { title: "Fix", detail: "One agent mends what it reports" },
  ],
};

const { command, maxRounds = 10, timeoutMs = 1_800_000, advice, changeTests, protect, ...unknown } = typeof args === "string" ? { command: args } : (args ?? {});
if (Object.keys(unknown).length > 0) throw new Error(`There is no option "${Object.keys(unknown)[0]}". ${meta.whenToUse}`);
if (typeof command !== "string") throw new Error('Name the command that must pass: stepflow run fix --args "npm test"');
if (!Number.isInteger(maxRounds) || maxRounds < 1) throw new Error("maxRounds must be a whole number above 0.");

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
