import { existsSync, readFileSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { deliver } from "../../host/notifications/deliver.js";
import { notificationOf } from "../../host/notifications/notification.js";
import { Notifier } from "../../host/notifications/notifier.js";
import { Outbox } from "../../host/notifications/outbox.js";
import { receiversOf } from "../../host/notifications/receivers.js";
import { afterFailure } from "../../host/notifications/retry.js";
import { cleanEnvironment, unusedPort } from "../support/machine.js";
import { scratchFolder } from "../support/project.js";
import { startWebhook, WEBHOOK_SECRET } from "../support/webhook.js";

const notice = (key) => notificationOf({ key, event: "notice", project: "/p", title: key, lines: [], command: "" });

function withConfig(toml, variables = {}) {
  const home = scratchFolder({ ".stepcode/config.toml": toml, "host/host.log": "" });
  for (const [name, value] of Object.entries({ HOME: home, STEPFLOW_HOME: home, ...variables }))
    vi.stubEnv(name, value);
  onTestFinished(() => vi.unstubAllEnvs());
  return receiversOf(process.env);
}

test("retries back off and end, and what has waited behind them gets one attempt", () => {
  const receiver = { kind: "webhook", fingerprint: "f" };
  let [failure, now, attempts] = [undefined, 0, 0];
  do {
    failure = afterFailure(failure, { error: "down", receiver, queuedAt: 0, now });
    [now, attempts] = [failure.retryAt, attempts + 1];
  } while (failure.attempts > 0);
  expect([attempts, Math.round(now / 60_000), failure.dropped]).toEqual([16, 67, 1]);

  const next = (more) => afterFailure(failure, { error: "down", receiver, queuedAt: now + 1, now, ...more });
  expect(next({ queuedAt: 5 })).toMatchObject({ attempts: 0, dropped: 2 });
  expect(next({ isFinal: true })).toMatchObject({ attempts: 0, dropped: 2 });
  expect(next()).toMatchObject({ attempts: 1, dropped: 1, retryAt: now + 1000 });
  expect(next({ retryAfterMs: 30_000 }).retryAt).toBe(now + 30_000);
  expect(next({ retryAfterMs: 1e12 }).retryAt).toBe(now + 600_000);
});

test("a queue takes a key once, even after it was sent, and forgets it after a week", async () => {
  withConfig("");
  const queue = new Outbox(process.env).queue("command");
  for (const key of ["a", "a", "b"]) await queue.add(notice(key));
  await queue.finish(notice("a"));
  await queue.add(notice("a"));
  queue.removeExpired();
  expect(queue.pending().map(({ title }) => title)).toEqual(["b"]);

  const clock = vi.spyOn(Date, "now").mockReturnValue(Date.now() + 8 * 86_400_000);
  queue.removeExpired();
  clock.mockRestore();
  expect(queue.pending()).toEqual([]);
  expect(existsSync(`${queue.path}/${notice("a").id}.done`)).toBe(false);
});

test("the host stays for a notice that belongs to no run, and tries again until the command takes it", async () => {
  withConfig(`[notify]\ncommand = 'echo "$STEPFLOW_NOTIFY_TITLE" >> tried; [ $(wc -l < tried) -gt 1 ]'`);
  const environment = { variables: cleanEnvironment({ HOME: process.env.HOME }), node: process.execPath, startIn: "/" };
  const notifier = new Notifier(() => false);
  for (const key of ["a", "a", "b"])
    await notifier.announce(environment, { key, project: "/p", title: key, lines: [], command: "" });
  await expect
    .poll(() => {
      notifier.check();
      return notifier.isBusy;
    })
    .toBe(false);
  expect(readFileSync(`${process.env.HOME}/tried`, "utf8")).toBe("a\na\nb\n");
});

test("a webhook's failure says whether to retry, follows no redirect, and never shows the address", async () => {
  const webhook = await startWebhook();
  const [receiver] = withConfig(`\uFEFF[notify]\r\nwebhook = "${webhook.address.replace("//", "//me:p%40ss@")}"\r\n`);
  const refusedWith = (...refusal) => deliver(Object.assign(webhook, { refusal }) && receiver, notice("a"));
  const said = `${new URL(webhook.origin).host} answered with HTTP`;
  expect(await refusedWith(400, {}, "invalid_payload")).toEqual({
    error: `${said} 400 (invalid_payload).`,
    isFinal: true,
  });
  expect(await refusedWith(429, { "retry-after": "7" }, "")).toMatchObject({ isFinal: false, retryAfterMs: 7000 });
  expect(await refusedWith(307, { location: "/other" }, webhook.address)).toMatchObject({ error: `${said} 307.` });
  expect(webhook.refused.map(({ headers }) => headers.authorization)).toEqual(
    Array(3).fill(`Basic ${btoa("me:p@ss")}`),
  );

  const { error } = await deliver(
    { ...receiver, address: `http://127.0.0.1:${await unusedPort()}/${WEBHOOK_SECRET}` },
    notice("a"),
  );
  expect(error).toMatch(/^Cannot reach 127\.0\.0\.1:\d+ \(connect ECONNREFUSED [\d.:]+\)\.$/);
});

test("a webhook is reached through the proxy", async () => {
  const proxy = await startWebhook();
  const HOOK = `http://127.0.0.2:${await unusedPort()}/hook`;
  const [receiver] = withConfig('[notify]\nwebhook_env = "HOOK"', { HOOK, http_proxy: proxy.origin, no_proxy: "" });
  expect(await deliver(receiver, notice("a"))).toBeUndefined();
  expect(proxy.taken.map(({ url }) => url)).toEqual([HOOK]);
});

test("a bad receiver or a bad config gets an error that names the cause and not the secret", async () => {
  const address = `https://hooks.example.test/${WEBHOOK_SECRET}`;
  const errorOf = async (toml, variables) =>
    (await deliver(withConfig(`[notify]\n${toml}`, variables)[0], notice("a")))?.error;
  expect(await errorOf(`command = "echo cannot post to ${address} >&2; exit 7"`)).toBe(
    "It exited with 7 (cannot post to [masked]).",
  );
  expect(await errorOf('command = ["no-such-notifier", "x"]')).toContain("no-such-notifier ENOENT");
  expect(await errorOf('command = ["true"]')).toBeUndefined();
  expect(await errorOf('webhook_env = "HOOK"')).toContain("HOOK is not set");
  expect(await errorOf('webhook_env = "HOOK"', { HOOK: WEBHOOK_SECRET })).toBe(
    "HOOK must hold an http:// or https:// address.",
  );

  expect(withConfig('notify = ["another", "tool"]')).toEqual([]);
  for (const [toml, cause] of [
    [`webhook = ${address}`, "Invalid TOML"],
    [`webhook_env = "${address}"`, "notify.webhook_env must be the name of a variable"],
    [`webhook = "${address}"\nwebhook_env = "HOOK"`, "not both"],
  ]) {
    const read = () => withConfig(`[notify]\n${toml}`);
    expect(read).toThrow(cause);
    expect(read).not.toThrow(WEBHOOK_SECRET);
  }
});
