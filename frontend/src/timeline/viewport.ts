/** The part of the step that is in sight, and how gestures move it. */

export interface Viewport {
  start_s: number;
  span_s: number;
}

const DEEPEST_ZOOM = 1e7;

export const whole = (total_s: number): Viewport => ({ start_s: 0, span_s: total_s });

export function clamped({ start_s, span_s }: Viewport, total_s: number): Viewport {
  const span = Math.min(total_s, Math.max(total_s / DEEPEST_ZOOM, span_s));
  return { start_s: Math.min(total_s - span, Math.max(0, start_s)), span_s: span };
}

/** Magnifies by `factor`, keeping still the time at `anchor` (0 is the left edge, 1 the right). */
export function zoomed(view: Viewport, factor: number, anchor: number, total_s: number): Viewport {
  const { span_s } = clamped({ start_s: 0, span_s: view.span_s / factor }, total_s);
  return clamped({ start_s: view.start_s + anchor * (view.span_s - span_s), span_s }, total_s);
}

/** Moves by a share of the visible span. */
export function panned(view: Viewport, share: number, total_s: number): Viewport {
  return clamped({ ...view, start_s: view.start_s + share * view.span_s }, total_s);
}

/** The round step (1, 2 or 5 times a power of ten) that gives at most `most` ticks. */
export function tickStep(span_s: number, most: number): number {
  const least = span_s / most;
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((multiple) => multiple * power >= least) ?? 10);
}

export const encodeViewport = ({ start_s, span_s }: Viewport) => `${start_s.toPrecision(9)}_${span_s.toPrecision(4)}`;

export function decodeViewport(text: string, total_s: number): Viewport {
  const [start_s = Number.NaN, span_s = Number.NaN] = text.split("_").map(Number);
  return Number.isFinite(start_s + span_s) ? clamped({ start_s, span_s }, total_s) : whole(total_s);
}
