import { createContext, useContext, useEffect, useState } from "react";
import { queryClient } from "./queries.js";
import { RequestError, savedRun } from "./source.js";

/** A view that has not been refreshed for this long is no longer shown as live. */
const FRESH_MS = 5000;

/** How long a view that the user comes back to may take to be refreshed, before it counts as late. */
const UPDATING_MS = 1500;

/** `late` means that the server has neither answered nor failed. A `saved` page has no server. */
export type Connection = "live" | "updating" | "late" | "lost" | "refused" | "saved";

export const ConnectionContext = createContext<Connection>("late");

function currentConnection(): Connection {
  if (savedRun) return "saved";
  const shown = queryClient.getQueryCache().findAll({ type: "active", predicate: ({ meta }) => meta !== undefined });
  const errors = shown.flatMap(({ state }) => state.error ?? []);
  if (errors.some((error) => error instanceof RequestError && error.status === 401)) return "refused";
  if (errors.some((error) => !(error instanceof RequestError))) return "lost";
  const isOld = shown.some(({ state }) => state.status === "success" && Date.now() - state.dataUpdatedAt > FRESH_MS);
  return isOld ? "late" : "live";
}

export function useConnection(): Connection {
  const [connection, setConnection] = useState(currentConnection);
  useEffect(() => {
    let notLateAt = performance.now();
    const update = (): void => {
      const current = currentConnection();
      if (current !== "late") notLateAt = performance.now();
      setConnection(current === "late" && performance.now() - notLateAt < UPDATING_MS ? "updating" : current);
    };
    const timer = setInterval(update, 500);
    // The cache also tells of changes that a render causes, during which no state may be set.
    const unsubscribe = queryClient.getQueryCache().subscribe(() => queueMicrotask(update));
    return () => {
      clearInterval(timer);
      unsubscribe();
    };
  }, []);
  return connection;
}

export function useIsLive(): boolean {
  return useContext(ConnectionContext) === "live";
}
