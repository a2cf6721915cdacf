import type { Timeline } from "../api/types";
import { tickTime } from "../lib/format";
import type { Ink } from "../lib/theme";
import { spanTerm } from "../lib/vocabulary";
import { LANE_HEIGHT, type Lane, type Picked } from "./lanes";
import { type Mark, marksInSight } from "./marks";
import { tickStep, type Viewport } from "./viewport";

export const GUTTER = 220;
export const RULER = 24;
const STAGE_COLUMN = 146;
const LABELLED_WIDTH = 14;
const SPAN_HEIGHT = LANE_HEIGHT - 2;
const FADED = "26";
const PASS = /^(forward|backward|weight)/;
const SPAN_TEXT = "#0d1320";

export interface Scene {
  labels: Timeline["labels"];
  lanes: Lane[];
  view: Viewport;
  width: number;
  height: number;
  scrollTop: number;
  ink: Ink;
  picked: Picked | undefined;
  /** Lower-case text; spans whose names lack it fade. */
  query: string;
}

type Context = CanvasRenderingContext2D;

function clippedText(context: Context, text: string, x: number, y: number, room: number) {
  const width = context.measureText(text).width;
  const fitting = Math.floor((text.length * room) / width) - 2;
  if (width <= room) context.fillText(text, x, y);
  else if (fitting >= 3) context.fillText(`${text.slice(0, fitting)}…`, x, y);
}

function eachTick({ view, width }: Scene, visit: (x: number, label: string) => void) {
  const step = tickStep(view.span_s, (width - GUTTER) / 90);
  for (let tick = Math.ceil(view.start_s / step); tick * step <= view.start_s + view.span_s; tick++) {
    const x = GUTTER + ((tick * step - view.start_s) / view.span_s) * (width - GUTTER);
    visit(Math.round(x), tickTime(tick * step, step));
  }
}

function drawNames(context: Context, { ink, width }: Scene, { track, opensStage }: Lane, top: number) {
  const middle = top + LANE_HEIGHT / 2;
  if (opensStage) {
    context.fillStyle = ink.line;
    context.fillRect(0, top - 4, width, 1);
    context.fillStyle = ink.text;
    clippedText(context, track.stage, 0, middle, STAGE_COLUMN - 6);
  }
  context.fillStyle = ink.muted;
  clippedText(context, track.stream, STAGE_COLUMN, middle, GUTTER - STAGE_COLUMN - 6);
}

/** The distinct colours, and which of them each label takes. A label that the query passes over is faded. */
function shadesOf({ labels, query }: Scene) {
  const wanted = labels.map(
    (label) => spanTerm(label).colour + (label.name.toLowerCase().includes(query) ? "" : FADED),
  );
  const colours = [...new Set(wanted)];
  return { colours, ofLabel: wanted.map((colour) => colours.indexOf(colour)) };
}

type Shades = ReturnType<typeof shadesOf>;

function drawBundle(context: Context, covered: number[], { colours }: Shades, x: number, width: number, top: number) {
  const total = Math.max(
    covered.reduce((sum, pixels) => sum + pixels, 0),
    Number.MIN_VALUE,
  );
  // Idle time within a bundle lowers it, but never out of sight.
  const height = SPAN_HEIGHT * (width < 3 ? 1 : Math.min(1, Math.max(0.2, total / width)));
  let y = top + SPAN_HEIGHT;
  covered.forEach((pixels, shade) => {
    const share = (height * pixels) / total;
    y -= share;
    context.fillStyle = colours[shade] ?? "";
    context.fillRect(x, y, width, share);
  });
}

function drawCaption(context: Context, name: string, microBatch: number, x: number, width: number, top: number) {
  const [y, room, number] = [top + SPAN_HEIGHT / 2 + 0.5, width - 7, String(microBatch)];
  const full = microBatch < 0 ? name : `${name} · ${number}`;
  context.fillStyle = SPAN_TEXT;
  // A pass of the pipeline is told by its colour, so its number is what is worth the room.
  const numbered = microBatch >= 0 && PASS.test(name) && context.measureText(full).width > room;
  clippedText(context, numbered ? number : full, x + 4, y, room);
}

function drawSpans(context: Context, scene: Scene, lane: Lane, top: number, shades: Shades) {
  const { view, labels, picked } = scene;
  const { label, micro_batch } = lane.track;
  const pixels = scene.width - GUTTER;
  const box = ({ left, right }: Mark) =>
    [GUTTER + Math.round(left), Math.max(1, Math.round(right) - Math.round(left))] as const;
  const marks = marksInSight(lane, view.start_s, view.span_s / pixels, pixels, shades.ofLabel);
  for (const mark of marks) {
    const [x, width] = box(mark);
    if (mark.covered) {
      drawBundle(context, mark.covered, shades, x, width, top);
      continue;
    }
    const index = label[mark.first] ?? 0;
    context.fillStyle = shades.colours[shades.ofLabel[index] ?? 0] ?? "";
    context.fillRect(x, top, width > 5 ? width - 1 : width, SPAN_HEIGHT);
    if (width >= LABELLED_WIDTH)
      drawCaption(context, labels[index]?.name ?? "", micro_batch[mark.first] ?? -1, x, width, top);
  }
  const outlined =
    picked?.lane === lane && marks.find(({ first, last }) => first <= picked.index && picked.index <= last);
  if (!outlined) return;
  const [x, width] = box(outlined);
  context.strokeStyle = scene.ink.text;
  context.lineWidth = 2;
  context.strokeRect(x, top, width, SPAN_HEIGHT);
}

export function draw(context: Context, scene: Scene) {
  const { ink, width, height } = scene;
  context.clearRect(0, 0, width, height);
  context.font = `11px ${ink.font}`;
  context.textBaseline = "middle";
  context.fillStyle = ink.line;
  eachTick(scene, (x) => context.fillRect(x, RULER, 1, height));

  const shades = shadesOf(scene);
  for (const lane of scene.lanes) {
    const top = RULER + lane.top - scene.scrollTop;
    if (top + LANE_HEIGHT < RULER || top > height) continue;
    drawNames(context, scene, lane, top);
    drawSpans(context, scene, lane, top + 1, shades);
  }

  context.clearRect(0, 0, width, RULER);
  context.fillStyle = ink.muted;
  eachTick(scene, (x, label) => {
    if (x + context.measureText(label).width < width) context.fillText(label, x, RULER / 2);
  });
}
