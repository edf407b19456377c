import { workflowInfo } from "@temporalio/workflow";
import type { ExecutionState } from "../../protocol/runs/activities.js";
import type { RunInput } from "../../protocol/runs/executions.js";
import type { Pause } from "../../protocol/runs/run.js";
import { MAIN } from "../../protocol/sessions/channels.js";
import { resolveModel } from "../../protocol/setup/model-names.js";
import { CLI_PROVIDER } from "../../protocol/setup/models.js";
import { findRole, rolesIn } from "../../protocol/setup/role-names.js";
import { remoteName } from "../../protocol/setup/roles.js";
import type { Budget } from "../../protocol/work/budget.js";
import type { AgentCall } from "../../protocol/work/calls.js";
import type { Allowance, Task, TaskResult } from "../../protocol/work/tasks.js";
import { formatUsage, isFullyReused, type Usage } from "../../protocol/work/usage.js";
import type { Recorder } from "../recorder.js";
import { BudgetAllocator } from "./budget-allocator.js";
import { RateLimiter } from "./rate-limiter.js";
import { type Priority, Slots } from "./slots.js";
import type { Timers } from "./timers.js";

interface Admission {
  task: string;
  provider: string;
  /** The generation of the provider's rate limiter when the agent was admitted. */
  generation: number;
}

/** Decides when each agent may work, based on the concurrency limit, its provider's rate limiter and the budget. */
export class AgentPool {
  readonly allocator: BudgetAllocator;
  private readonly initial: ExecutionState;
  private readonly slots: Slots;
  /** The main agent must answer however many subagents work, so it has a slot of its own. */
  private readonly mainSlot: Slots;
  private readonly timers: Timers;
  private readonly recorder: Recorder;
  private readonly rateLimiters = new Map<string, RateLimiter>();
  /** By provider, the function that cancels the timer that reopens its rate limiter. */
  private readonly reopenTimers = new Map<string, () => void>();
  /**
   * By task: its reply count when it was last throttled, and whether that count had not grown since the time before.
   */
  private readonly throttled = new Map<string, { replies: number; isStuck: boolean }>();
  private isClosed = false;

  constructor(initial: ExecutionState & Pick<RunInput, "rateLimiters">, timers: Timers, recorder: Recorder) {
    const { limits, spending, rateLimiters = {} } = initial;
    this.initial = initial;
    this.allocator = new BudgetAllocator(limits, spending);
    // A batch's reply is paid for already, so it is collected even if the budget is spent.
    const capacity = (priority: Priority): number =>
      !this.isClosed && (priority === "collecting" || this.allocator.free > 0) ? limits.concurrency : 0;
    const capacityOf = (provider: string): number => this.limiterOf(provider).capacity;
    this.slots = new Slots(capacity, capacityOf);
    this.mainSlot = new Slots(capacity, capacityOf);
    this.timers = timers;
    this.recorder = recorder;
    for (const [provider, state] of Object.entries(rateLimiters)) {
      this.rateLimiters.set(provider, new RateLimiter(limits.concurrency, state));
      this.scheduleReopen(provider);
    }
  }

  /** Set once the budget is spent, no agent is working, and some are waiting. */
  get pause(): Pause | undefined {
    const { slots, mainSlot } = this;
    return slots.held + mainSlot.held === 0 && slots.queued + mainSlot.queued > 0 ? this.allocator.pause : undefined;
  }

  get isWorking(): boolean {
    return this.slots.held > 0;
  }

  get rateLimiterStates(): RunInput["rateLimiters"] {
    return Object.fromEntries(
      [...this.rateLimiters].flatMap(([provider, { state }]) => (state ? [[provider, state]] : [])),
    );
  }

  setBudget(budget: Budget | undefined, spentBefore: Usage): void {
    this.allocator.setBudget(budget, spentBefore);
    this.admit();
  }

  /** Records what a task that has ended has cost, and frees what the budget had set aside for it. */
  settle(task: string, usage: Usage): void {
    this.allocator.settle(task, usage);
    this.admit();
  }

  /** Lets no further agent start. */
  close(): void {
    this.isClosed = true;
  }

  /** Runs `work` once the agent has a slot, and tells the rate limiter and the budget allocator how it went. */
  run(
    { id, call }: Task<AgentCall>,
    priority: Priority,
    work: (allowance: Allowance) => Promise<TaskResult>,
  ): Promise<TaskResult> {
    const provider = this.providerOf(call);
    const limiter = this.limiterOf(provider);
    // An agent whose own request keeps failing goes last, or it would be the rate limiter's only probe forever.
    const place = { group: provider, priority: this.throttled.get(id)?.isStuck ? "last" : priority };
    const running = (id === MAIN ? this.mainSlot : this.slots).hold(place, async () => {
      const { generation, isRamping } = limiter;
      let result: TaskResult | undefined;
      try {
        result = await work({ upTo: this.allocator.grant(id), isProbe: isRamping || undefined });
        this.updateLimiter(result, { task: id, provider, generation });
        return result;
      } finally {
        this.allocator.settle(id, result?.usage);
        if (result?.kind === "suspended" && result.wait.reason === "batch")
          this.allocator.setAside(id, result.wait.expected);
        this.warnOfCost();
      }
    });
    return running.finally(() => this.admit());
  }

  private providerOf({ model, role, delegated }: AgentCall): string {
    const { models, roles } = this.initial;
    const found = findRole(rolesIn(roles, delegated?.scope), role);
    if (found?.remote) return remoteName(found.remote);
    const { choice } = resolveModel(models, model ?? found?.model);
    if (!choice) return "";
    return "cli" in choice ? `${CLI_PROVIDER}/${choice.cli}` : choice.provider.id;
  }

  private limiterOf(provider: string): RateLimiter {
    const limiter = this.rateLimiters.get(provider) ?? new RateLimiter(this.initial.limits.concurrency);
    this.rateLimiters.set(provider, limiter);
    return limiter;
  }

  private admit(): void {
    this.mainSlot.admit();
    this.slots.admit();
  }

  private updateLimiter(result: TaskResult, { task, provider, generation }: Admission): void {
    const limiter = this.limiterOf(provider);
    const wait = result.kind === "suspended" ? result.wait : undefined;
    if (wait?.reason !== "rate-limit" && wait?.reason !== "quota") {
      this.throttled.delete(task);
      const hasAnswered = result.kind === "completed" ? !isFullyReused(result.usage) : wait?.reason === "allowance";
      if (hasAnswered) limiter.recordSuccess(generation);
      return;
    }
    const { replies } = wait;
    this.throttled.set(task, { replies, isStuck: this.throttled.get(task)?.replies === replies });
    const wasOpen = limiter.capacity > 0;
    if (!limiter.close(wait, generation, Date.now())) return;
    this.scheduleReopen(provider);
    if (wasOpen) this.recorder.event({ type: "run.held", reason: wait.error, until: limiter.opensAt, provider });
  }

  private scheduleReopen(provider: string): void {
    const limiter = this.limiterOf(provider);
    this.reopenTimers.get(provider)?.();
    const clear = this.timers.set(limiter.opensAt, "the provider's rate limit to lift", () => {
      limiter.open();
      this.admit();
    });
    this.reopenTimers.set(provider, clear);
  }

  private warnOfCost(): void {
    const warning = this.allocator.takeCostWarning();
    if (!warning) return;
    const resume = `stepflow resume ${workflowInfo().workflowId} ${warning.flags}`;
    const text = `This is getting expensive (${formatUsage(warning.spent)}), and there is no budget. To set one: ${resume}`;
    this.recorder.event({ type: "warning", text }, `expense/${warning.key}`);
  }
}
