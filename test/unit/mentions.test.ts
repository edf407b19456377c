import { execFileSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Mentions } from "../../client/sessions/mentions.js";
import { RunFolder } from "../../project/records/run-folder.js";
import { scratchFolder } from "../support/project.js";

const SESSION = ".stepcode/workflows/sessions/s";

function mentionsIn(files, deny = []) {
  const setup = { directory: "", permissions: { deny }, models: { keyVariables: [] } };
  const root = scratchFolder({ ...files, [`${SESSION}/setup.json`]: JSON.stringify(setup), ".gitignore": ".stepcode" });
  return { root, mentions: new Mentions(new RunFolder(join(root, SESSION))) };
}

test("a mention is found in ordinary prose, once, and a file from Windows reads as any other", async () => {
  const { mentions } = mentionsIn({ "a b.txt": "\uFEFFone\r\ntwo\r\n", ultraloop: "", "b.test": "x" });
  const text = `See (@"a b.txt"), @a\\ b.txt's end and @ultraloop? Mail me@b.test, +5k @${"x".repeat(300)}`;
  expect(await mentions.attach(text)).toMatchObject({
    text,
    attachment: "==> a b.txt (2 lines) <==\none\ntwo\n\n==> ultraloop (empty) <==\n",
    authority: undefined,
    budget: { amount: 5000 },
  });
});

test("what is too large is cut or left out, and what is not text is never read", async () => {
  const large = `${"é".repeat(499)}.\n`.repeat(150);
  const { root, mentions } = mentionsIn({
    a: large,
    b: large,
    c: large,
    d: large,
    "x.png": "\0",
    old: Buffer.from("café", "latin1"),
  });
  execFileSync("mkfifo", [join(root, "pipe")]);
  const message = await mentions.attach("@x.png @old @pipe @a @b @c @d");
  expect(message.mentions).toEqual([
    "Not attached: x.png, because it is not UTF-8 text",
    "Not attached: old, because it is not UTF-8 text",
    "Not attached: pipe, because it is a device or a pipe",
    ...["a", "b", "c"].map((name) => `Attached ${name} (only the first 100,000 of 150,000 bytes)`),
    "Not attached: d, because a message's files may have 300,000 bytes in all",
  ]);
});

test("a deny rule holds through a link, in a folder's names and in the suggestions", async () => {
  const { root, mentions } = mentionsIn({ "conf/key.pem": "SECRET", "conf/open": "" }, ["Read(*.pem)"]);
  symlinkSync("conf/key.pem", join(root, "link"));
  expect((await mentions.attach("@link @conf/")).attachment).toBe(
    '==> link (not attached: the rule "Read(*.pem)" denies it) <==\n\n==> conf/ (a folder: 1 name) <==\nopen',
  );
  expect(await mentions.paths()).toEqual([".gitignore", "conf/", "conf/open"]);
  expect((await mentionsIn({ a: "SECRET" }, ["Read"]).mentions.attach("@a")).attachment).not.toContain("SECRET");
});
