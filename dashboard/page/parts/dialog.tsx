import { type ReactNode, useEffect, useId, useRef, useState } from "react";
import type { Action, ActionResult } from "../../api.js";
import { useActor } from "../data/actions.js";
import { Prose } from "./text.js";

interface DialogProps {
  title: string;
  /** The text of the button that acts. */
  verb: string;
  isDanger?: boolean;
  /** Makes the action from the dialog's fields, each read by its name. */
  action: (field: (name: string) => string) => Action;
  onDone?: (result: ActionResult) => void;
  children: ReactNode;
}

/** Asks before it acts. If the action is refused, it stays open with the cause and with what was typed. */
export function ActionDialog({
  title,
  verb,
  isDanger,
  action,
  onDone,
  onClose,
  children,
}: DialogProps & { onClose: () => void }): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const { act, isDisabled, error } = useActor({ showsError: true });
  const id = useId();
  useEffect(() => dialog.current?.showModal(), []);
  // In a dialog that is taller than the window, the error would appear out of view.
  useEffect(() => {
    if (error) dialog.current?.scrollTo({ top: dialog.current.scrollHeight });
  }, [error]);
  const submit = (form: HTMLFormElement): void => {
    const fields = new FormData(form);
    act(
      action((name) => (fields.get(name) as string | null)?.trim() ?? ""),
      onDone ?? (() => dialog.current?.close()),
    );
  };
  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={onClose}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          submit(event.currentTarget);
        }}
      >
        <h2 id={id}>{title}</h2>
        {children}
        {error && (
          <p className="form-error lines" role="alert">
            <Prose text={error} />
          </p>
        )}
        <div className="buttons">
          <button type="button" onClick={() => dialog.current?.close()}>
            Cancel
          </button>
          <button type="submit" className={isDanger ? "danger" : "primary"} disabled={isDisabled}>
            {verb}
          </button>
        </div>
      </form>
    </dialog>
  );
}

/** A button that opens an {@link ActionDialog}. */
export function DialogButton({
  label,
  className,
  ...dialog
}: DialogProps & { label: ReactNode; className?: string }): ReactNode {
  const [isOpen, setOpen] = useState(false);
  const { isDisabled } = useActor();
  return (
    <>
      <button type="button" className={className} disabled={isDisabled} onClick={() => setOpen(true)}>
        {label}
      </button>
      {isOpen && <ActionDialog {...dialog} onClose={() => setOpen(false)} />}
    </>
  );
}

/** A button that acts at once. */
export function ActionButton({
  action,
  className,
  children,
}: {
  action: Action;
  className?: string;
  children: ReactNode;
}): ReactNode {
  const { act, isDisabled } = useActor();
  return (
    <button type="button" className={className} disabled={isDisabled} onClick={() => act(action)}>
      {children}
    </button>
  );
}
