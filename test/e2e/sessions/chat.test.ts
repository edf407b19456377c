import { test as anywhere, expect } from "vitest";
import { childTurns, mainAgent, mainTurns, toolResults, waitForEvent } from "../../support/conversation.js";
import { call, calls, echo, gate, holding } from "../../support/model.js";
import { createProject, isAlive, kill } from "../../support/project.js";
import { HAS_TERMINALS, openChat } from "../../support/terminal.js";

const test = anywhere.runIf(HAS_TERMINALS);
const background = (task) => ["subagent", { agent: "explore", task, run_in_background: true }];

test("the chat shows the flock and a stalled child, /focus talks to a child, and /cancel ends the turn's work", async () => {
  const silent = holding(
    ({ prompt }) => prompt.startsWith("Silent"),
    ({ last }) => `**Report** on ${last}`,
  );
  const project = await createProject({
    respond: mainAgent(
      {
        Survey: [
          calls(background("Silent one"), background("Quick one"), [
            "job_start",
            { command: "echo $$ >pid; sleep 300" },
          ]),
          call("subagent", { agent: "review", task: "Silent two" }),
        ],
      },
      silent.respond,
    ),
    config: "[agents]\nstall_threshold_secs = 10",
  });
  const chat = await openChat(project, [], { cols: 80, rows: 30 });
  chat.enter("Survey with ultraloop");
  await chat.shows(
    /Flock.*\n +a1 +explore +working .*Silent one\n +a2 +explore +completed .*Quick one\n +j1 +job +working.*\n +a3 +review +working/,
  );
  expect(chat.text()).toMatch(/> Survey with ultraloop\n\n● subagent \(background\) explore Silent one\n● subagent/);

  chat.enter("/focus");
  await chat.shows(/Name one, as in: \/focus a3/);
  chat.enter("/focus a2");
  await chat.shows(/Subagent a2\n\n> Quick one\n\n {2}Report on Quick one/);
  chat.enter("and the tests?");
  await chat.shows(/> and the tests\?\n\n {2}Report on and the tests\?[^]*talking to a2/);
  chat.enter("/parent");
  await chat.loses(/talking to a2/);

  await chat.shows(/Flock.*2 stalled.*\n +a1 +explore +working \(stalled\)/);
  chat.enter("/cancel");
  await chat.shows(/The turn was canceled/);
  await chat.shows(/\n\nFlock 1 completed\n/);
  expect(chat.text()).toMatch(/a1 canceled/);
  expect(chat.text()).toMatch(/job: j1 canceled/);
  expect(isAlive(Number(project.read("pid")))).toBe(false);
  expect(mainTurns(project)).toHaveLength(2);

  chat.enter("Hello");
  await chat.shows(/Heard:[^]*Hello/);
  chat.press("\x04");
  expect(await chat.exited).toBe(0);
  await chat.shows(`stepflow chat --session ${project.sessionIds()[0]}`);
});

