import { defaultRangeExtractor, useWindowVirtualizer } from "@tanstack/react-virtual";
import { type KeyboardEvent, type ReactNode, useEffect, useLayoutEffect, useRef, useState } from "react";

const ROW_PIXELS = 44;
/** The page's header and the list's, which stay at the top. */
const COVERED_PIXELS = 96;

/** By a list's label, the link that was followed from it. It has the focus when the user comes back. */
const lastOpened = new Map<string, string>();

interface VirtualListProps<T> {
  label: string;
  items: readonly T[];
  linkOf: (item: T) => string;
  children: (item: T) => ReactNode;
}

/** A list of links that draws only those in sight. It is one stop for Tab, and the arrow keys move within it. */
export function VirtualList<T>({ label, items, linkOf, children }: VirtualListProps<T>): ReactNode {
  const list = useRef<HTMLUListElement>(null);
  const [top, setTop] = useState(0);
  const [cursor, setCursor] = useState(() => {
    const index = items.findIndex((item) => linkOf(item) === lastOpened.get(label));
    return { index: Math.max(0, index), takesFocus: index !== -1 };
  });
  useEffect(() => void lastOpened.delete(label), [label]);
  const active = Math.min(cursor.index, items.length - 1);
  // What is above the list may change its height with any update.
  // oxlint-disable-next-line react/exhaustive-deps
  useLayoutEffect(() => setTop(Math.round((list.current?.getBoundingClientRect().top ?? 0) + scrollY)));
  const virtualizer = useWindowVirtualizer({
    count: items.length,
    estimateSize: () => ROW_PIXELS,
    overscan: 12,
    scrollMargin: top,
    scrollPaddingStart: COVERED_PIXELS,
    // The row that has the focus stays, wherever the list is scrolled to.
    rangeExtractor: (range) => [...new Set([...defaultRangeExtractor(range), active])].sort((a, b) => a - b),
  });
  const rows = virtualizer.getVirtualItems();
  // The first drawing has no rows, since the window has not been measured yet.
  const hasRows = rows.length > 0;
  useEffect(() => {
    if (!cursor.takesFocus || !hasRows) return;
    list.current?.querySelector<HTMLElement>("[tabindex='0']")?.focus({ preventScroll: true });
    setCursor((latest) => (latest === cursor ? { ...cursor, takesFocus: false } : latest));
  }, [cursor, hasRows]);

  const move = (event: KeyboardEvent): void => {
    const page = Math.floor((innerHeight - COVERED_PIXELS) / ROW_PIXELS);
    const moves = {
      ArrowDown: 1,
      j: 1,
      ArrowUp: -1,
      k: -1,
      PageDown: page,
      PageUp: -page,
      End: Infinity,
      Home: -Infinity,
    };
    const [, by] = Object.entries(moves).find(([key]) => key === event.key) ?? [];
    if (by === undefined || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    const index = Math.max(0, Math.min(items.length - 1, active + by));
    setCursor({ index, takesFocus: true });
    virtualizer.scrollToIndex(index);
  };

  return (
    <ul
      ref={list}
      className="virtual"
      aria-label={label}
      style={{ height: items.length * ROW_PIXELS }}
      onKeyDown={move}
    >
      {rows.map(({ index }) => {
        const item = items[index];
        return (
          item && (
            <li
              key={linkOf(item)}
              aria-setsize={items.length}
              aria-posinset={index + 1}
              style={{ top: index * ROW_PIXELS, height: ROW_PIXELS }}
            >
              <a
                className="row"
                href={linkOf(item)}
                tabIndex={index === active ? 0 : -1}
                onClick={() => lastOpened.set(label, linkOf(item))}
                onFocus={() => index === active || setCursor({ index, takesFocus: false })}
              >
                {children(item)}
              </a>
            </li>
          )
        );
      })}
    </ul>
  );
}
