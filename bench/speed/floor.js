// The least that the work can cost: a bare loop that keeps nothing.
import { readFile } from "node:fs/promises";

const prompts = JSON.parse(await readFile(process.argv[2], "utf8"));

async function agent(prompt) {
  const messages = [{ role: "user", content: prompt }];
  for (;;) {
    const response = await fetch(`${process.env.STEP_BASE_URL}/chat/completions`, {
      method: "POST",
      body: JSON.stringify({ model: process.env.STEP_MODEL, messages }),
    });
    const { message } = (await response.json()).choices[0];
    if (!message.tool_calls) return message.content;
    const [{ id, function: call }] = message.tool_calls;
    const content = await readFile(JSON.parse(call.arguments).path, "utf8");
    messages.push(message, { role: "tool", tool_call_id: id, content });
  }
}

const results = [];
const queue = prompts.entries();
const runQueue = async () => {
  for (const [index, prompt] of queue) results[index] = await agent(prompt);
};
await Promise.all(Array.from({ length: Number(process.argv[3]) }, runQueue));
console.log(JSON.stringify(results));
