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

export async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server.address().port;
}

export async function unusedPort() {
  const server = createServer();
  const port = await listen(server);
  await once(server.close(), "close");
  return port;
}

export async function writeEngineSettings(home, embedded) {
  const ports = { port: await unusedPort(), ui_port: await unusedPort() };
  writeFiles(home, { "temporal.yaml": JSON.stringify({ embedded: { ...ports, ...embedded } }) });
}
