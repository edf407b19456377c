import type { RunEnvironment } from "../environment.js";

/** What commands and workers ask of the host about notifications. */
export interface NotificationsApi {
  /** Starts to deliver what is in the user's outbox, with this environment. It does not wait for any receiver. */
  sendNotifications(environment: RunEnvironment): Promise<void>;
}
