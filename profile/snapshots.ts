import { type Labels, labelValue, PER_INSTANCE_LABELS } from './labels.ts';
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

/** Whether no label ties a series to one process. A host may run several, also when `instance` repeats its name. */
export function mayMixProcesses(labels: Labels): boolean {
  const hosts = PER_INSTANCE_LABELS.filter((name) => /host|node/.test(name)).map((name) => labelValue(labels, name));
  return PER_INSTANCE_LABELS.every((name) => ['', ...hosts].includes(labelValue(labels, name)));
}

/** The time since the last one, for which a client reports a snapshot. It is 1 ms if the client does not say. */
export interface SnapshotSpan {
  startMs: number;
  durationMs: number;
}

function countUpTo(sorted: Float64Array, limit: number): number {
  let low = 0;
  for (let high = sorted.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (sorted[middle] <= limit) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * For each snapshot of one series, how many processes were reporting at its middle. One process's spans follow each
 * other, so spans that overlap are of several. Those with no length are compared only with each other, since a client
 * that rounds its times to seconds makes both kinds.
 */
export function processCounts(spans: SnapshotSpan[]): number[] {
  const [moments, stretches] = [false, true].map((hasLength) => {
    const alike = spans.filter(({ durationMs }) => durationMs > 1 === hasLength);
    return {
      starts: Float64Array.from(alike, ({ startMs }) => startMs).sort(),
      ends: Float64Array.from(alike, ({ startMs, durationMs }) => startMs + durationMs).sort(),
    };
  });
  return spans.map(({ startMs, durationMs }) => {
    const { starts, ends } = durationMs > 1 ? stretches : moments;
    const middleMs = startMs + durationMs / 2;
    return Math.max(1, countUpTo(starts, middleMs) - countUpTo(ends, middleMs));
  });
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
