import type { HostService } from "../service.js";
import type { NotificationsApi } from "./api.js";

export class Notifier implements HostService {
  readonly api: NotificationsApi = {};
  readonly isBusy = false;

  check(): void {}
}
