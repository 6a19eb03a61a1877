import type { TimelineAnswer } from '../../services/query/api/timeline.ts';
import { plural, type Rate } from '../lib/format.ts';
import { hashText } from '../lib/hash.ts';

/** The same as `SPLIT_BY_POOL` in the API's schema, whose values the page does not load. */
export const BY_POOL: typeof import('../../services/query/api/timeline.ts').SPLIT_BY_POOL = '__pool__';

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

/** A name keeps its colour when costs change the order, and no two names share one. */
function seriesColors(names: string[]): Map<string, string> {
  const colors = new Map<string, string>();
  const taken = new Set<number>();
  for (const name of names.slice(0, MAX_SERIES).sort()) {
    let index = hashText(name) % MAX_SERIES;
    while (taken.has(index)) index = (index + 1) % MAX_SERIES;
    taken.add(index);
    colors.set(name, PALETTE[index]);
  }
  return colors;
}

export function ratesOf(weights: number[], edgesMs: number[], rate: Rate): number[] {
  return weights.map((weight, bucket) => rate.of(weight, edgesMs[bucket + 1] - edgesMs[bucket]));
}

/** How many buckets have all their windows. Later ones read low. */
export function completeBuckets(edgesMs: number[], completeUntilMs: number): number {
  return Math.max(
    0,
    edgesMs.findLastIndex((edgeMs) => edgeMs <= completeUntilMs),
  );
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
