import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { listen } from "./machine.js";

export const WEBHOOK_SECRET = "T0-B0-secret-of-the-webhook";

/** A stand-in for Slack. While `refusal` is a status, headers and a body, it answers with those and takes nothing. */
export async function startWebhook() {
  const webhook = { taken: [], refused: [], refusal: undefined };
  const server = createServer((request, response) => {
    void json(request).then((body) => {
      const [status, headers, text] = webhook.refusal ?? [200, {}, "ok"];
      webhook[webhook.refusal ? "refused" : "taken"].push({ url: request.url, headers: request.headers, body });
      response.writeHead(status, headers).end(text);
    });
  });
  onTestFinished(() => server.close().closeAllConnections());
  const origin = `http://127.0.0.1:${await listen(server)}`;
  return Object.assign(webhook, {
    origin,
    address: `${origin}/services/${WEBHOOK_SECRET}`,
    ids: () => webhook.taken.map(({ headers }) => headers["idempotency-key"]),
  });
}
