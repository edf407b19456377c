import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";

export const LOOPBACK = "127.0.0.1";

async function tryPort(port: number): Promise<number> {
  const server = createServer().listen(port, LOOPBACK);
  await once(server, "listening");
  const bound = (server.address() as AddressInfo).port;
  await once(server.close(), "close");
  return bound;
}

/** `preferred` if nothing listens on it, else any free port. */
export function freePort(preferred: number): Promise<number> {
  return tryPort(preferred).catch(() => tryPort(0));
}

/** Rejects unless something accepts connections at `host:port`. */
export async function probe(address: string): Promise<void> {
  const colon = address.lastIndexOf(":");
  const socket = connect(Number(address.slice(colon + 1)), address.slice(0, colon).replace(/^\[|\]$/g, ""));
  try {
    await once(socket, "connect", { signal: AbortSignal.timeout(5000) });
  } finally {
    socket.destroy();
  }
}
