import { useEffect } from "react";
import { useIsLive } from "../data/connection.js";
import { savedRun } from "../data/source.js";

/** Names the browser's tab, which may be all that the user sees of the page. */
export function useTitle(title: string): void {
  const isCurrent = useIsLive() || savedRun !== undefined;
  useEffect(() => {
    document.title = isCurrent ? title : "Not live · stepflow";
  }, [title, isCurrent]);
}
