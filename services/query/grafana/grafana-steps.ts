/** Value i belongs to [edgesMs[i], edgesMs[i + 1]). */
export interface Bucketed {
  edgesMs: number[];
  values: number[];
}

/** Visits each stretch that a bucket with a value and a step have in common, in order of time. */
function visitOverlaps(
  { edgesMs, values }: Bucketed,
  stepEdgesMs: number[],
  visit: (bucket: number, step: number, fromMs: number, toMs: number) => void,
): void {
  for (let bucket = 0, step = 0; bucket < values.length && step < stepEdgesMs.length - 1; ) {
    const fromMs = Math.max(edgesMs[bucket], stepEdgesMs[step]);
    const toMs = Math.min(edgesMs[bucket + 1], stepEdgesMs[step + 1]);
    if (fromMs < toMs && values[bucket] > 0) visit(bucket, step, fromMs, toMs);
    if (edgesMs[bucket + 1] <= stepEdgesMs[step + 1]) bucket++;
    else step++;
  }
}

/**
 * Spreads each bucket's weight evenly over its time. Grafana divides by the step that it asked for, so whole 10 s
 * windows in steps of 15 s would make a steady load look like a saw. Whole weights stay whole, and keep their sum.
 */
export function sumsByStep(buckets: Bucketed, stepEdgesMs: number[]): number[] {
  const { edgesMs, values } = buckets;
  const sums = stepEdgesMs.slice(1).fill(0);
  visitOverlaps(buckets, stepEdgesMs, (bucket, step, fromMs, toMs) => {
    const weightUntil = (timeMs: number): number =>
      Math.round(values[bucket] * ((timeMs - edgesMs[bucket]) / (edgesMs[bucket + 1] - edgesMs[bucket])));
    sums[step] += weightUntil(toMs) - weightUntil(fromMs);
  });
  return sums;
}

/** The mean level in each step, over the time for which there is one. */
export function levelsByStep(buckets: Bucketed, stepEdgesMs: number[]): number[] {
  const levels = stepEdgesMs.slice(1).fill(0);
  const knownMs = levels.slice();
  visitOverlaps(buckets, stepEdgesMs, (bucket, step, fromMs, toMs) => {
    knownMs[step] += toMs - fromMs;
    levels[step] += (buckets.values[bucket] - levels[step]) * ((toMs - fromMs) / knownMs[step]);
  });
  return levels;
}
