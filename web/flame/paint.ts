import { themeValue } from '../lib/theme.ts';
import type { ColorGroup } from './colors.ts';
import { fitLabel } from './fit-label.ts';
import type { FlameTree } from './flame-tree.ts';
import type { Matches } from './matches.ts';

export const ROW_PX = 18;
const TEXT_PADDING_PX = 5;
const LEAST_TEXT_PX = 30;
const LEAST_MARK_PX = 3;
/** Below a node this narrow, nothing can be told apart. */
export const LEAST_NODE_PX = 0.5;

export interface Scene {
  tree: FlameTree;
  zoomed: number;
  matches: Matches | undefined;
  groupOf(node: number): ColorGroup;
  widthPx: number;
}

export function boxOf({ tree, zoomed, widthPx }: Scene, node: number): { left: number; top: number; width: number } {
  const top = tree.depth[node] * ROW_PX;
  if (tree.contains(node, zoomed)) return { left: 0, top, width: widthPx };
  const scale = widthPx / tree.total[zoomed];
  return { left: (tree.offset[node] - tree.offset[zoomed]) * scale, top, width: tree.total[node] * scale };
}

/** The zoomed node and those below it that are wide enough to see. */
export function visibleNodes({ tree, zoomed, widthPx }: Scene): number[] {
  const least = (tree.total[zoomed] * LEAST_NODE_PX) / widthPx;
  const nodes = [];
  for (let node = zoomed; node < tree.end[zoomed]; ) {
    const isVisible = tree.total[node] >= least;
    if (isVisible) nodes.push(node);
    node = isVisible ? node + 1 : tree.end[node];
  }
  return nodes;
}

/** Measuring each label would cost more than drawing it. Without kerning, a text is as wide as its letters. */
const letterWidthsPx: number[] = [];

function textWidthPx(context: CanvasRenderingContext2D, text: string): number {
  let widthPx = 0;
  for (let i = 0; i < text.length; i++) {
    letterWidthsPx[text.charCodeAt(i)] ??= context.measureText(text[i]).width;
    widthPx += letterWidthsPx[text.charCodeAt(i)];
  }
  return widthPx;
}

