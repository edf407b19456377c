/** Ends this process. With `process.exit()`, Temporal's native code can panic while its workflow thread is torn down. */
export function exitNow(): void {
  process.kill(process.pid, "SIGKILL");
}
