// Every view has an address after the `#`, which works in a saved file too.
import { useLayoutEffect, useSyncExternalStore } from "react";
import type { RunAddress } from "../api.js";

export interface Route {
  /** The project's key, the run, the tab and the task, as far as they are given. */
  path: string[];
  query: URLSearchParams;
}

type Query = Record<string, string | undefined>;

const scrollPositions = new Map<string, number>();

function subscribe(onChange: () => void): () => void {
  addEventListener("hashchange", onChange);
  return () => removeEventListener("hashchange", onChange);
}

function parse(hash: string): Route {
  const [, path = "", query] = /^#?([^?]*)\??(.*)$/s.exec(hash) ?? [];
  return { path: path.split("/").filter(Boolean), query: new URLSearchParams(query) };
}

export function useRoute(): Route {
  return parse(useSyncExternalStore(subscribe, () => location.hash));
}

export function link(path: string[], query: Query = {}): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, value]] : []));
  return `#/${path.join("/")}${given.length > 0 ? `?${new URLSearchParams(given).toString()}` : ""}`;
}

export function runLink({ project, run }: RunAddress, tab?: string, query?: Query): string {
  return link([project, run, ...(tab ? [tab] : [])], query);
}

export function taskLink({ project, run }: RunAddress, task: string): string {
  return link([project, run, "tasks", task]);
}

/** Changes the view's filters, without adding to the browser's history. */
export function setQuery(changes: Query): void {
  const { path, query } = parse(location.hash);
  history.replaceState(null, "", link(path, { ...Object.fromEntries(query), ...changes }));
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/** Opens each view where it was left, or else at its top. */
export function useScrollMemory(view: string): void {
  useLayoutEffect(() => {
    history.scrollRestoration = "manual";
    scrollTo(0, scrollPositions.get(view) ?? 0);
    const remember = (): void => void scrollPositions.set(view, scrollY);
    addEventListener("scroll", remember);
    return () => removeEventListener("scroll", remember);
  }, [view]);
}
