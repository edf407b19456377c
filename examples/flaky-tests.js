export const meta = {
  description: "Runs the tests again and again, and has an agent explain the failures",
  whenToUse: "args: the test command",
};

const command = typeof args === "string" ? args : "npm test";
const rounds = 10;

phase("Repeat");
const logs = [];
for (let round = 1; round <= rounds; round++) {
  const { ok, logPath } = await job(command, { label: `round ${round}`, rerun: true });
  if (!ok) logs.push(logPath);
  if (round < rounds) await sleep(60_000);
}
if (logs.length === 0) return `All ${rounds} rounds passed.`;

phase("Explain");
return agent(`\`${command}\` failed in ${logs.length} of ${rounds} rounds. Find out why, from:\n${logs.join("\n")}`, {
  agentType: "review",
});
