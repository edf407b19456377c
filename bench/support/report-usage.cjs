// Loaded into every measured process, to say at its exit what it has used.
const { appendFileSync } = require("node:fs");

if (require("node:worker_threads").isMainThread) {
  process.on("exit", () => {
    if (!process.env.USAGE_FILE) return;
    const { userCPUTime, systemCPUTime, maxRSS } = process.resourceUsage();
    const usage = { program: process.argv[1], cpu: (userCPUTime + systemCPUTime) / 1e6, memory: maxRSS / 1024 };
    appendFileSync(process.env.USAGE_FILE, `${JSON.stringify(usage)}\n`);
  });
}
