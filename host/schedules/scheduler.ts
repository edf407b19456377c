import type { HostService } from "../service.js";
import type { SchedulesApi } from "./api.js";

export class Scheduler implements HostService {
  readonly api: SchedulesApi = {};
  readonly isBusy = false;

  check(): void {}
}
