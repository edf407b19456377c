import { X } from "lucide-react";
import { type ReactNode, useEffect, useRef, useState } from "react";
import { type Toast, ToastContext } from "./data/actions.js";
import { type Connection, ConnectionContext, useConnection } from "./data/connection.js";
import { savedRun } from "./data/source.js";
import { Home } from "./home/home.js";
import { ErrorBoundary } from "./parts/error-boundary.js";
import { Prose } from "./parts/text.js";
import { useRoute, useScrollMemory } from "./route.js";
import { RunPage } from "./run/run-page.js";

const TOAST_MS = 6000;

const CONNECTIONS: Record<Connection, { label: string; tone: string; advice?: string }> = {
  live: { label: "Live", tone: "good" },
  updating: { label: "Updating", tone: "idle" },
  saved: { label: "Saved copy", tone: "idle" },
  late: { label: "Not live", tone: "caution", advice: "stepflow is slow to answer, so this may be out of date." },
  lost: {
    label: "Not live",
    tone: "bad",
    advice:
      "stepflow does not answer, so this is the last state that was seen. The page reconnects by itself. If it does not, run `stepflow dashboard`.",
  },
  refused: {
    label: "Not live",
    tone: "bad",
    advice:
      "This address is no longer valid, so this is the last state that was seen. Run `stepflow dashboard` for a new one.",
  },
};

function Logo(): ReactNode {
  return (
    <svg viewBox="0 0 24 24" width="22" height="22" aria-hidden>
      <rect width="24" height="24" rx="6" fill="#4457e0" />
      <path
        d="M5 17h5v-5h4V7h5"
        fill="none"
        stroke="#fff"
        strokeWidth="2.4"
        strokeLinecap="round"
        strokeLinejoin="round"
      />
    </svg>
  );
}

/** An error stays until it is dismissed. */
function Toaster({ toast, onClose }: { toast?: Toast; onClose: (none: undefined) => void }): ReactNode {
  useEffect(() => {
    const timer = toast?.isError === false ? setTimeout(onClose, TOAST_MS) : undefined;
    return () => clearTimeout(timer);
  }, [toast, onClose]);
  return (
    <div className="toaster" aria-live="polite">
      {toast && (
        <div className={`toast ${toast.isError ? "bad" : "good"}`} role={toast.isError ? "alert" : undefined}>
          <p className="lines">
            <Prose text={toast.text} />
          </p>
          <button type="button" className="quiet" aria-label="Dismiss" onClick={() => onClose(undefined)}>
            <X />
          </button>
        </div>
      )}
    </div>
  );
}

function focusSearchOnSlash(event: KeyboardEvent): void {
  const search = document.querySelector<HTMLElement>("input[type=search]");
  const isTyping = event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
  if (event.key !== "/" || !search || isTyping) return;
  event.preventDefault();
  search.focus();
}

export function App(): ReactNode {
  const { path } = useRoute();
  const connection = useConnection();
  const [toast, setToast] = useState<Toast>();
  const main = useRef<HTMLElement>(null);
  const view = path.join("/");
  useScrollMemory(view);
  useEffect(() => {
    // The link that was followed is gone, so the keyboard goes on from the new view.
    if (view !== "" && document.activeElement === document.body) main.current?.focus({ preventScroll: true });
  }, [view]);
  useEffect(() => {
    addEventListener("keydown", focusSearchOnSlash);
    return () => removeEventListener("keydown", focusSearchOnSlash);
  }, []);

  const [project = savedRun?.data.facts.project, run = savedRun?.data.facts.run, tab, task] = path;
  const { label, tone, advice } = CONNECTIONS[connection];
  return (
    <ConnectionContext value={connection}>
      <ToastContext value={setToast}>
        <header className="top">
          <div className="column">
            <a href="#/" className="brand">
              <Logo /> stepflow
            </a>
            <output className={`connection ${tone}`} aria-label="Connection">
              {label}
            </output>
          </div>
          {advice && (
            <p className={`outage ${tone}`} role="alert">
              <Prose text={advice} />
            </p>
          )}
        </header>
        <main className={`column is-${connection}`} ref={main} tabIndex={-1}>
          <ErrorBoundary
            key={run}
            fallback={
              <p className="empty">
                This view cannot be drawn. Use <code>stepflow show</code>.
              </p>
            }
          >
            {project && run ? <RunPage address={{ project, run }} tab={tab} task={task} /> : <Home />}
          </ErrorBoundary>
        </main>
        <Toaster toast={toast} onClose={setToast} />
      </ToastContext>
    </ConnectionContext>
  );
}
