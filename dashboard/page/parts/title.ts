import { useContext, useEffect } from "react";
import { ConnectionContext } from "../data/connection.js";

/** Names the browser's tab, which may be all that the user sees of the page. */
export function useTitle(title: string): void {
  const isCurrent = ["live", "updating", "saved"].includes(useContext(ConnectionContext));
  useEffect(() => {
    document.title = isCurrent ? title : "Not live · stepflow";
  }, [title, isCurrent]);
}
