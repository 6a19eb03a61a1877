import { sum } from '../model.ts';
import { type Change, LEAST_CHANGE, LEAST_GROWTH, type Side } from './comparison.ts';
import { discoveryThreshold, type Scale, type ShareNoise } from './noise.ts';
import type { Column } from './tally.ts';

const ROUNDING_ERROR = 1e-12;

/** The scale of the observations, which are judged, and that of the figures, which are shown. */
export interface Scales {
  observed: Scale;
  shown: Scale;
}

export type Weighed = Pick<Side, 'observed' | 'exact'>;

export function shownShare({ exact, observed }: Weighed, column: Column, key: number): number {
  if (!exact) return observed.share(column, key);
  return exact.weight > 0 ? (exact.functions[column][key] ?? 0) / exact.weight : 0;
}

/** Each function's change, not yet judged. */
export function differences(base: Weighed, query: Weighed, column: Column, keys: number[], factor: number): Change[] {
  return keys.map((key) => {
    const [baseShare, share] = [shownShare(base, column, key), shownShare(query, column, key)];
    const change = share / factor - baseShare;
    return { key, verdict: 'unknown', baseShare, share, change: Math.abs(change) < ROUNDING_ERROR ? 0 : change };
  });
}

/** Gives each change its interval and verdict. At most `falseRate` of the findings are expected to be false. */
export function judge(
  changes: Change[],
  noise: ShareNoise,
  scales: Scales,
  falseRate: number,
  favoursHeavy = false,
): void {
  const { base, query, column } = noise;
  // A function too light to change by the least that counts is not tested, and so costs the others no power.
  const tested = changes.filter(({ baseShare, change }) => 2 * baseShare + change >= LEAST_CHANGE);
  for (const row of tested) row.pValue = noise.pValue(row.key, scales.observed);
  // Few JVMs can show a change only in a heavy function, so half of the rate is then shared out by weight.
  const meanShare = sum(tested.map(({ baseShare, share }) => baseShare + share)) / tested.length;
  const weighted = ({ pValue = 1, baseShare, share }: Change): number =>
    favoursHeavy ? (2 * pValue) / (1 + (baseShare + share) / meanShare) : pValue;
  const pValues = tested.map(weighted);
  // One real change shows in the totals of all its callers, which would lower the bar for every other total.
  const threshold = column === 'self' ? discoveryThreshold(pValues, falseRate) : falseRate / tested.length;

  for (const row of changes) {
    const { key, change, baseShare } = row;
    const margin = noise.margin(key, scales.observed);
    // Code that is new cannot have become cheaper, nor code that is gone dearer.
    const inward = noise.isOneSided(key) ? Math.min(margin, Math.abs(change)) : margin;
    const observed = query.share(column, key) / scales.observed.factor - base.share(column, key);
    const isLarge = Math.abs(change) >= Math.max(LEAST_CHANGE, LEAST_GROWTH * baseShare, inward);
    row.low = change - (change > 0 ? inward : margin);
    row.high = change + (change > 0 ? margin : inward);
    row.verdict = 'noise';
    if (!isLarge) continue;
    if (weighted(row) <= threshold && observed * change > 0) row.verdict = change > 0 ? 'more' : 'less';
    else if (Math.abs(change - observed) > margin) [row.verdict, row.caveat] = ['unknown', 'unobserved'];
  }
}
