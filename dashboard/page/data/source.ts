// Where the views come from: the server, or the saved file that holds this page.
import { type Action, type ActionResult, type Dated, EMBEDDED, type RunView } from "../../api.js";

const TIMEOUT_MS = 30_000;

/** The server has answered, with a refusal. */
export class RequestError extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export function embedded<T>(name: string): T | undefined {
  const json = document.getElementById(encodeURIComponent(name))?.textContent;
  return json ? (JSON.parse(json) as T) : undefined;
}

/** Set in a page that `show --html` has written. */
export const savedRun = embedded<Dated<RunView>>(EMBEDDED.run);

async function request<T>(name: string, parameters: Record<string, string>, init: RequestInit): Promise<T> {
  const token = new URLSearchParams(location.search).get("token") ?? "";
  const response = await fetch(`/api/${name}?${new URLSearchParams({ ...parameters, token }).toString()}`, init);
  if (!response.ok) throw new RequestError(response.status, (await response.text()).trim());
  return (await response.json()) as T;
}

export function get<T>(name: string, parameters: Record<string, string> = {}): Promise<Dated<T>> {
  return request(name, parameters, { signal: AbortSignal.timeout(TIMEOUT_MS) });
}

export function post(action: Action): Promise<ActionResult> {
  return request("actions", {}, { method: "POST", body: JSON.stringify(action) });
}
