import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { listen } from "../../support/machine.js";
import { matching } from "../../support/matching.js";
import { calls } from "../../support/model.js";
import { createProject } from "../../support/project.js";

const PAGE = `<title>Menu</title><script>secret()</script><h1>Caf\xe9</h1><p>See <a href="/more">more</a>.</p>
<table><tr><th>Dish</th><th>Price</th></tr><tr><td>Soup</td><td>4</td></tr></table>`;

async function startSite(routes) {
  const visits = [];
  const server = createServer((request, response) => {
    visits.push(request.url);
    (routes[request.url] ?? ((missing) => missing.writeHead(404).end()))(response);
  });
  const port = await listen(server);
  onTestFinished(() => server.close().closeAllConnections());
  return { port, visits };
}

const sending = (type, body) => (response) => response.writeHead(200, { "content-type": type }).end(body);
const redirecting = (location) => (response) => response.writeHead(302, { location }).end();

function endless(response) {
  const write = () => response.destroyed || response.write("x".repeat(100_000), write);
  write();
}

async function fetchAll(config, inputs, ...flags) {
  const fetches = calls(...inputs.map((input) => ["web_fetch", typeof input === "string" ? { url: input } : input]));
  const project = await createProject({
    config,
    respond: ({ step, results }) => (step === 0 ? fetches : JSON.stringify(results)),
  });
  return (await project.run(`return JSON.parse(await agent("Fetch"));`, ...flags)).value;
}

test("a page comes as Markdown, within the limits on size and redirects", async () => {
  const { port, visits } = await startSite({
    "/": redirecting("/page"),
    "/page": sending("text/html; charset=iso-8859-1", Buffer.from(PAGE, "latin1")),
    "/digits": sending("text/plain", "0123456789"),
    "/picture": sending("image/png", "PNG"),
    "/loop": redirecting("/loop"),
    "/file": redirecting("file:///no/such/file"),
    "/endless": endless,
  });
  const site = `http://127.0.0.1:${port}`;
  const results = await fetchAll(`[permissions]\nallow = ["web_fetch 127.0.0.1:${port}"]`, [
    site,
    { url: `${site}/digits`, max_chars: 4, start_char: 2 },
    ...["picture", "missing", "loop", "file", "endless"].map((path) => `${site}/${path}`),
  ]);
  expect(results).toEqual(
    matching(
      `[Redirected to ${site}/page]\nMenu\n\n# Café\n\nSee [more](${site}/more).\n\n| Dish | Price |\n| --- | --- |\n| Soup | 4 |`,
      "2345\n[Cut: it has 10 characters. Read on with start_char=6.]",
      /is image\/png, and only text/,
      /HTTP 404/,
      /redirects more than 5 times/,
      /is not an http:\/\/ or https:\/\/ address/,
      /larger than 5 MB/,
    ),
  );
  expect(visits.filter((path) => path === "/loop")).toHaveLength(6);
});

test("an address's password is sent as it is if it holds a bare percent sign", async () => {
  const { port } = await startSite({ "/": (response) => response.end(response.req.headers.authorization) });
  const config = `[permissions]\nallow = ["web_fetch 127.0.0.1:${port}"]`;
  expect(await fetchAll(config, [`http://m%40e:100%@127.0.0.1:${port}/`])).toEqual([`Basic ${btoa("m@e:100%")}`]);
});

test("the reads of one reply run at once, and their results keep their order", async () => {
  const waiting = [];
  const together = (response) => {
    if (waiting.push(response) === 3) for (const one of waiting.toReversed()) one.end(one.req.url);
  };
  const { port } = await startSite({ "/1": together, "/2": together, "/3": together });
  const urls = [1, 2, 3].map((number) => `http://127.0.0.1:${port}/${number}`);
  expect(await fetchAll(`[permissions]\nallow = ["web_fetch 127.0.0.1:${port}"]`, urls)).toEqual(["/1", "/2", "/3"]);
});

test("a loopback address needs a rule that names it: under any name, after a redirect, and with full access", async () => {
  const closed = await startSite({ "/": sending("text/plain", "private") });
  const open = await startSite({
    "/": sending("text/plain", "open"),
    "/away": redirecting(`http://localhost:${closed.port}/`),
    "/aside": redirecting("/admin"),
  });
  const config = `[permissions]\nallow = ["web_fetch", "web_fetch localhost:${open.port}"]\ndeny = ["web_fetch 127.0.0.1/admin*"]`;
  const spellings = ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"];
  const results = await fetchAll(
    config,
    [
      ...["", "aside", "away"].map((path) => `http://localhost:${open.port}/${path}`),
      ...spellings.map((host) => `http://${host}:${closed.port}/`),
    ],
    "--permissions",
    "full-access",
  );
  const refused = /^Denied: .* is a loopback or private address .* needs "web_fetch /;
  expect(results).toEqual(matching("open", /^Denied: the rule/, refused, ...spellings.map(() => refused)));
  expect([open.visits.toSorted(), closed.visits]).toEqual([["/", "/aside", "/away"], []]);
});
