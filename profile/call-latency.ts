import { normaliseFunctionName } from './normalise.ts';

/** Calls that took at least `fromNanos`, and less than `toNanos`. */
export interface DurationBucket {
  fromNanos: number;
  toNanos: number;
  calls: number;
}

const BUCKET_NAME = /^\[(\d{1,15})-(\d{1,15}) ns in (.+)\]$/s;

/** Reads a leaf frame of the type `call_latency`, such as `[1024-1088 ns in com.shop.Cart.add]`. */
export function parseBucketName(name: string): { method: string; fromNanos: number; toNanos: number } | undefined {
  const [, from, to, method] = BUCKET_NAME.exec(name) ?? [];
  if (method === undefined) return undefined;
  // The daemon normalises the names of Java frames, but not those inside markers.
  return { method: normaliseFunctionName(method), fromNanos: Number(from), toNanos: Number(to) };
}

export function callsIn(buckets: DurationBucket[]): number {
  return buckets.reduce((total, { calls }) => total + calls, 0);
}

/** The middle of the bucket that holds the nearest-rank percentile. `buckets` are in order, and not empty. */
export function percentileNanos(buckets: DurationBucket[], percent: number): number {
  let rank = Math.max(1, Math.ceil((callsIn(buckets) * percent) / 100));
  const { fromNanos, toNanos } =
    buckets.find(({ calls }) => {
      rank -= calls;
      return rank <= 0;
    }) ?? buckets[buckets.length - 1];
  return (fromNanos + toNanos - 1) / 2;
}

/**
 * The total over the calls. A window's total and its buckets are stored one after the other, so the newest may be in
 * only one of them: the mean is kept within what the buckets allow.
 */
export function meanNanos(buckets: DurationBucket[], totalNanos: number): number {
  const least = buckets.reduce((total, { fromNanos, calls }) => total + fromNanos * calls, 0);
  const most = buckets.reduce((total, { toNanos, calls }) => total + (toNanos - 1) * calls, 0);
  return Math.min(most, Math.max(least, totalNanos)) / callsIn(buckets);
}
