import { ceilTo, coveredMs, MINUTE_MS, type TimeRange } from './time.ts';

/** The snapshots of one series in a range, and the whole minutes from its first to its last. */
export interface Reporter extends TimeRange {
  snapshots: number;
}

/** Lone snapshots of different processes that are this close were taken together. */
const TOGETHER_MS = 5 * MINUTE_MS;

function intervalMs({ fromMs, toMs, snapshots }: Reporter): number {
  return Math.max(MINUTE_MS, ceilTo((toMs - fromMs - MINUTE_MS) / (snapshots - 1), MINUTE_MS));
}

/**
 * What to multiply each series' snapshots by, so that they add up to the average over time of the sum over series.
 * A series counts with its own mean, for its share of the time in which any was reporting. So processes that run side
 * by side add up, however often each reports, and one that replaces another does not.
 */
export function snapshotScales(reporters: Reporter[]): number[] {
  const firstMs = reporters.reduce((least, { fromMs }) => Math.min(least, fromMs), Number.POSITIVE_INFINITY);
  const lastMs = reporters.reduce((most, { toMs }) => Math.max(most, toMs), Number.NEGATIVE_INFINITY);
  const intervals = reporters.flatMap((reporter) => (reporter.snapshots > 1 ? intervalMs(reporter) : []));
  const usualMs = intervals.sort((a, b) => a - b)[intervals.length >> 1] ?? 0;
  const lives = reporters.map((reporter): TimeRange => {
    const isLone = reporter.snapshots === 1;
    // Processes do not report in step, so one that is within a report of an end was there.
    const slackMs = isLone ? Math.max(usualMs, TOGETHER_MS) : intervalMs(reporter);
    const reachMs = isLone ? Math.max(0, usualMs - MINUTE_MS) / 2 : 0;
    return {
      fromMs: reporter.fromMs - firstMs <= slackMs ? firstMs : reporter.fromMs - reachMs,
      toMs: lastMs - reporter.toMs <= slackMs ? lastMs : reporter.toMs + reachMs,
    };
  });
  const reportingMs = coveredMs(lives);
  return lives.map(({ fromMs, toMs }, index) => (toMs - fromMs) / reportingMs / reporters[index].snapshots);
}

/** Rounds averages to whole weights, in place. Each passes its remainder on, so that their sum is kept. */
export function roundKeepingSum<Weights extends Float64Array | number[]>(weights: Weights): Weights {
  let remainder = 0;
  for (let index = 0; index < weights.length; index++) {
    if (weights[index] === 0) continue;
    const exact = weights[index] + remainder;
    weights[index] = Math.max(0, Math.round(exact));
    remainder = exact - weights[index];
  }
  return weights;
}