test("background tasks and jobs outlive the chat, and --continue shows their notifications and the switch", async () => {
  const slow = holding(() => true, echo);
  const job = ["job_start", { command: "until [ -e go ]; do sleep 0.1; done; echo built", label: "build" }];
  const project = await createProject({
    respond: mainAgent({ Start: [calls(background("Slow one"), job), "Under way."] }, slow.respond),
  });
  const first = await openChat(project);
  first.enter("/ultracode on");
  first.enter("Start");
  await first.shows(/Under way[^]*ultraloop on/);
  expect(mainTurns(project)[0].message).toContain("Ultraloop is on");
  kill(first.pid());
  await first.exited;

  project.write({ go: "" });
  slow.open();
  await expect
    .poll(() =>
      mainTurns(project)
        .map(({ message }) => message)
        .join(),
    )
    .toMatch(/^(?=[^]*built)[^]*<Slow one>/);
  const second = await openChat(project, ["--continue"]);
  await second.shows(/> Start[^]*Under way[^]*ultraloop on/);
  expect(second.text()).toMatch(/· a1 completed \(Slow one; 110 tokens/);
  expect(second.text()).toMatch(/· job: j1 exited with 0 \(build\)/);
  expect(childTurns(project)).toHaveLength(1);
  second.press("\x1b[A");
  await second.shows(/─\n Start\n─/);

  const fresh = await openChat(project);
  fresh.enter("/ultraloop");
  await fresh.shows(/Ultraloop is off/);
  fresh.enter("/exit");
  await fresh.exited;
  expect(project.sessionIds()).toHaveLength(1);
});

test("the chat streams Markdown as text, takes pastes, approvals and questions, and follows a resize", async () => {
  const rest = gate();
  const long = "word ".repeat(30).trim();
  const script = 'export const meta = { name: "pick" }; return ask("Which one?", { choices: ["red", "blue"] });';
  const project = await createProject({
    files: { "build/a": "" },
    respond: mainAgent({
      First: [`# Title\n\n- \`code\` \x1b]0;owned\x07 &#27;[31m [link](http://x.test)\n\n${long}`],
      Clean: [
        calls(["run_command", { command: "rm -r src" }], ["run_command", { command: "rm -r build" }]),
        call("workflow", { script }),
        "Finished.",
      ],
    }),
    /** Sends the first reply's text, and holds back the end of its stream. */
    async *rewrite(body, number) {
      const end = number === 1 ? body.lastIndexOf("data:", body.indexOf('"finish_reason":"stop"')) : 0;
      yield body.slice(0, end);
      if (number === 1) await rest.opened;
      yield body.slice(end);
    },
  });
  const chat = await openChat(project, [], { cols: 160, rows: 60 });
  chat.enter("First line\rsecond line");
  await chat.shows(`  Title\n\n  - code \\u001b]0;owned\\u0007 &#27;[31m link (http://x.test)\n\n  ${long}\n`);
  expect(chat.text()).toContain("Working");
  rest.open();
  await chat.loses(/Working/);
  expect(mainTurns(project)[0].message).toBe("First line\nsecond line");
  expect(chat.bytes).not.toContain("\x1b]0;owned");
  chat.resize(80);
  await chat.shows(/\n {2}(word ){14}word\n {2}(word ){14}word\n/);

  chat.enter("Clean, and run a workflow");
  await chat.answer(/│ The main agent needs your approval to\n│ run: rm -r src/, "n keep the sources");
  await chat.answer(/│ run: rm -r build/, "y");
  await chat.answer(/│ Which one\?\n│ 1\. red\n│ 2\. blue/, "2");
  await chat.shows(/Finished\./);
  expect(project.has("build")).toBe(false);
  expect(toolResults(project).join()).toMatch(/denied it \("keep the sources"\)[^]*\nblue\n/);

  for (const [command, answer] of [
    ["/workflows save picker", /Saved \.claude\/workflows\/picker\.js/],
    ["/workflows", /Saved scripts\n +picker[^]*Recent runs\n +pick-\w+ +completed/],
    ["/agent explore Look around", /u1 completed.*\n\n {2}<Look around>/],
    ["/agents", /Roles\n +explore +built-in[^]*Subagents\n +u1 +explore +completed/],
    ["/jobs", /Jobs: none/],
    ["/help", /\/focus \[id\]/],
    ["/nothing", /There is no command \/nothing/],
  ]) {
    chat.enter(command);
    await chat.shows(answer);
  }
  await waitForEvent(project, { type: "task.ended", task: "u1" });
  expect(chat.hasWrappedLines()).toBe(false);
});

test("an agent of a run can be focused on, and /cancel stops the run", async () => {
  const held = holding(() => true);
  const script = 'return parallel([() => agent("Left"), () => agent("Right")])';
  const project = await createProject({ respond: mainAgent({ Go: [call("workflow", { script })] }, held.respond) });
  const chat = await openChat(project);
  chat.press("/");
  await chat.shows(/List the roles/);
  chat.press("\x7fGo ultraloop\r");
  await chat.shows(/> Go ultraloop\n[^]*w1 +run +working.*0\/2 tasks done\n.*working.*Left\n.*working.*Right/);
  const [, id] = /(\w{8}) +general +working.*Left/.exec(chat.text());
  chat.enter(`/focus ${id}`);
  await chat.shows(`Subagent ${id}\n\n> Left`);
  chat.enter(`/cancel ${id}`);
  await chat.shows(/It was skipped/);
  chat.enter("/cancel");
  chat.enter("/parent");
  await chat.shows(/The turn was canceled/);
  await chat.shows(/Run workflow-\w+ canceled/);
  expect((await project.cli("runs", "--json")).json).toMatchObject([{ status: "stopped" }]);
  expect(project.workerPid()).toBeUndefined();
});

test("a message after an interruption ends the interrupted turn, which takes no further step", async () => {
  const held = holding(({ message }) => message === "Slow", mainAgent({}));
  const project = await createProject({ respond: held.respond });
  const chat = await openChat(project);
  chat.enter("Slow");
  await expect.poll(() => held.held.length).toBe(1);
  process.kill(project.workerPid(project.sessionIds()), "SIGTERM");
  await chat.shows(/told to exit/);
  chat.enter("Other");
  await chat.shows(/Heard:[^]*Other/);
  expect(mainTurns(project).map(({ message }) => message)).toEqual(["Slow", expect.stringMatching(/stopped[^]*Other/)]);
});
