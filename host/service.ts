/** A standing job of the host, beside starting workers. */
export interface HostService {
  /** While this is true, the host and the embedded server stay. */
  readonly isBusy: boolean;
  /** Called when the host starts, and twice a second from then on. It must return at once. */
  check(): void;
}
