import { useMutation } from "@tanstack/react-query";
import { createContext, useContext } from "react";
import type { Action, ActionResult } from "../../api.js";
import { useIsLive } from "./connection.js";
import { queryClient } from "./queries.js";
import { post, RequestError } from "./source.js";

export interface Toast {
  text: string;
  isError: boolean;
}

export const ToastContext = createContext<(toast: Toast) => void>(() => undefined);

export interface Actor {
  act: (action: Action, onDone?: (result: ActionResult) => void) => void;
  /** An action is under way, or the view is not live, so that the user would decide on old facts. */
  isDisabled: boolean;
  /** Why the last action failed. */
  error?: string;
}

function causeOf(error: Error): string {
  if (error instanceof RequestError) return error.message;
  return "The dashboard did not answer. Check whether that took effect before you try again.";
}

/** A form that shows `error` itself passes `showsError`. Any other failure is shown as a toast. */
export function useActor({ showsError = false } = {}): Actor {
  const [toast, isLive] = [useContext(ToastContext), useIsLive()];
  const { mutate, isPending, error } = useMutation({
    mutationFn: post,
    async onSuccess({ message }) {
      if (message) toast({ text: message, isError: false });
      await queryClient.refetchQueries({ type: "active", predicate: ({ meta }) => meta !== undefined });
    },
    onError(cause) {
      if (!showsError) toast({ text: causeOf(cause), isError: true });
    },
  });
  return {
    act: (action, onDone) => mutate(action, { onSuccess: onDone }),
    isDisabled: isPending || !isLive,
    error: error ? causeOf(error) : undefined,
  };
}
