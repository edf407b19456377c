export const meta = {
  description: "Tries one task three ways, each in a worktree, and merges the try that you pick",
  whenToUse: "args: the task",
};

const task = typeof args === "string" ? args : "Make the test suite start faster.";
const styles = ["smallest", "simplest", "boldest"];

phase("Try");
const tries = await pipeline(styles, async (style) => {
  const tree = await worktree(style);
  const report = await agent(`${task}\n\nMake the ${style} change that does it.`, { worktree: tree, label: style });
  const tests = await job("npm test", { worktree: tree, label: `test ${style}`, rerun: true });
  return report && tests.ok ? { style, tree, report } : null;
});
const passing = tries.filter(Boolean);
if (passing.length === 0) throw new Error("No try passes the tests.");

phase("Choose");
const reports = passing.map(({ style, report }) => `${style}: ${report}`).join("\n\n");
const choice = await ask(`${reports}\n\nWhich shall be merged?`, { choices: passing.map(({ style }) => style) });
return passing.find(({ style }) => style === choice).tree.merge();
