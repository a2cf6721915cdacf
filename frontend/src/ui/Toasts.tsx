import type { ErrorInfo } from "../api/types";
import { createStore } from "../lib/store";
import { ErrorNotice } from "./Notice";

const SHOWN_MS = 8000;
const errors = createStore<ErrorInfo[]>([]);

/** For an action that failed and has no place of its own to say so. */
export function toastError(error: ErrorInfo) {
  errors.set([...errors.get().slice(-2), error]);
  setTimeout(() => errors.set(errors.get().filter((other) => other !== error)), SHOWN_MS);
}

export function Toasts() {
  return (
    <div className="toasts stack tight">
      {errors.useValue().map((error, index) => (
        <ErrorNotice key={index} error={error} />
      ))}
    </div>
  );
}
