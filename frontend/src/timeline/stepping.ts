/** Reading the timeline span by span, for those who do not point. */
import { firstEndingAfter, type Lane, type Picked } from "./lanes";
import { clamped, type Viewport } from "./viewport";

const STEPS: Record<string, { lanes: number; spans: number }> = {
  ".": { lanes: 0, spans: 1 },
  ",": { lanes: 0, spans: -1 },
  ArrowDown: { lanes: 1, spans: 0 },
  ArrowUp: { lanes: -1, spans: 0 },
};

const within = (index: number, length: number) => Math.max(0, Math.min(length - 1, index));
const startOf = ({ lane, index }: Picked) => lane.track.start_s[index] ?? 0;

/** The span that a key leads to: the first in sight if none is picked. Undefined for any other key. */
export function stepped(key: string, lanes: Lane[], from: Picked | undefined, view: Viewport): Picked | undefined {
  const step = STEPS[key];
  const lane = step && lanes[from ? within(lanes.indexOf(from.lane) + step.lanes, lanes.length) : 0];
  if (!step || !lane) return undefined;
  const index =
    from?.lane === lane ? from.index + step.spans : firstEndingAfter(lane, from ? startOf(from) : view.start_s);
  return { lane, index: within(index, lane.reach_s.length) };
}

/** The same view if the span begins in it, else one centred there. */
export function revealing(picked: Picked, view: Viewport, total_s: number): Viewport {
  const offset_s = startOf(picked) - view.start_s;
  return offset_s >= 0 && offset_s < view.span_s
    ? view
    : clamped({ ...view, start_s: startOf(picked) - view.span_s / 2 }, total_s);
}
