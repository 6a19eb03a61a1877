import { sum } from '../../profile/model.ts';
import { ceilTo, WINDOW_MS } from '../../profile/time.ts';
import type { TimelineAnswer } from '../../services/query/api/timeline-schema.ts';
import { plural, type Rate } from '../lib/format.ts';

/** The same as `SPLIT_BY_POOL` in the API's schema, whose values the page does not load. */
export const BY_POOL: typeof import('../../services/query/api/timeline-schema.ts').SPLIT_BY_POOL = '__pool__';

const PALETTE = [
  '#4e8fe0',
  '#f08c3a',
  '#3fae8a',
  '#a67be0',
  '#e0637a',
  '#d4b13a',
  '#3fb4cf',
  '#8fb347',
  '#d67bc0',
  '#a98467',
];
const NEUTRAL = '#8d95a3';
export const MAX_SERIES = PALETTE.length;

export interface Series {
  /** The label's value; undefined for the sum of those past the limit. */
  value: string | undefined;
  title: string;
  color: string;
  total: number;
  rates: number[];
}

/** In order of name, so that colours stay put when a refresh changes the order of cost. */
function seriesColors(names: string[]): Map<string, string> {
  const drawn = names.slice(0, MAX_SERIES).sort((a, b) => Number(a === '') - Number(b === '') || a.localeCompare(b));
  return new Map(drawn.map((name, index) => [name, PALETTE[index]]));
}

/** A bucket holds whole windows, so one that the range cuts shorter than a window must not read as a spike. */
export function ratesOf(weights: number[], edgesMs: number[], rate: Rate): number[] {
  return weights.map((weight, bucket) => rate.of(weight, ceilTo(edgesMs[bucket + 1] - edgesMs[bucket], WINDOW_MS)));
}

/** The buckets from `start` up to `end` have all their windows. The others, cut by the range or recent, may read low. */
export function wholeBuckets(edgesMs: number[], completeUntilMs: number): [start: number, end: number] {
  const isWhole = edgesMs
    .slice(1)
    .map((endMs, bucket) => endMs <= completeUntilMs && (endMs - edgesMs[bucket]) % WINDOW_MS === 0);
  return [Math.max(0, isWhole.indexOf(true)), isWhole.lastIndexOf(true) + 1];
}

/** The whole buckets, and those around them that already hold as much. The others would draw a drop that is not real. */
export function drawnBuckets(
  edgesMs: number[],
  completeUntilMs: number,
  series: Pick<Series, 'rates'>[],
): [start: number, end: number] {
  const totals = edgesMs.slice(1).map((_, bucket) => sum(series.map(({ rates }) => rates[bucket])));
  const [start, end] = wholeBuckets(edgesMs, completeUntilMs);
  if (end === 0) return [0, totals.length];
  const last = totals.findLastIndex((total, bucket) => bucket < end || total >= totals[end - 1]);
  return [totals[0] >= totals[start] ? 0 : start, last + 1];
}

export function seriesOf(answer: TimelineAnswer, rate: Rate, isSplit: boolean): Series[] {
  const colors = seriesColors(answer.series.map(({ name }) => name));
  const series = answer.series.map(
    ({ name, total, values }): Series => ({
      value: name,
      title: name || (isSplit ? '(none)' : 'Total'),
      color: isSplit ? (colors.get(name) ?? NEUTRAL) : PALETTE[1],
      total,
      rates: ratesOf(values, answer.edgesMs, rate),
    }),
  );
  if (!answer.other) return series;
  const { count, total, values } = answer.other;
  const rates = ratesOf(values, answer.edgesMs, rate);
  return [...series, { value: undefined, title: plural(count, 'other'), color: NEUTRAL, total, rates }];
}
