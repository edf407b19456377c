import { dirname } from "node:path";
import { openStore } from "../../project/reuse/open.js";
import type { ReplyStore } from "../../project/reuse/store.js";
import { isLoopback } from "../../project/system/http.js";
import { messageOf } from "../../protocol/errors.js";
import type { ModelChoice } from "../../protocol/setup/models.js";
import { isModelStep, type ModelStep } from "../../protocol/work/transcript.js";
import { asMiss, NO_USAGE, paidPart } from "../../protocol/work/usage.js";
import type { Agent } from "../agent/driver.js";
import type { Model } from "../models/model.js";
import type { ToolDeclaration } from "../models/tool-schemas.js";
import type { RunContext } from "../run-context.js";
import { explainMiss, type Inputs, inputsOf, inputsSince } from "./inputs.js";
import { keyAfter, keyOf } from "./keys.js";
import { claimSample } from "./samples.js";

function storeOf(run: RunContext): Promise<ReplyStore | undefined> {
  run.replyStore ??= openStore(run.cwd).catch(async (error: unknown) => {
    await run.writer.warn(`No reply is reused or stored. ${messageOf(error)}`);
    return undefined;
  });
  return run.replyStore;
}

/** A loopback address counts without its port, which a tunnel or a local proxy may choose anew each time. */
function identityOf({ provider, id }: ModelChoice): string[] {
  const address = new URL(provider.baseUrl);
  if (isLoopback(address)) address.port = "";
  return [provider.id, provider.api, address.href, id];
}

/** All that decides the agent's first reply. */
function firstRequest({ system, transcript }: Agent, model: Model, tools: ToolDeclaration[]): [string, unknown][] {
  const { choice, effort } = model.settings;
  return [
    ["its model", identityOf(choice)],
    ["its model's settings", [effort, choice.provider.maxOutputTokens, model.contextWindow]],
    ["its instructions", system],
    ["its tools or schema", tools],
    ["its prompt", transcript.conversation.find((entry) => entry.kind === "start")?.prompt],
  ];
}

/** Which call of the script the agent is, in any run. A log's path in its prompt makes its task's id differ in each. */
function callOf({ task, transcript }: Agent): unknown {
  const logs = transcript.conversation.find((entry) => entry.kind === "start")?.logs;
  if (!logs) return task.id;
  return [Object.values(logs).map((log) => dirname(log).replace(/-\d+$/, "")), task.reuse?.occurrence];
}

/** Answers one agent's requests from the user's store, and adds to the store the replies that are paid for. */
export class AgentReuse {
  private readonly agent: Agent;
  private readonly store: ReplyStore;
  private readonly firstInputs: Inputs;
  private firstKey = "";

  private constructor(agent: Agent, store: ReplyStore, firstInputs: Inputs) {
    this.agent = agent;
    this.store = store;
    this.firstInputs = firstInputs;
  }

  /** Resolves with `undefined` if reuse is off for this agent. `tools` are all that it may be offered. */
  static async open(agent: Agent, model: Model, tools: ToolDeclaration[]): Promise<AgentReuse | undefined> {
    // A subagent's task keeps the reuse that it was planned with, even after `resume --no-reuse`.
    const store = agent.task.reuse && agent.run.setup.reuse !== "off" && (await storeOf(agent.run));
    if (!store) return undefined;
    const parts = firstRequest(agent, model, tools);
    const reuse = new AgentReuse(agent, store, inputsOf(parts));
    await reuse.chooseSample(keyOf(parts));
    return reuse;
  }

  /** The digest of the agent's next request. */
  nextKey(): string {
    return this.agent.transcript.conversation.reduce(keyAfter, this.firstKey);
  }

  /** The stored answer to the agent's next request, if there is one. */
  async find(): Promise<ModelStep | undefined> {
    const storeKey = this.nextKey();
    const stored = this.whyFresh() ? undefined : await this.store.get<ModelStep>(storeKey);
    if (!stored) return undefined;
    await this.compareInputs();
    await this.store.count("hits").catch(() => undefined);
    return { ...stored, storeKey, usage: { ...NO_USAGE, reuse: { hits: 1, misses: 0, saved: stored.usage } } };
  }

  /** Stores the answer that the next request has just been given, and returns it as the transcript should have it. */
  async save(step: ModelStep): Promise<ModelStep> {
    const storeKey = this.nextKey();
    const isWhole = step.kind === "compaction" || step.finish === "stop";
    // A batch may have been given the request with other instructions or tools than it has now.
    const { queuedCall } = this.agent.transcript;
    if (isWhole && (!queuedCall || queuedCall.storeKey === storeKey))
      await this.put(storeKey, { ...step, usage: paidPart(step.usage) });
    const difference = await this.compareInputs();
    if (!this.whyFresh()) await this.store.count("misses").catch(() => undefined);
    const previous = this.agent.transcript.conversation.findLast(isModelStep);
    const notReused = previous?.usage.reuse?.misses ? undefined : (this.whyFresh() ?? difference);
    return { ...step, storeKey, notReused, usage: asMiss(step.usage) };
  }

  /** Removes the agent's replies from the store, so that a later run does not follow them into the same failure. */
  async forget(): Promise<void> {
    for (const { storeKey } of this.agent.transcript.conversation.filter(isModelStep))
      if (storeKey) await this.store.delete(storeKey).catch(() => undefined);
  }

  private whyFresh(): string | undefined {
    const { run, task } = this.agent;
    if (run.setup.reuse === "fresh") return "the run was given --fresh";
    return task.notBefore === undefined && !task.reuse?.isFresh ? undefined : "its earlier result was discarded";
  }

  private async chooseSample(request: string): Promise<void> {
    const key = keyOf("sample", request, callOf(this.agent));
    const earlier = await this.store.get<number>(key);
    const sample = await claimSample(this.agent, request, earlier);
    if (sample !== earlier) await this.put(key, sample);
    this.firstKey = keyOf(request, sample);
  }

  /** Says how this step's inputs differ from those of the last run that reached it, and keeps them for the next. */
  private async compareInputs(): Promise<string> {
    const { run, task, transcript, workspace } = this.agent;
    const { conversation } = transcript;
    const at = conversation.findLastIndex(isModelStep);
    const step =
      at === -1
        ? [run.folder.manifest().name, task.options.label, task.reuse?.occurrence]
        : conversation.slice(0, at + 1).reduce(keyAfter, this.firstKey);
    const now = at === -1 ? this.firstInputs : await inputsSince(conversation.slice(at), workspace.cwd);
    const key = keyOf("inputs", step);
    const before = await this.store.get<Inputs>(key);
    if (JSON.stringify(before) !== JSON.stringify(now)) await this.put(key, now);
    return explainMiss(before, now);
  }

  /** A store that cannot be written must not cost the run a reply. */
  private async put(key: string, value: unknown): Promise<void> {
    const { writer } = this.agent.run;
    await this.store
      .put(key, value)
      .catch((error: unknown) => {
        const text = `Replies cannot be stored, so a later run pays for them again: ${messageOf(error)}`;
        return writer.emit("store-unwritable", { type: "warning", text });
      })
      .catch(() => undefined);
  }
}
