import uPlot from 'uplot';
import { DAY_MS, MINUTE_MS, type TimeRange } from '../../profile/time.ts';
import type { TimelineAnswer } from '../../services/query/api/timeline-schema.ts';
import { formatDateTime, type Rate } from '../lib/format.ts';
import { themeValue } from '../lib/theme.ts';
import type { Series } from './timeline-series.ts';

export interface PlotContent {
  series: Series[];
  edgesMs: number[];
  /** The buckets that have all their windows. */
  whole: [start: number, end: number];
  drawn: [start: number, end: number];
  rate: Rate;
  releases: TimelineAnswer['releases'];
}

export interface Pointer {
  bucket: number;
  x: number;
  y: number;
}

interface PlotEvents {
  onPoint(pointer: Pointer | undefined): void;
  onSelect(range: TimeRange): void;
  /** Gives each release's distance from the chart's left edge, in CSS pixels. */
  onDraw(releasePlacesPx: number[]): void;
  /** Gives the same for the start and the end of the range. */
  onLayout?(spanPx: [start: number, end: number]): void;
}

const LEAST_DRAG_PX = 4;
const POWERS_OF_TWO = Array.from({ length: 70 }, (_, power) => 2 ** (power - 6));
/** Half of a label such as 14:23:30, which is centred on its tick. */
const LAST_LABEL_PX = 28;

/** Running sums, tallest first, so that each series is painted over those above it. */
function stacked({ series, edgesMs, drawn: [start, end] }: PlotContent): uPlot.AlignedData {
  let sums = edgesMs.map(() => 0);
  const layers = series.map(({ rates }) => {
    sums = sums.map((sum, bucket) => sum + rates[Math.min(bucket, end - 1)]);
    return sums.map((sum, edge) => (edge < start || edge > end ? null : sum));
  });
  return [edgesMs, ...layers.reverse()];
}

export function bucketAt(edgesMs: number[], timeMs: number): number {
  return Math.min(
    edgesMs.length - 2,
    Math.max(
      0,
      edgesMs.findLastIndex((edgeMs) => edgeMs <= timeMs),
    ),
  );
}

function formatTick(timeMs: number, stepMs: number): string {
  const text = formatDateTime(timeMs);
  if (stepMs >= DAY_MS || text.endsWith('00:00:00')) return text.slice(5, 10);
  return text.slice(11, stepMs < MINUTE_MS ? 19 : 16);
}

function fadeIncomplete(plot: uPlot, { edgesMs, whole }: PlotContent): void {
  const { ctx, bbox } = plot;
  const [start, end] = whole.map((bucket) => plot.valToPos(edgesMs[bucket], 'x', true));
  ctx.save();
  ctx.globalAlpha = 0.65;
  ctx.fillStyle = themeValue('--surface');
  ctx.fillRect(bbox.left, bbox.top, start - bbox.left, bbox.height + 3);
  ctx.fillRect(end, bbox.top, bbox.left + bbox.width - end, bbox.height + 3);
  ctx.restore();
}

function placesOf(plot: uPlot, { releases, edgesMs }: PlotContent): number[] {
  return releases.map(({ atMs }) => plot.valToPos(Math.max(atMs, edgesMs[0]), 'x', true) / uPlot.pxRatio);
}

function spanOf({ bbox }: uPlot): [start: number, end: number] {
  return [bbox.left / uPlot.pxRatio, (bbox.left + bbox.width) / uPlot.pxRatio];
}

/** What all charts over time share: their axes, pointing at a bucket, and dragging across some. */
export function timeOptions(
  parent: HTMLElement,
  edgesMs: number[],
  rate: Pick<Rate, 'isBinary' | 'formatTick'>,
  events: Pick<PlotEvents, 'onPoint' | 'onSelect'>,
): Omit<uPlot.Options, 'series'> {
  const axis = { stroke: themeValue('--muted'), font: `11px ${themeValue('--sans')}`, ticks: { show: false }, gap: 4 };
  const grid = { stroke: themeValue('--line-soft'), width: 1 };

  function point(plot: uPlot): void {
    const { left = -1, top = -1 } = plot.cursor;
    const box = plot.over.getBoundingClientRect();
    const bucket = bucketAt(edgesMs, plot.posToVal(left, 'x'));
    events.onPoint(left < 0 ? undefined : { bucket, x: box.left + left, y: box.top + top });
  }

  // A range of whole buckets holds exactly the windows that were drawn in it.
  function select(plot: uPlot): void {
    const { left, width } = plot.select;
    if (width < LEAST_DRAG_PX) return;
    const [first, last] = [left, left + width].map((x) => bucketAt(edgesMs, plot.posToVal(x, 'x')));
    plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
    events.onSelect({ fromMs: edgesMs[first], toMs: edgesMs[last + 1] });
  }

  return {
    width: parent.clientWidth,
    height: parent.clientHeight,
    ms: 1,
    padding: [8, LAST_LABEL_PX, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: true, y: false, setScale: false, dist: LEAST_DRAG_PX } },
    scales: { y: { range: (_plot, _least, most) => [0, most > 0 ? most * 1.08 : 1] } },
    axes: [
      {
        ...axis,
        grid: { show: false },
        size: 22,
        space: 78,
        values: (_plot, ticks, _axis, _space, stepMs) => ticks.map((timeMs) => formatTick(timeMs, stepMs)),
      },
      {
        ...axis,
        grid,
        space: 26,
        ...(rate.isBinary && { incrs: POWERS_OF_TWO }),
        size: (_plot, texts) => 18 + 7 * Math.max(3, ...(texts ?? []).map((text) => text.length)),
        values: (_plot, ticks) => ticks.map(rate.formatTick),
      },
    ],
    hooks: { setCursor: [point], setSelect: [select] },
  };
}

export function createPlot(parent: HTMLElement, content: PlotContent, events: PlotEvents): uPlot {
  const { series, edgesMs, rate } = content;
  const surface = themeValue('--surface');
  const shared = timeOptions(parent, edgesMs, rate, events);
  const options: uPlot.Options = {
    ...shared,
    series: [
      {},
      ...series.toReversed().map(({ color }) => ({
        paths: uPlot.paths.stepped?.({ align: 1 }),
        points: { show: false },
        width: series.length === 1 ? 1.5 : 0,
        stroke: color,
        fill: `color-mix(in srgb, ${color} ${series.length === 1 ? 28 : 82}%, ${surface})`,
      })),
    ],
    hooks: {
      ...shared.hooks,
      draw: [
        (plot) => fadeIncomplete(plot, content),
        (plot) => events.onDraw(placesOf(plot, content)),
        (plot) => events.onLayout?.(spanOf(plot)),
      ],
    },
  };
  return new uPlot(options, stacked(content), parent);
}
