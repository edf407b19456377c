import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { connect, createSecureServer } from "node:http2";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { listen } from "../../support/machine.js";
import { createProject, scratchFolder } from "../../support/project.js";

function selfSigned() {
  const folder = scratchFolder();
  const [key, cert] = [join(folder, "key.pem"), join(folder, "cert.pem")];
  const request = "req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=localhost".split(" ");
  const extensions = ["subjectAltName=DNS:localhost", "basicConstraints=CA:FALSE"].flatMap((one) => ["-addext", one]);
  execFileSync("openssl", [...request, ...extensions, "-keyout", key, "-out", cert], { stdio: "ignore" });
  return { key, cert };
}

/** Stands before the suite's server, as a hosted cluster's front does. It notes the credentials of each call. */
async function startGateway(address, { key, cert }) {
  const credentials = new Set();
  const upstream = connect(`http://${address}`);
  const server = createSecureServer({ key: readFileSync(key), cert: readFileSync(cert) });
  server.on("stream", (stream, headers) => {
    credentials.add(headers.authorization);
    const call = upstream.request({ ...headers, ":scheme": "http" }).on("error", () => stream.destroy());
    let trailers = {};
    call.on("trailers", (given) => (trailers = given));
    call.on("response", (given) => {
      if (stream.destroyed) return;
      const isOver = "grpc-status" in given;
      stream.respond(given, { endStream: isOver, waitForTrailers: !isOver });
      if (!isOver) call.pipe(stream.on("wantTrailers", () => stream.sendTrailers(trailers)));
    });
    stream.on("error", () => undefined).on("close", () => call.close(8));
    stream.pipe(call);
  });
  onTestFinished(() => {
    upstream.destroy();
    server.close();
  });
  return { credentials, address: `127.0.0.1:${await listen(server)}` };
}

test("a cluster's TLS settings and API key come from Temporal's standard variables", async () => {
  const project = await createProject();
  const files = selfSigned();
  const gateway = await startGateway((await project.engineStatus()).server.address, files);
  Object.assign(project.env, {
    TEMPORAL_ADDRESS: gateway.address,
    TEMPORAL_API_KEY: "cluster-key",
    TEMPORAL_TLS_SERVER_NAME: "localhost",
  });
  expect(await project.run(`return agent("a");`)).toMatchObject({
    status: "interrupted",
    stderr: expect.stringMatching(/certificate/i),
  });

  project.env.TEMPORAL_TLS_SERVER_CA_CERT_PATH = files.cert;
  expect(await project.resume()).toMatchObject({ code: 0, value: "<a>" });
  expect([...gateway.credentials]).toEqual(["Bearer cluster-key"]);
});
