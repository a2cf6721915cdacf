import type { Result } from "../api/types";
import type { Doc, Edits } from "../lib/document";

/** A result, with what its views need to know of where it came from. */
export interface Subject {
  result: Result;
  scenario: Doc;
  /** Absent for a preview, which has no timeline. */
  jobId?: string;
  /** What changes are shown against. */
  baseline?: Result;
  /** Takes up a fix or a cure. */
  apply: (edits: Edits) => void;
}
