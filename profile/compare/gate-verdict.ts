import type { Regression } from './compare.ts';

export type GateOutcome = 'pass' | 'fail' | 'unknown';

/** Whether anything grew by more than `limit`, a share of the base's total. Thin or noisy data does not pass. */
export function gate(regression: Regression | undefined, limit: number): GateOutcome {
  if (!regression) return 'unknown';
  if (regression.confirmed > limit) return 'fail';
  if (regression.blindSpot) return 'unknown';
  return regression.unconfirmed > limit || regression.possible > 2 * limit ? 'unknown' : 'pass';
}

/** Of a job, on each side. With fewer, nothing shows how far equal runs differ. */
export const LEAST_RUNS = 3;

/** About how many runs a side would narrow an interval to the limit, where `runs` left it `margin` wide each way. */
export function runsNeeded(runs: number, margin: number, limit: number): number {
  return Math.max(runs + 1, Math.ceil(runs * (margin / Math.max(limit, 0.001)) ** 2));
}
