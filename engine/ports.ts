import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Server } from "node:net";

export const LOOPBACK = "127.0.0.1";

/** Listens on `preferred` if nothing else does, else on any free port, and returns the port. */
export async function listenOnFreePort(server: Server, preferred: number): Promise<number> {
  const listen = (port: number): Promise<unknown> => once(server.listen(port, LOOPBACK), "listening");
  await listen(preferred).catch(() => listen(0));
  return (server.address() as AddressInfo).port;
}

export async function freePort(preferred: number): Promise<number> {
  const server = createServer();
  const port = await listenOnFreePort(server, preferred);
  await once(server.close(), "close");
  return port;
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
