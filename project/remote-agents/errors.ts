export type RemoteFault =
  /** The server says that it takes no request just now. */
  | "busy"
  /** No response has come from the server, which may or may not have got the request. */
  | "unreachable"
  /** The token is missing or was rejected. */
  | "token"
  /** The server does not know the task. */
  | "unknown-task"
  /** The server has understood the request, and will not carry it out. */
  | "refused"
  /** An HTTP error of the 400s that is not in A2A, as from a wrong path, or from a proxy whose server is away. */
  | "bad-request"
  /** The address or the server is wrong, and asking again will not help. */
  | "unusable"
  /** The server has failed or has not answered in A2A, so it may or may not have acted on the request. */
  | "broken";

/** A failed request to a remote agent. Its message is one or more sentences, and never holds the token. */
export class RemoteError extends Error {
  override readonly name = "RemoteError";
  readonly fault: RemoteFault;

  constructor(fault: RemoteFault, message: string) {
    super(message);
    this.fault = fault;
  }
}

export function hasFault<F extends RemoteFault>(error: unknown, ...faults: F[]): error is RemoteError & { fault: F } {
  return error instanceof RemoteError && faults.some((fault) => fault === error.fault);
}
