// The same work in LangGraph.js, with its defaults: replies are not streamed, and checkpoints go to SQLite.
import { randomUUID } from "node:crypto";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { Annotation, END, Send, START, StateGraph } from "@langchain/langgraph";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import { ChatOpenAI } from "@langchain/openai";
import { createAgent, tool } from "langchain";
import { z } from "zod";

const prompts = JSON.parse(await readFile(process.argv[2], "utf8"));
const { STEP_BASE_URL: baseURL, STEP_API_KEY: apiKey, STEP_MODEL: model, HOME: home } = process.env;

const agent = createAgent({
  model: new ChatOpenAI({ model, apiKey, configuration: { baseURL } }),
  tools: [
    tool(({ path }) => readFile(path, "utf8"), {
      name: "read_file",
      description: "Reads a text file.",
      schema: z.object({ path: z.string() }),
    }),
  ],
});

const State = Annotation.Root({ results: Annotation({ reducer: (all, more) => all.concat(more), default: () => [] }) });
const graph = new StateGraph(State)
  .addNode("work", async ({ prompt }, config) => {
    const { messages } = await agent.invoke({ messages: [{ role: "user", content: prompt }] }, config);
    return { results: [messages.at(-1).content] };
  })
  .addConditionalEdges(START, () => prompts.map((prompt) => new Send("work", { prompt })))
  .addEdge("work", END)
  .compile({ checkpointer: SqliteSaver.fromConnString(join(home, `${randomUUID()}.db`)) });

const { results } = await graph.invoke(
  { results: [] },
  { configurable: { thread_id: "bench" }, maxConcurrency: Number(process.argv[3]), recursionLimit: 100 },
);
console.log(JSON.stringify(results));
