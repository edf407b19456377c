import { randomInt } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const CLI = join(ROOT, "dist/cli/main.js");

/** Only named variables are inherited, so no test can reach a real model or a real cluster. */
export function cleanEnvironment(extra, alsoInherited = []) {
  const inherited = ["PATH", "TMPDIR", ...alsoInherited].map((name) => [name, process.env[name]]);
  return { ...Object.fromEntries(inherited), ...extra };
}

export function writeFiles(folder, files) {
  mkdirSync(folder, { recursive: true });
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
}

export async function listen(server, port = 0) {
  await once(server.listen(port, "127.0.0.1"), "listening");
  return server.address().port;
}

let latestPort = randomInt(1000);

/** It stays unused: the system hands out only higher ones, and each test process has a thousand of its own. */
export async function unusedPort() {
  const port = 10_000 + 1000 * Number(process.env.VITEST_POOL_ID ?? 0) + (++latestPort % 1000);
  const server = createServer();
  if (!(await listen(server, port).catch(() => undefined))) return unusedPort();
  await once(server.close(), "close");
  return port;
}

export async function writeEngineSettings(home, embedded) {
  const ports = { port: await unusedPort(), ui_port: await unusedPort() };
  writeFiles(home, { "temporal.yaml": JSON.stringify({ embedded: { ...ports, ...embedded } }) });
}
