import { createInterface } from "node:readline";
import type { Duplex } from "node:stream";
import type { MessagePort, Worker } from "node:worker_threads";
import { type BirpcReturn, createBirpc } from "birpc";

export type Remote<Api extends object> = BirpcReturn<Api, object>;

function withErrors(_key: string, value: unknown): unknown {
  return value instanceof Error ? { $error: value.message } : value;
}

function parse(line: string): unknown {
  const message = JSON.parse(line) as { e?: { $error: string } };
  return message.e ? { ...message, e: new Error(message.e.$error) } : message;
}

/** Calls in both directions over a socket, one JSON message to a line. Calls in progress reject when it closes. */
export function connectRpc<Api extends object>(socket: Duplex, served: object): Remote<Api> {
  const remote = createBirpc<Api, object>(served, {
    post: (line: string) => socket.write(`${line}\n`),
    on(receive: (line: string) => unknown) {
      // The other process may die at any time, even in the middle of a line.
      const close = (): void => void socket.destroy();
      createInterface({ input: socket })
        .on("line", (line) => void Promise.resolve(receive(line)).catch(close))
        .on("error", close)
        .on("close", close);
    },
    serialize: (message) => JSON.stringify(message, withErrors),
    deserialize: parse,
    timeout: -1,
  });
  socket.on("error", () => undefined).on("close", () => remote.$close());
  return remote;
}

/** The same between two threads. */
export function connectThread<Api extends object>(port: MessagePort | Worker, served: object): Remote<Api> {
  return createBirpc<Api, object>(served, {
    post: (message) => port.postMessage(message),
    on: (receive) => void port.on("message", receive),
    timeout: -1,
  });
}
