import { expect, test } from "vitest";
import { httpError } from "../../support/model.js";
import { createProject } from "../../support/project.js";
import { HAS_TERMINALS, openChat } from "../../support/terminal.js";

const TURNS = 500;
const WINDOW = 8000;

test.runIf(HAS_TERMINALS)(
  "a conversation of 500 turns stays within Temporal's limits and the model's context window",
  async () => {
    const project = await createProject({
      config: `[providers.step]\ncontext_window = ${WINDOW}`,
      ownHost: { history_limit: 2000 },
    });
    const chat = await openChat(project);
    const [sizes, heard] = [[], []];
    project.model.respond = ({ isMain, message }) => {
      const tokens = Math.ceil(JSON.stringify(project.model.requests.pop().body).length / 4);
      sizes.push(tokens);
      if (tokens > WINDOW) return httpError(400, "The prompt is too long");
      const usage = { prompt_tokens: tokens, completion_tokens: 60 };
      if (!isMain) return { content: `Summed up to ${heard.at(-1)}`, usage };
      heard.push(message);
      if (heard.length < TURNS) chat.enter(`Message ${heard.length + 1}`);
      return { content: `Answer to ${message}. ${"Filler. ".repeat(25)}`, usage };
    };
    chat.enter("Message 1");
    await expect.poll(() => heard.length, { timeout: 280_000 }).toBe(TURNS);
    await chat.shows(/Answer to Message 500\./);

    expect(heard).toEqual(Array.from({ length: TURNS }, (_, index) => `Message ${index + 1}`));
    expect(Math.max(...sizes)).toBeLessThanOrEqual(WINDOW);
    expect(project.model.turns.at(-1).prompt).toMatch(/Summed up to Message 4\d\d/);
    const [id] = project.sessionIds();
    const { workflowExecutionInfo: info } = await project.temporal("describe", id);
    expect(info.execution.runId).not.toBe(info.firstRunId);
    const { events } = await project.temporal("show", id, "--run-id", info.firstRunId);
    expect(events.at(-1).eventType).toBe("EVENT_TYPE_WORKFLOW_EXECUTION_CONTINUED_AS_NEW");
    expect(Math.max(events.length, Number(info.historyLength))).toBeLessThan(2100);
  },
  300_000,
);
