import { MINUTE_MS, type TimeRange } from '../profile/time.ts';
import { type BucketCounts, type Counts, countColumns, type Scalable, sumByBucket } from './counts.ts';
import type { Fragment, Queries } from './database.ts';

export interface SummaryKey {
  spanMs: number;
  startMs: number;
  groupId: number;
}

/** A stored summary, without its blobs. */
export interface SummaryRow extends SummaryKey, Scalable {
  /** Changes whenever the summary does. */
  revision: number;
  treeBytes: number;
  functionsBytes: number;
}

export interface Summary extends SummaryKey, Counts {
  tree: Uint8Array;
  functions: Uint8Array;
}

/** The summaries of one length that start in a range. */
export interface Stretch extends TimeRange {
  spanMs: number;
}

function fromSummaries(sql: Queries, serviceId: number, stretches: Stretch[], groupIds: number[]): Fragment {
  const conditions = stretches.map(
    ({ spanMs, fromMs, toMs }) => sql`or (span_ms = ${spanMs} and start_ms >= ${fromMs} and start_ms < ${toMs})`,
  );
  return sql`from summaries where service_id = ${serviceId} and group_id = any(${groupIds}::int[]) and (false ${conditions})`;
}

export async function listSummaries(
  sql: Queries,
  serviceId: number,
  stretches: Stretch[],
  groupIds: number[],
): Promise<SummaryRow[]> {
  if (stretches.length === 0) return [];
  return sql<SummaryRow[]>`
    select span_ms as "spanMs", start_ms as "startMs", group_id as "groupId", revision, windows, ${countColumns(sql)},
      length(tree) as "treeBytes", length(functions) as "functionsBytes"
    ${fromSummaries(sql, serviceId, stretches, groupIds)} order by start_ms, group_id`;
}

export async function sumSummaries(
  sql: Queries,
  { serviceId, stretches, groupIds }: { serviceId: number; stretches: Stretch[]; groupIds: number[] },
  stepMs: number,
  limit: number,
): Promise<BucketCounts[]> {
  if (stretches.length === 0) return [];
  const rows = sql`select group_id as owner_id, * ${fromSummaries(sql, serviceId, stretches, groupIds)}`;
  return sumByBucket(sql, rows, stepMs, limit);
}

/** The first `bytes` of a blob of each summary. */
export async function readBlobs(
  sql: Queries,
  serviceId: number,
  column: 'tree' | 'functions',
  wanted: (SummaryKey & { bytes: number })[],
): Promise<Uint8Array[]> {
  const rows = await sql<{ blob: Uint8Array }[]>`
    select (
      select substring(${sql(column)} from 1 for bytes) from summaries s
      where service_id = ${serviceId} and s.span_ms = w.span_ms and s.start_ms = w.start_ms and s.group_id = w.group_id
    ) as blob
    from unnest(${wanted.map((w) => w.spanMs)}::int[], ${wanted.map((w) => w.startMs)}::bigint[],
      ${wanted.map((w) => w.groupId)}::int[], ${wanted.map((w) => w.bytes)}::int[]) w(span_ms, start_ms, group_id, bytes)`;
  return rows.map(({ blob }) => blob);
}

/** The whole summaries of one group in a stretch. */
export function readSummaries(sql: Queries, serviceId: number, stretch: Stretch, groupId: number): Promise<Summary[]> {
  return sql<Summary[]>`
    select span_ms as "spanMs", start_ms as "startMs", group_id as "groupId", windows, ${countColumns(sql)}, tree, functions
    ${fromSummaries(sql, serviceId, [stretch], [groupId])}`;
}

/** The start of the first summary in a stretch, and the groups that have one in the `withinMs` that holds it. */
export async function firstSummaries(
  sql: Queries,
  serviceId: number,
  stretch: Stretch,
  withinMs: number,
): Promise<SummaryKey[]> {
  const ofSpan = sql`from summaries where service_id = ${serviceId} and span_ms = ${stretch.spanMs}`;
  return sql<SummaryKey[]>`
    with first as (
      select min(start_ms) / ${withinMs}::bigint * ${withinMs}::bigint as ms
      ${ofSpan} and start_ms >= ${stretch.fromMs} and start_ms < ${stretch.toMs}
    )
    select distinct ${withinMs}::int as "spanMs", (select ms from first) as "startMs", group_id as "groupId"
    ${ofSpan} and start_ms >= (select ms from first) and start_ms < (select ms from first) + ${withinMs}::bigint`;
}

export async function writeSummary(sql: Queries, serviceId: number, revision: number, summary: Summary): Promise<void> {
  const { spanMs, startMs, groupId, windows, samples, failedSamples, droppedSamples, weight, tree, functions } =
    summary;
  await sql`
    insert into summaries (service_id, span_ms, start_ms, group_id, revision, windows, samples, failed_samples,
      dropped_samples, weight, tree, functions)
    values (${serviceId}, ${spanMs}, ${startMs}, ${groupId}, ${revision}, ${windows}, ${samples}, ${failedSamples},
      ${droppedSamples}, ${weight}, ${tree}, ${functions})
    on conflict (service_id, span_ms, start_ms, group_id) do update set revision = excluded.revision,
      windows = excluded.windows, samples = excluded.samples, failed_samples = excluded.failed_samples,
      dropped_samples = excluded.dropped_samples, weight = excluded.weight, tree = excluded.tree,
      functions = excluded.functions`;
}

/** Whether the summaries of these groups hold at most `limit` windows in the range. It reads at most that many rows. */
export async function holdsAtMost(
  sql: Queries,
  groups: { id: number; serviceId: number }[],
  range: TimeRange,
  limit: number,
): Promise<boolean> {
  const [{ windows }] = await sql<{ windows: number }[]>`
    select coalesce(sum(windows), 0) as windows from (
      select windows from minute_summaries
      where service_id = any(${[...new Set(groups.map((group) => group.serviceId))]}::int[]) and span_ms = ${MINUTE_MS}
        and group_id = any(${groups.map((group) => group.id)}::int[])
        and start_ms > ${range.fromMs - MINUTE_MS} and start_ms < ${range.toMs}
      limit ${limit + 1}
    ) minutes`;
  return windows <= limit;
}
