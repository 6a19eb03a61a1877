import { sum } from '../model.ts';
import { LEAST_GROWTH, type Load, type Method, type Side, type Verdict } from './comparison.ts';
import { ASSUMED_SPREAD, assumedSpread, intervalFactor } from './noise.ts';
import { effectiveCount } from './tally.ts';

/** How the cost of everything changed: for each request if requests are known, else for each JVM. */
export interface TotalChange {
  /** Query over base. */
  ratio: number;
  low?: number;
  high?: number;
  /** Without requests it is `unknown`, since a slowdown of everything looks like traffic. */
  verdict: Verdict;
  /** Of the ratio's logarithm. */
  variance: number;
}

export function weightOf(loads: Load[]): number {
  return sum(loads.map(({ weight }) => weight));
}

/** Weight for each JVM and unit of exposure. */
export function rateOf(loads: Load[]): number {
  const exposure = sum(loads.map((load) => load.exposure));
  return exposure > 0 ? weightOf(loads) / exposure : 0;
}

/** The loads' worth in equal ones, and the relative variance of their rates times the degrees of freedom. */
export function scatterOf(loads: Load[]): { count: number; scatter: number } {
  const rate = rateOf(loads);
  const count = effectiveCount(loads.map(({ exposure }) => exposure));
  const residuals = sum(loads.map(({ weight, exposure }) => (weight / rate - exposure) ** 2));
  return { count, scatter: (count * residuals) / sum(loads.map(({ exposure }) => exposure ** 2)) };
}

/** Both sides must have weight. */
export function totalChange(base: Side, query: Side, method: Method): TotalChange {
  const [before, after] = [base, query].map(({ loads }) => scatterOf(loads));
  const degrees = before.count + after.count - 2;
  const isMeasured = method === 'jvms' && degrees >= 1;
  const spread = isMeasured ? Math.sqrt((before.scatter + after.scatter) / degrees) : assumedSpread(method);
  const sampling = 1 / Math.max(1, base.observed.samples) + 1 / Math.max(1, query.observed.samples);
  const varianceAt = (jvmSpread: number): number => jvmSpread ** 2 * (1 / before.count + 1 / after.count) + sampling;

  const perRequest =
    base.requests && query.requests && weightOf(query.loads) / query.requests / (weightOf(base.loads) / base.requests);
  const ratio = perRequest || rateOf(query.loads) / rateOf(base.loads);
  // The counts of requests already account for uneven traffic. What is left is that some JVMs are slower than others.
  const variance = varianceAt(perRequest ? Math.min(spread, ASSUMED_SPREAD) : spread);
  if (method === 'none') return { ratio, variance, verdict: 'unknown' };
  const width = Math.exp(intervalFactor(isMeasured ? degrees : Number.MAX_SAFE_INTEGER) * Math.sqrt(variance));
  const [low, high] = [ratio / width, ratio * width];
  const isFound = (low > 1 || high < 1) && Math.abs(ratio - 1) >= LEAST_GROWTH;
  const verdict = !perRequest ? 'unknown' : !isFound ? 'noise' : ratio > 1 ? 'more' : 'less';
  return { ratio, low, high, variance, verdict };
}
