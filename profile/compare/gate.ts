import type { Regression } from './compare.ts';

export type GateOutcome = 'pass' | 'fail' | 'unknown';

/** Whether anything grew by more than `limit`, a share of the base's total. Thin or noisy data does not pass. */
export function gate(regression: Regression | undefined, limit: number): GateOutcome {
  if (!regression) return 'unknown';
  if (regression.confirmed > limit) return 'fail';
  return regression.unconfirmed > limit || regression.possible > 2 * limit ? 'unknown' : 'pass';
}
