import type { Timeline } from "../api/types";
import { tickTime } from "../lib/format";
import type { Ink } from "../lib/theme";
import { part } from "../lib/vocabulary";
import { eachVisible, LANE_HEIGHT, type Lane } from "./lanes";
import { tickStep, type Viewport } from "./viewport";

export const GUTTER = 176;
export const RULER = 24;
const STAGE_COLUMN = 98;
const LABELLED_WIDTH = 26;
const SPAN_TEXT = "#0d1320";

export interface Picked {
  lane: Lane;
  index: number;
}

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

function drawSpans(context: Context, scene: Scene, lane: Lane, top: number, colours: string[]) {
  const { view, labels, picked, query } = scene;
  const pixels = scene.width - GUTTER;
  eachVisible(lane, view.start_s, view.span_s / pixels, pixels, (index, left, right) => {
    const label = lane.track.label[index] ?? 0;
    const name = labels[label]?.name ?? "";
    const width = right - left;
    context.globalAlpha = query && !name.toLowerCase().includes(query) ? 0.15 : 1;
    context.fillStyle = colours[label] ?? scene.ink.muted;
    context.fillRect(GUTTER + left, top + 1, width > 3 ? width - 1 : width, LANE_HEIGHT - 2);
    if (width >= LABELLED_WIDTH) {
      const microBatch = lane.track.micro_batch[index] ?? -1;
      context.fillStyle = SPAN_TEXT;
      clippedText(
        context,
        microBatch < 0 ? name : `${name} · ${microBatch}`,
        GUTTER + left + 4,
        top + LANE_HEIGHT / 2,
        width - 8,
      );
    }
    context.globalAlpha = 1;
    if (picked?.lane === lane && picked.index === index) {
      context.strokeStyle = scene.ink.text;
      context.lineWidth = 2;
      context.strokeRect(GUTTER + left, top + 1, width, LANE_HEIGHT - 2);
    }
  });
}

export function draw(context: Context, scene: Scene) {
  const { ink, width, height } = scene;
  context.clearRect(0, 0, width, height);
  context.font = `11px ${ink.font}`;
  context.textBaseline = "middle";
  context.fillStyle = ink.line;
  eachTick(scene, (x) => context.fillRect(x, RULER, 1, height));

  const colours = scene.labels.map((label) => part(label.part).colour);
  for (const lane of scene.lanes) {
    const top = RULER + lane.top - scene.scrollTop;
    if (top + LANE_HEIGHT < RULER || top > height) continue;
    drawNames(context, scene, lane, top);
    drawSpans(context, scene, lane, top, colours);
  }

  context.clearRect(0, 0, width, RULER);
  context.fillStyle = ink.muted;
  eachTick(scene, (x, label) => {
    if (x + context.measureText(label).width < width) context.fillText(label, x, RULER / 2);
  });
}
