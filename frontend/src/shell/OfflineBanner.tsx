import { useEffect } from "react";
import { offline, queryClient } from "../api/queryClient";
import { ping } from "../api/session";
import { Notice } from "../ui/Notice";

const RETRY_MS = 2000;

function resume() {
  offline.set(false);
  queryClient.invalidateQueries({ predicate: ({ state }) => state.error !== null });
}

/** Says that the service is away, watches for its return, and then repeats what had failed. */
export function OfflineBanner() {
  const away = offline.useValue();
  useEffect(() => {
    if (!away) return;
    const timer = setInterval(() => ping().then(resume, () => undefined), RETRY_MS);
    return () => clearInterval(timer);
  }, [away]);
  return (
    <div role="status" hidden={!away}>
      <Notice tone="warn">
        The service cannot be reached. Your work is kept, and this page carries on when it is back.
      </Notice>
    </div>
  );
}
