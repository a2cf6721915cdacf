/** What a plot shows, in our own terms. Only `echartsOption` knows how the library wants it said. */
import type { Format } from "../lib/format";
import type { Term } from "../lib/vocabulary";

export interface Axis {
  title: string;
  format: Format;
  /** The base of a logarithmic axis. */
  log?: 2 | 10;
  /** Evenly spaced labels; a point's coordinate is then an index. */
  categories?: string[];
  min?: number;
  max?: number;
  /** The distance between ticks, where round decimal numbers would not be round in the axis's unit. */
  interval?: number;
  /** Where to put the ticks of a logarithmic axis, if not at powers of its base. */
  ticks?: number[];
}

export interface Point {
  x: number;
  y: number | null;
  name?: string;
  href?: string;
}

export interface Series extends Term {
  kind: "line" | "dots" | "area" | "bars" | "guide";
  points: Point[];
}

/** A labelled line across the plot. */
export type Rule = { label: string } & ({ x: number } | { y: number });

export interface PlotSpec {
  x: Axis;
  y: Axis;
  series: Series[];
  rules?: Rule[];
}

/** An axis of sizes from zero, with ticks at powers of two. */
export function binaryTicks(largest: number): Pick<Axis, "min" | "max" | "interval"> {
  const interval = 2 ** Math.ceil(Math.log2(Math.max(largest, 8) / 7));
  return { min: 0, max: Math.ceil((largest * 1.02) / interval) * interval, interval };
}

const MOST_TICKS = 7;

/** A logarithmic axis that ends at its data, with ticks at evenly spaced powers of the base. */
export function logTicks(values: number[], base: number): Pick<Axis, "min" | "max" | "ticks"> {
  const powers = values.filter((value) => value > 0).map((value) => Math.log(value) / Math.log(base));
  if (powers.length === 0) return {};
  const low = Math.floor(Math.min(...powers) + 1e-9);
  const high = Math.max(low + 1, Math.ceil(Math.max(...powers) - 1e-9));
  const stride = Math.ceil((high - low) / MOST_TICKS);
  const ticks = Array.from(
    { length: Math.floor((high - low) / stride) + 1 },
    (_, tick) => base ** (low + tick * stride),
  );
  return { min: base ** low, max: base ** high, ticks };
}
