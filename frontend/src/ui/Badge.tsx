import type { ReactNode } from "react";
import { change, type Format } from "../lib/format";

export type Tone = "neutral" | "good" | "warn" | "bad" | "accent";

export function Badge({ tone = "neutral", children }: { tone?: Tone; children: ReactNode }) {
  return <span className={`badge tone-${tone}`}>{children}</span>;
}

interface DeltaProps {
  value: number | null | undefined;
  format?: Format;
  higherIsBetter?: boolean;
}

/** A change from a baseline: green where it helps, red where it hurts. */
export function Delta({ value, format = change, higherIsBetter = false }: DeltaProps) {
  if (value == null) return null;
  const text = format(value);
  const tone = !/[1-9]/.test(text) ? "neutral" : value > 0 === higherIsBetter ? "good" : "bad";
  return <Badge tone={tone}>{text}</Badge>;
}