/** Paints the rows from `scrollPx` down, at a cost that follows what shows and not the size of the tree. */
export function paint(
  canvas: HTMLCanvasElement,
  scene: Scene,
  nodes: number[],
  scrollPx: number,
  heightPx: number,
): void {
  const { tree, zoomed, matches, groupOf, widthPx } = scene;
  const ratio = devicePixelRatio;
  const size = { width: Math.round(widthPx * ratio), height: Math.round(heightPx * ratio) };
  // Setting a size makes a new bitmap, even if it is the same size.
  if (canvas.width !== size.width || canvas.height !== size.height) Object.assign(canvas, size);
  const context = canvas.getContext('2d') as CanvasRenderingContext2D;
  context.setTransform(ratio, 0, 0, ratio, 0, 0);
  context.clearRect(0, 0, widthPx + 1, heightPx + 1);
  context.font = `11.5px ${themeValue('--sans')}`;
  context.fontKerning = 'none';
  context.textBaseline = 'middle';
  const [ink, packageInk, quietInk, neutral, fine, accent] = [
    '--flame-ink',
    '--flame-package-ink',
    '--flame-quiet-ink',
    '--flame-neutral',
    '--flame-fine',
    '--accent',
  ].map(themeValue);
  const scale = widthPx / tree.total[zoomed];
  const snap = (x: number): number => Math.round(x * ratio) / ratio;
  const widthOf = (text: string): number => textWidthPx(context, text);
  const isOnScreen = (y: number): boolean => y > -ROW_PX && y < heightPx;

  // Gathered by colour and drawn together: setting a fill style costs far more than filling a box.
  let boxes = new Map<string, number[]>();
  const underlines: number[] = [];
  /** Matches that are too fine to draw. They go over their neighbours. */
  const marks: number[] = [];
  const labels = new Map<string, [text: string, x: number, y: number][]>([
    [ink, []],
    [packageInk, []],
    [quietInk, []],
  ]);

  /** By row: the last box, which a sliver of the same colour that touches it only widens. */
  const lastBoxes = new Map<number, { places: number[]; index: number }>();

  function fill(color: string, left: number, width: number, y: number): void {
    const x = snap(left);
    const snapped = snap(left + width) - x;
    const boxPx = snapped > 3 ? snapped - 1 : Math.max(snapped, 1 / ratio);
    const places = boxes.get(color) ?? [];
    const last = lastBoxes.get(y);
    if (last?.places === places && x >= places[last.index] && x <= places[last.index] + places[last.index + 2]) {
      places[last.index + 2] = Math.max(places[last.index + 2], x + boxPx - places[last.index]);
      return;
    }
    lastBoxes.set(y, { places, index: places.length });
    places.push(x, y, boxPx);
    boxes.set(color, places);
  }

  function drawBoxes(color: string, places: number[], boxHeightPx: number): void {
    context.fillStyle = color;
    for (let i = 0; i < places.length; i += 3) context.fillRect(places[i], places[i + 1], places[i + 2], boxHeightPx);
  }

  function flush(opacity: number): void {
    context.globalAlpha = opacity;
    for (const [color, places] of boxes) drawBoxes(color, places, ROW_PX - 1);
    drawBoxes(accent, underlines.splice(0), 2);
    drawBoxes(accent, marks.splice(0), ROW_PX - 1);
    boxes = new Map();
  }

  function paintFrame(node: number, isAncestor: boolean): void {
    const { left, top, width } = boxOf(scene, node);
    const y = top - scrollPx;
    if (!isOnScreen(y)) return;
    const isMuted = node === 0 || (matches && !matches.names[tree.nameIndex[node]]);
    fill(isMuted ? neutral : groupOf(node).color, left, width, y);
    if (matches && !isMuted && width >= 1) underlines.push(snap(left), y + ROW_PX - 3, Math.max(1, width - 1));
    if (width < LEAST_TEXT_PX) return;
    const { text, after } = fitLabel(tree.name(node), tree.kind(node), width - 2 * TEXT_PADDING_PX, widthOf);
    const isQuiet = isMuted || isAncestor;
    const x = left + TEXT_PADDING_PX;
    labels.get(isQuiet ? quietInk : ink)?.push([text, x, y + ROW_PX / 2]);
    if (after) labels.get(isQuiet ? quietInk : packageInk)?.push([after.text, x + after.atPx, y + ROW_PX / 2]);
  }

  // Callees too fine to draw lie on a grey band: a gap there would read as self time.
  function paintFineDetail(node: number): void {
    const { left, top } = boxOf(scene, node);
    const y = top + ROW_PX - scrollPx;
    if (!isOnScreen(y) || tree.total[node] === tree.self[node]) return;
    let runStart = -1;
    let paintedMatchAt = -1;
    for (let child = node + 1; child < tree.end[node]; child = tree.end[child]) {
      const x = left + (tree.offset[child] - tree.offset[node]) * scale;
      if (tree.total[child] * scale >= LEAST_NODE_PX) {
        if (runStart >= 0) fill(fine, runStart, x - runStart, y);
        runStart = -1;
      } else if (matches?.within[child]) {
        if (runStart >= 0 && x - runStart >= 1) fill(fine, runStart, x - runStart, y);
        if (Math.round(x) !== paintedMatchAt) marks.push(Math.min(x, widthPx - LEAST_MARK_PX), y, LEAST_MARK_PX);
        paintedMatchAt = Math.round(x);
        runStart = x + 1;
      } else if (runStart < 0) runStart = x;
    }
    const start = runStart >= 0 ? runStart : left + tree.childrenTotal[node] * scale;
    const width = left + (tree.total[node] - tree.self[node]) * scale - start;
    const undrawnPx = matches?.undrawn?.[node] ? Math.max(LEAST_MARK_PX, matches.undrawn[node] * scale) : 0;
    if (width - undrawnPx >= LEAST_NODE_PX) fill(fine, start, width - undrawnPx, y);
    if (undrawnPx > 0) marks.push(Math.max(0, start + width - undrawnPx), y, undrawnPx);
  }

  for (let node = tree.parent[zoomed]; node >= 0; node = tree.parent[node]) paintFrame(node, true);
  flush(0.3);
  for (const node of nodes) {
    paintFrame(node, false);
    paintFineDetail(node);
  }
  flush(1);
  for (const [color, texts] of labels) {
    context.fillStyle = color;
    for (const label of texts) context.fillText(...label);
  }
}
