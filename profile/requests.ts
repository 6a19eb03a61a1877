// What a window of the type `requests` says. docs/spool.md has its layout.
import { withRoom } from './pair-table.ts';

export const REQUESTS_TYPE = 'requests';
const BUCKETS_A_DOUBLING = 16;

export function bucketStartNanos(bucket: number): number {
  const shift = Math.max(0, Math.floor(bucket / BUCKETS_A_DOUBLING) - 1);
  return (bucket - BUCKETS_A_DOUBLING * shift) * 2 ** shift;
}

export function bucketOf(nanos: number): number {
  let shift = 0;
  while (nanos >= 2 * BUCKETS_A_DOUBLING * 2 ** shift) shift++;
  return BUCKETS_A_DOUBLING * shift + Math.floor(nanos / 2 ** shift);
}

/** What an entry's weight stands for. */
export type RequestMarker =
  | { meaning: 'bucket'; bucket: number }
  | { meaning: 'kept'; isSlow: boolean; isFailed: boolean }
  | { meaning: 'failed' | 'duration' | 'kept end' | 'unknown' };

export function parseRequestMarker(name: string): RequestMarker {
  const [, fromNanos] = /^\[(\d{1,19})-\d{1,20} ns\]$/.exec(name) ?? [];
  if (fromNanos) return { meaning: 'bucket', bucket: bucketOf(Number(fromNanos)) };
  const kept = /^\[kept( slow)?( failed)?\]$/.exec(name);
  if (kept) return { meaning: 'kept', isSlow: !!kept[1], isFailed: !!kept[2] };
  return { meaning: (['failed', 'duration', 'kept end'] as const).find((word) => name === `[${word}]`) ?? 'unknown' };
}

const NO_BUCKETS = new Float64Array(0);

/** The requests of one endpoint. */
export class RequestCounts {
  requests = 0;
  errors = 0;
  /** Their summed duration. */
  nanos = 0;
  /** Requests by bucket of duration. Empty where only the counts were kept or asked for. */
  buckets = NO_BUCKETS;

  addToBucket(bucket: number, requests: number): void {
    this.buckets = withRoom(this.buckets, bucket + 1);
    this.buckets[bucket] += requests;
  }

  dropBuckets(): void {
    this.buckets = NO_BUCKETS;
  }

  add({ requests, errors, nanos, buckets }: RequestCounts, scale = 1): this {
    this.requests += requests * scale;
    this.errors += errors * scale;
    this.nanos += nanos * scale;
    for (let bucket = buckets.length - 1; bucket >= 0; bucket--) {
      if (buckets[bucket] > 0) this.addToBucket(bucket, buckets[bucket] * scale);
    }
    return this;
  }

  /** The bucket that holds the nearest-rank percentile. There must be a request. */
  bucketAt(percent: number): number {
    let rank = Math.max(1, Math.ceil((this.requests * percent) / 100));
    return this.buckets.findIndex((requests) => {
      rank -= requests;
      return rank <= 0;
    });
  }

  /** The middle of that bucket, which is within 3.2% of the truth. */
  percentileNanos(percent: number): number {
    const bucket = this.bucketAt(percent);
    return Math.floor((bucketStartNanos(bucket) + bucketStartNanos(bucket + 1)) / 2);
  }
}

/** By endpoint: its name or, within one service, its number. */
export class RequestTable<Endpoint = string> extends Map<Endpoint, RequestCounts> {
  of(endpoint: Endpoint): RequestCounts {
    let counts = this.get(endpoint);
    if (!counts) {
      counts = new RequestCounts();
      this.set(endpoint, counts);
    }
    return counts;
  }

  sum(): RequestCounts {
    return [...this.values()].reduce((all, counts) => all.add(counts), new RequestCounts());
  }
}

/** A request whose ids were kept. */
export interface KeptRequest {
  endpoint: string;
  traceId: string;
  spanId: string;
  startMs: number;
  durationNanos: number;
  isFailed: boolean;
  /** It was among its endpoint's slowest in its window, which are kept whether they have samples or not. */
  isSlow: boolean;
}
