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
