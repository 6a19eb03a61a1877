import type { Fragment, Queries } from './database.ts';

/** What windows, summaries and instance totals all record, and what adds up across them. */
export interface Counts {
  windows: number;
  samples: number;
  failedSamples: number;
  weight: number;
}

/** A row that a query may average with others. */
export interface Scalable extends Counts {
  /** If set, `weight` is multiplied by it already, and the row's samples must be too. */
  scale?: number;
}

export function sumCounts(...lists: Counts[][]): Counts {
  const total = { windows: 0, samples: 0, failedSamples: 0, weight: 0 };
  for (const counts of lists.flat()) {
    total.windows += counts.windows;
    total.samples += counts.samples;
    total.failedSamples += counts.failedSamples;
    total.weight += counts.weight;
  }
  return total;
}

export function countColumns(sql: Queries): Fragment {
  return sql`samples, failed_samples as "failedSamples", weight`;
}

/** The counts of one group or series in one bucket of time. */
export interface BucketCounts extends Counts {
  ownerId: number;
  startMs: number;
}

/** Adds up `rows`, which must yield `owner_id`, `start_ms` and the counts. Returns at most `limit` sums. */
export function sumByBucket(sql: Queries, rows: Fragment, stepMs: number, limit: number): Promise<BucketCounts[]> {
  return sql<BucketCounts[]>`
    select owner_id as "ownerId", start_ms / ${stepMs}::bigint * ${stepMs}::bigint as "startMs", sum(windows) as windows,
      sum(samples) as samples, sum(failed_samples) as "failedSamples", sum(weight) as weight
    from (${rows}) counted group by 1, 2 limit ${limit}`;
}
