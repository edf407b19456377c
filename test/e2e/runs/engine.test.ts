import { execFileSync } from "node:child_process";
import { hash } from "node:crypto";
import { chmodSync, existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { describe, expect, inject, onTestFinished, test } from "vitest";
import { listen, unusedPort } from "../../support/machine.js";
import { createProject, isAlive, scratchFolder } from "../../support/project.js";

async function serve(handler) {
  const server = createServer(handler);
  onTestFinished(() => server.close().closeAllConnections());
  return listen(server);
}

test("commands that start at once share one server, on free ports when its own are taken", async () => {
  const taken = { port: await serve(() => {}), ui_port: await serve(() => {}) };
  const project = await createProject({ engine: taken, files: { "script.js": "return 1;" } });
  const [first, second, run] = await Promise.all([
    project.cli("engine", "start", "--json"),
    project.cli("engine", "start", "--json"),
    project.cli("run", "script.js"),
  ]);
  const { server } = first.json;
  expect(second.json.server).toEqual(server);
  expect(run.stdout).toBe("1\n");
  expect(server.address).not.toBe(`127.0.0.1:${taken.port}`);

  const page = (await project.cli("ui", "last")).stdout.trim();
  expect(page).toBe(`${server.uiUrl}/namespaces/default/workflows/${project.runIds()[0]}`);
  const retention = async () =>
    (await (await fetch(`${server.uiUrl}/api/v1/namespaces/default`)).json()).config.workflowExecutionRetentionTtl;
  await expect.poll(retention).toBe(`${30 * 86_400}s`);

  await project.cli("engine", "stop");
  expect(isAlive(server.pid)).toBe(false);
  expect(await project.engineStatus()).toEqual({ server: null, host: null, workers: [] });
});

test("the server stops by itself once it is idle, and the records are read without it", async () => {
  const project = await createProject({ engine: { idle_minutes: 0.02 } });
  const run = await project.run(`return agent("a");`);
  await expect.poll(async () => (await project.engineStatus()).server).toBeNull();
  expect((await project.cli("show", "last", "--json")).json).toEqual(run.json);
  expect((await project.engineStatus()).server).toBeNull();
});

test("a server that cannot be put on record is never started", async () => {
  const project = await createProject({ engine: {} });
  const start = () => project.spawn(["engine", "start"], { under: ["sh", "-c", 'ulimit -f 0; exec "$@"', "sh"] }).done;
  const refused = { code: 1, stderr: expect.stringContaining("file too large") };
  expect(await start()).toMatchObject(refused);
  // With a host that is already up, it gets as far as the server.
  await project.spawn(["engine", "start"], { env: { TEMPORAL_ADDRESS: inject("suite").sharedServer.address } }).done;
  expect(await start()).toMatchObject(refused);
  const commands = () => execFileSync("ps", ["-Awwo", "args="], { encoding: "utf8" });
  await expect.poll(() => commands().includes(project.engineHome), { timeout: 10_000 }).toBe(false);
  expect(existsSync(join(project.engineHome, "engine/temporal.db"))).toBe(false);
});

test("an external address is used in place of the embedded server, and one that is down is named", async () => {
  const { server } = await (await createProject()).engineStatus();
  const project = await createProject({ engine: {} });
  project.env.TEMPORAL_ADDRESS = server.address;
  expect((await project.run(`return agent("a");`)).value).toBe("<a>");
  expect((await project.engineStatus()).server).toBeNull();

  project.env.TEMPORAL_NAMESPACE = "nowhere";
  expect(await project.run("return 1;")).toMatchObject({
    code: 1,
    status: "interrupted",
    stderr: expect.stringContaining("nowhere"),
  });

  project.env.TEMPORAL_ADDRESS = `127.0.0.1:${await unusedPort()}`;
  expect(await project.run("return 1;")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`Cannot reach Temporal at ${project.env.TEMPORAL_ADDRESS}`),
  });
});

test.each([
  [{ port: 70_000 }, /temporal.yaml: embedded.port must be a whole number from 1 to 65535/],
  [{ binary: "/no/such/program" }, /embedded.binary names \/no\/such\/program/],
  [{ sqlite_pragmas: { "not a": "pragma" } }, /did not start/],
])("the settings %j give a clear error", async (engine, message) => {
  const project = await createProject({ engine });
  expect(await project.cli("engine", "start")).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
});

describe("with no temporal program and no conda on PATH", () => {
  async function bareProject(handler) {
    const port = await serve(handler);
    const project = await createProject({ engine: { binary: null, download_url: `http://127.0.0.1:${port}/archive` } });
    project.env.PATH = scratchFolder();
    for (const name of ["tar", "gzip"])
      symlinkSync(execFileSync("which", [name], { encoding: "utf8" }).trim(), join(project.env.PATH, name));
    return project;
  }

  /** An archive in the published layout, whose program hands over to the real one. */
  function archive() {
    const folder = scratchFolder({ LICENSE: "", temporal: `#!/bin/sh\nexec "${inject("suite").program}" "$@"\n` });
    chmodSync(join(folder, "temporal"), 0o755);
    execFileSync("tar", ["-czf", "archive.tgz", "LICENSE", "temporal"], { cwd: folder });
    return readFileSync(join(folder, "archive.tgz"));
  }

  /** Serves `sent` as the archive, and the checksum of `published`. */
  const mirror =
    (sent, published, asked = []) =>
    (request, response) => {
      asked.push(request.url);
      const name = `temporal_cli_1.7.0_${process.platform}_${process.arch.replace("x64", "amd64")}.tar.gz`;
      if (!request.url.endsWith("checksums.txt")) response.end(sent);
      else if (published) response.end(`${"0".repeat(64)}  another.tar.gz\n${hash("sha256", published)}  ${name}\n`);
      else response.writeHead(404).end();
    };

  test("it is downloaded once, and kept", async () => {
    const [bytes, asked] = [archive(), []];
    const project = await bareProject(mirror(bytes, bytes, asked));
    expect(await project.run("return 1;")).toMatchObject({
      value: 1,
      stderr: expect.stringContaining("Installing the engine"),
    });
    await project.cli("engine", "stop");
    expect((await project.cli("engine", "start")).code).toBe(0);
    expect(asked).toEqual([
      "/archive/v1.7.0/checksums.txt",
      expect.stringMatching(/^\/archive\/v\d+\.\d+\.\d+\?platform=(linux|darwin)&arch=(amd64|arm64)$/),
    ]);
  });

  test.each([
    ["its mirror's checksum", "another archive"],
    ["Temporal's checksum, from a mirror that has none", undefined],
  ])("a download that lacks %s leaves nothing behind, and the message says how to install it", async (_, published) => {
    const project = await bareProject(mirror(archive(), published));
    expect(await project.run("return 1;")).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/could not install it.*SHA-256 checksum of .* should be.*brew install temporal/s),
    });
    expect([readdirSync(join(project.engineHome, "programs")), project.runIds()]).toEqual([[], []]);
  });
});
