import { MINUTE_MS, type TimeRange } from '../profile/time.ts';
import type { SignalsRow } from './codecs/signal-columns.ts';
import { type BucketCounts, countColumns, type Scalable, sumByBucket } from './counts.ts';
import { type Fragment, ofServices, type Queries, routedTo, StaleError } from './database.ts';

export interface SummaryKey {
  spanMs: number;
  startMs: number;
  groupId: number;
}

/** A stored summary, without its blobs. */
export interface SummaryRow extends SummaryKey, Scalable {
  serviceId: number;
  /** Changes whenever the summary does. */
  revision: number;
  treeBytes: number;
  functionsBytes: number;
  tagTotalsBytes: number;
}

/** The summaries of one length that start in a range. */
export interface Stretch extends TimeRange {
  spanMs: number;
}

/** Groups of any services, and the stretches to read of each. */
export interface SummaryFilter {
  serviceIds: number[];
  groupIds: number[];
  stretches: Stretch[];
}

function fromSummaries(sql: Queries, { serviceIds, groupIds, stretches }: SummaryFilter): Fragment {
  const conditions = stretches.map(
    ({ spanMs, fromMs, toMs }) => sql`or (span_ms = ${spanMs} and start_ms >= ${fromMs} and start_ms < ${toMs})`,
  );
  return sql`
    from summaries
    where ${ofServices(sql, serviceIds)} and group_id = any(${groupIds}::int[]) and (false ${conditions})`;
}

/** In order of time. */
export function listSummaries(sql: Queries, filter: SummaryFilter): Promise<SummaryRow[]> {
  return sql<SummaryRow[]>`
    select service_id as "serviceId", span_ms as "spanMs", start_ms as "startMs", group_id as "groupId", revision, windows,
      ${countColumns(sql)}, length(tree) as "treeBytes", length(functions) as "functionsBytes",
      length(tag_totals) as "tagTotalsBytes"
    ${fromSummaries(sql, filter)} order by start_ms, group_id`;
}

export function sumSummaries(
  sql: Queries,
  filter: SummaryFilter,
  stepMs: number,
  limit: number,
): Promise<BucketCounts[]> {
  return sumByBucket(sql, sql`select group_id as owner_id, * ${fromSummaries(sql, filter)}`, stepMs, limit);
}

export function readSummarySignals(sql: Queries, filter: SummaryFilter, limit: number): Promise<SignalsRow[]> {
  return sql<SignalsRow[]>`
    select group_id as "ownerId", start_ms as "startMs", windows, signals ${fromSummaries(sql, filter)} limit ${limit}`;
}

export type BlobColumn = 'tree' | 'functions' | 'tag_totals' | 'tag_details';

/** A part of one of a summary's blobs. */
export type BlobSlice = SummaryKey & Pick<SummaryRow, 'serviceId' | 'revision'> & { bytes: number; offset?: number };

export async function readBlobs(sql: Queries, column: BlobColumn, wanted: BlobSlice[]): Promise<Uint8Array[]> {
  const valuesOf = (field: keyof (typeof wanted)[number]): number[] => wanted.map((row) => row[field] ?? 0);
  const serviceIds = [...new Set(valuesOf('serviceId'))];
  const rows = await sql<{ place: number; blob: Uint8Array }[]>`
    select place, (
      select substring(${sql(column)} from skipped + 1 for bytes) from summaries s
      where service_id = services.id and ${routedTo(sql, serviceIds)}
        and s.span_ms = w.span_ms and s.start_ms = w.start_ms and s.group_id = w.group_id
    ) as blob
    from unnest(${valuesOf('serviceId')}::int[], ${valuesOf('spanMs')}::int[], ${valuesOf('startMs')}::bigint[],
      ${valuesOf('groupId')}::int[], ${valuesOf('offset')}::int[], ${valuesOf('bytes')}::int[]
    ) with ordinality w(id, span_ms, start_ms, group_id, skipped, bytes, place)
    join services on services.id = w.id where services.id = any(${serviceIds}::int[])`;
  if (rows.length < wanted.length) throw new StaleError('A service was deleted while it was read.');
  return rows.sort((a, b) => a.place - b.place).map(({ blob }) => blob);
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
      select windows from summaries
      where ${ofServices(sql, [...new Set(groups.map((group) => group.serviceId))])} and span_ms = ${MINUTE_MS}
        and group_id = any(${groups.map((group) => group.id)}::int[])
        and start_ms > ${range.fromMs - MINUTE_MS} and start_ms < ${range.toMs}
      limit ${limit + 1}
    ) minutes`;
  return windows <= limit;
}
