import type { UseQueryResult } from "@tanstack/react-query";
import { ChevronRight, Search } from "lucide-react";
import { type ReactNode, useEffect, useId, useRef, useState } from "react";
import { formatCount } from "../../../protocol/text.js";
import { RequestError } from "../data/source.js";
import { setQuery } from "../route.js";
import { Prose } from "./text.js";

interface SectionProps {
  title: string;
  count?: number;
  aside?: ReactNode;
  children: ReactNode;
}

export function Section({ title, count, aside, children }: SectionProps): ReactNode {
  const id = useId();
  return (
    <section aria-labelledby={id}>
      <div className="section-head">
        <h2 id={id}>{title}</h2>
        {count !== undefined && <span className="count">{formatCount(count)}</span>}
        {aside && <div className="aside">{aside}</div>}
      </div>
      {children}
    </section>
  );
}

/** Draws the query's data. If the server refuses the query, as for a run that was deleted, its old data is not shown. */
export function Loaded<T>({
  query,
  children,
}: {
  query: UseQueryResult<T>;
  children: (data: T) => ReactNode;
}): ReactNode {
  const { data, error } = query;
  const isRefused = error instanceof RequestError && error.status !== 401;
  if (data !== undefined && !isRefused) return children(data);
  return isRefused ? (
    <p className="card empty" role="alert">
      <Prose text={error.message} />
    </p>
  ) : (
    <p className="empty loading">Loading…</p>
  );
}

interface SomeProps<T> {
  items: readonly T[];
  /** How many are shown at first. */
  first: number;
  children: (item: T, index: number) => ReactNode;
}

/** The first of the items, and a button for more. */
export function Some<T>({ items, first, children }: SomeProps<T>): ReactNode {
  const [count, setCount] = useState(first);
  return (
    <>
      {items.slice(0, count).map(children)}
      {items.length > count && (
        <button type="button" className="more" onClick={() => setCount(count + Math.max(first, 50))}>
          Show more ({formatCount(items.length - count)})
        </button>
      )}
    </>
  );
}

interface FoldProps {
  summary: ReactNode;
  className?: string;
  isOpenAtFirst?: boolean;
  /** The address names it, so it is brought into sight. */
  isTarget?: boolean;
  onOpen?: () => void;
  children: ReactNode;
}

/** Its content is drawn only while it is open. */
export function Fold({
  summary,
  className = "",
  isOpenAtFirst = false,
  isTarget,
  onOpen,
  children,
}: FoldProps): ReactNode {
  const [isOpen, setOpen] = useState(isOpenAtFirst);
  const details = useRef<HTMLDetailsElement>(null);
  useEffect(() => {
    if (isTarget) details.current?.scrollIntoView({ block: "nearest" });
  }, [isTarget]);
  return (
    <details
      ref={details}
      className={`fold ${className}`}
      open={isOpen}
      onToggle={({ currentTarget }) => setOpen(currentTarget.open)}
    >
      <summary onClick={isOpen ? undefined : onOpen}>
        <ChevronRight className="chevron" />
        {summary}
      </summary>
      {isOpen && <div className="fold-body">{children}</div>}
    </details>
  );
}

/** Sets `q` in the address. */
export function SearchBox({ label, query }: { label: string; query: URLSearchParams }): ReactNode {
  return (
    <label className="search">
      <Search />
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        value={query.get("q") ?? ""}
        onChange={({ target }) => setQuery({ q: target.value })}
        onKeyDown={(event) => {
          if (event.key !== "ArrowDown") return;
          event.preventDefault();
          document.querySelector<HTMLElement>(".virtual [tabindex='0']")?.focus();
        }}
      />
      <kbd aria-hidden>/</kbd>
    </label>
  );
}

interface FilterProps {
  /** The parameter of the address that it sets. */
  name: string;
  label: string;
  query: URLSearchParams;
  /** Values and their texts. The empty value is the default. */
  options: [string, string][];
  className?: string;
}

export function Filter({ name, label, query, options, className }: FilterProps): ReactNode {
  const value = query.get(name) ?? "";
  const listed = options.some(([own]) => own === value) ? options : [...options, [value, value]];
  return (
    <select
      aria-label={label}
      className={className}
      value={value}
      onChange={({ target }) => setQuery({ [name]: target.value })}
    >
      {listed.map(([own, text]) => (
        <option key={own} value={own}>
          {text}
        </option>
      ))}
    </select>
  );
}

/** Returns a test of whether some texts have all the words of a search, in any letter case. */
export function searchFor(search: string | null): (texts: (string | undefined)[]) => boolean {
  const words = (search ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  return (texts) => {
    const all = words.length > 0 ? texts.join("\n").toLowerCase() : "";
    return words.every((word) => all.includes(word));
  };
}
