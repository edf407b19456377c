import { JSException, type JSValueHandle, type QuickJS } from "quickjs-wasi";
import { messageOf } from "../../protocol/errors.js";
import { RUNAWAY_SCRIPT, type SourceMap } from "../../protocol/setup/script.js";
import { PRELUDE } from "./assets.js";
import { type Delivery, type Guest, type GuestMessage, OUT_OF_MEMORY, type Start } from "./messages.js";
import { createQuickJS } from "./quickjs.js";
import { Sites } from "./sites.js";

/**
 * The most interrupt checks allowed between two waits of the script. QuickJS makes one every 10,000 jumps or calls.
 * Unlike a clock, a count gives the same result on replay.
 */
const MAX_INTERRUPT_CHECKS = 10_000;
/** Charges for calls and log lines, whose work QuickJS does not count. This allows 40,000 between two waits. */
const CHECKS_PER_MESSAGE = 0.25;

/** Messages per `reportAlive` call. High enough that a slow, endless loop of calls still counts as a runaway. */
const MESSAGES_PER_REPORT = 500;

/** Runs a script step by step: each method returns once the script is idle. Only JSON crosses in either direction. */
export class Interpreter {
  readonly sites = new Sites();
  private vm!: QuickJS;
  private growMemory!: () => void;
  private guest!: JSValueHandle;
  private checks = 0;
  private messages = 0;
  private readonly unhandled = new Map<number, JSValueHandle[]>();

  /** `reportAlive` is called now and then while the script makes many calls without waiting. */
  static async create(
    receive: (message: GuestMessage, text: string) => string,
    reportAlive?: () => void,
  ): Promise<Interpreter> {
    const interpreter = new Interpreter();
    const { vm, growMemory } = await createQuickJS({
      interruptHandler: () => ++interpreter.checks > MAX_INTERRUPT_CHECKS,
      onUnhandledRejection: (promise, reason, isHandled) => interpreter.track(promise, reason, isHandled),
    });
    const bridge = vm.newObject();
    bridge.setProp(
      "send",
      vm.newFunction("send", (message, text) => {
        interpreter.checks += CHECKS_PER_MESSAGE;
        if (++interpreter.messages % MESSAGES_PER_REPORT === 0) reportAlive?.();
        growMemory();
        return vm.newString(receive(JSON.parse(message.toString()) as GuestMessage, text.toString()));
      }),
    );
    bridge.setProp(
      "evaluate",
      vm.newFunction("evaluate", (code, file, sourceMap) => {
        const map = JSON.parse(sourceMap.toString()) as SourceMap | null;
        if (map) interpreter.sites.addBundle(file.toString(), map);
        return vm.evalCode(code.toString(), file.toString());
      }),
    );
    bridge.setProp(
      "siteOf",
      vm.newFunction("siteOf", (stack) => vm.newString(interpreter.sites.of(stack.toString()) ?? "")),
    );
    bridge.setProp(
      "isInPackage",
      vm.newFunction("isInPackage", (stack) =>
        interpreter.sites.areAllInPackages(stack.toString()) ? vm.true : vm.false,
      ),
    );
    interpreter.vm = vm;
    interpreter.growMemory = growMemory;
    interpreter.guest = vm.callFunction(vm.evalCode(PRELUDE, "<stepflow>"), vm.undefined, bridge);
    return interpreter;
  }

  start(start: Start): void {
    this.runUntilIdle("start", this.vm.newString(JSON.stringify(start)));
  }

  deliver(delivery: Delivery, json: string): void {
    this.runUntilIdle("deliver", this.vm.newString(JSON.stringify(delivery)), this.vm.newString(json));
  }

  /** Records each promise rejection that the script never handled. */
  reportUnhandled(): void {
    for (const [, reason] of Array.from(this.unhandled.values()))
      if (reason) this.runUntilIdle("reportUnhandled", reason.dup());
  }

  private track(promise: JSValueHandle, reason: JSValueHandle, isHandled: boolean): void {
    for (const handle of this.unhandled.get(promise.identity) ?? []) handle.dispose();
    if (isHandled) this.unhandled.delete(promise.identity);
    else this.unhandled.set(promise.identity, [promise.dup(), reason.dup()]);
  }

  /** Throws if the script had to be stopped. */
  private runUntilIdle(entry: keyof Guest, ...args: JSValueHandle[]): void {
    const { vm } = this;
    this.checks = 0;
    try {
      this.guest.getProp(entry).consume((method) => vm.callFunction(method, vm.undefined, ...args).dispose());
      vm.executePendingJobs();
    } catch (error) {
      const wasStopped = this.checks > MAX_INTERRUPT_CHECKS;
      this.checks = 0;
      const site = error instanceof JSException ? this.sites.of(error.stack) : undefined;
      if (wasStopped) throw new Error(site ? `${site}: ${RUNAWAY_SCRIPT}` : RUNAWAY_SCRIPT);
      // A script that has used all of its memory has none left to report the error itself.
      throw messageOf(error).includes("out of memory") ? new Error(OUT_OF_MEMORY) : error;
    }
    if (this.checks > MAX_INTERRUPT_CHECKS) throw new Error(RUNAWAY_SCRIPT);
    for (const handle of args) handle.dispose();
    this.growMemory();
  }
}
