import { useEffect, useRef, useState } from "react";
import type { Doc } from "../lib/document";
import { replaceParams, useParam } from "../lib/hooks";
import { decodeDoc, encodeDoc } from "../lib/links";

// Browsers ration changes of the address, and a slider would spend the ration in seconds.
const LINK_DELAY_MS = 150;

/** A document under edit, which follows the address and is written back to it. */
export function useDraft(starter: Doc) {
  const [linked] = useParam("draft");
  const [draft, setDraft] = useState(() => decodeDoc(linked) ?? starter);
  const written = useRef(linked);

  useEffect(() => {
    if (linked === written.current) return;
    written.current = linked;
    setDraft(decodeDoc(linked) ?? starter);
  }, [linked, starter]);

  useEffect(() => {
    const { pathname } = location;
    const timer = setTimeout(() => {
      if (location.pathname !== pathname) return;
      written.current = draft === starter ? "" : encodeDoc(draft);
      replaceParams({ draft: written.current });
    }, LINK_DELAY_MS);
    return () => clearTimeout(timer);
  }, [draft, starter]);

  return [draft, setDraft] as const;
}
