import { chunksOf } from '../profile/lists.ts';
import { ceilTo, floorTo, HOUR_MS, MINUTE_MS, type TimeRange } from '../profile/time.ts';
import type { SignalsRow, WithSignals } from './codecs/signal-columns.ts';
import { type BucketCounts, type Counts, countColumns, sumByBucket } from './counts.ts';
import type { Fragment, Queries } from './database.ts';
import type { Service } from './services.ts';

/** The span of recent totals. Older ones span an hour. */
export const FINE_TOTALS_SPAN_MS = 10 * MINUTE_MS;

export function totalsSpanAt({ totalsHourlyUntilMs }: Service, timeMs: number): number {
  return timeMs < totalsHourlyUntilMs ? HOUR_MS : FINE_TOTALS_SPAN_MS;
}

/** The part of a range that whole totals cover. It ends before it starts if none fits. */
export function totalledPart(service: Service, { fromMs, toMs }: TimeRange): TimeRange {
  return { fromMs: ceilTo(fromMs, totalsSpanAt(service, fromMs)), toMs: floorTo(toMs, totalsSpanAt(service, toMs)) };
}

/** A function matters to an instance if its total is at least this share of the row's weight. */
export const LEAST_SHARE = 0.0005;

/** Some of the windows of one series in one span. Its function table holds only the functions that matter. */
export interface InstanceTotals extends Counts, WithSignals {
  spanMs: number;
  startMs: number;
  seriesId: number;
  durationMs: number;
  functions: Uint8Array;
}

export interface TotalsFilter {
  serviceId: number;
  range: TimeRange;
  seriesIds: number[];
}

export function fromTotals(sql: Queries, { serviceId, range, seriesIds }: TotalsFilter): Fragment {
  return sql`
    from instance_totals where service_id = ${serviceId} and start_ms >= ${range.fromMs} and start_ms < ${range.toMs}
      and series_id = any(${seriesIds}::bigint[])`;
}

/** The filters must share their range. */
export function sumInstanceTotals(
  sql: Queries,
  filters: TotalsFilter[],
  stepMs: number,
  limit: number,
): Promise<BucketCounts[]> {
  const [{ range }] = filters;
  const rows = sql`
    select series_id as owner_id, * from instance_totals
    where service_id = any(${filters.map(({ serviceId }) => serviceId)}::int[])
      and start_ms >= ${range.fromMs} and start_ms < ${range.toMs}
      and series_id = any(${filters.flatMap(({ seriesIds }) => seriesIds)}::bigint[])`;
  return sumByBucket(sql, rows, stepMs, limit);
}

export function readInstanceTotals(sql: Queries, filter: TotalsFilter): Promise<InstanceTotals[]> {
  return sql<InstanceTotals[]>`
    select span_ms as "spanMs", start_ms as "startMs", series_id as "seriesId", duration_ms as "durationMs", windows,
      ${countColumns(sql)}, functions, signals
    ${fromTotals(sql, filter)}`;
}

export function readTotalsSignals(sql: Queries, filter: TotalsFilter, limit: number): Promise<SignalsRow[]> {
  return sql<SignalsRow[]>`
    select series_id as "ownerId", start_ms as "startMs", windows, signals ${fromTotals(sql, filter)} limit ${limit}`;
}

/**
 * At most `perSeries` rows of each series, evenly spread, of those that lie wholly in the range and start at or after
 * that series' entry in `notBeforeMs`.
 */
export function sampleInstanceTotals(
  sql: Queries,
  { serviceId, range, seriesIds }: TotalsFilter,
  perSeries: number,
  notBeforeMs: number[] = seriesIds.map(() => 0),
): Promise<InstanceTotals[]> {
  return sql<InstanceTotals[]>`
    select span_ms as "spanMs", start_ms as "startMs", series_id as "seriesId", duration_ms as "durationMs", windows,
      ${countColumns(sql)}, functions
    from (
      select t.*, row_number() over (partition by series_id order by hashint8(start_ms + series_id), windows desc) as place
      from (select * ${fromTotals(sql, { serviceId, range, seriesIds })}) t
      join unnest(${seriesIds}::bigint[], ${notBeforeMs}::bigint[]) wanted(id, from_ms) on series_id = wanted.id
      where start_ms >= wanted.from_ms and start_ms + span_ms <= ${range.toMs}
    ) placed where place <= ${perSeries}`;
}

/** The start of the first row in a range, if there is one. */
export async function firstTotalsMs(sql: Queries, serviceId: number, range: TimeRange): Promise<number | undefined> {
  const [{ min }] = await sql<{ min: number | null }[]>`
    select min(start_ms) from instance_totals
    where service_id = ${serviceId} and start_ms >= ${range.fromMs} and start_ms < ${range.toMs}`;
  return min ?? undefined;
}

export async function seriesWithTotals(sql: Queries, serviceId: number, range: TimeRange): Promise<number[]> {
  const rows = await sql<{ series_id: number }[]>`
    select distinct series_id from instance_totals
    where service_id = ${serviceId} and start_ms >= ${range.fromMs} and start_ms < ${range.toMs}`;
  return rows.map((row) => row.series_id);
}

export async function deleteInstanceTotals(sql: Queries, serviceId: number, range: TimeRange): Promise<void> {
  await sql`delete from instance_totals where service_id = ${serviceId} and start_ms >= ${range.fromMs} and start_ms < ${range.toMs}`;
}

export async function insertInstanceTotals(sql: Queries, serviceId: number, rows: InstanceTotals[]): Promise<void> {
  for (const chunk of chunksOf(rows, 200)) {
    const column = (field: Exclude<keyof InstanceTotals, 'functions' | 'signals'>): number[] =>
      chunk.map((row) => row[field]);
    await sql`
      insert into instance_totals (service_id, span_ms, start_ms, series_id, windows, samples, failed_samples,
        duration_ms, weight, functions, signals)
      select ${serviceId}, * from unnest(${column('spanMs')}::int[], ${column('startMs')}::bigint[],
        ${column('seriesId')}::bigint[], ${column('windows')}::bigint[], ${column('samples')}::bigint[],
        ${column('failedSamples')}::bigint[], ${column('durationMs')}::bigint[],
        ${column('weight')}::numeric[], ${chunk.map((row) => row.functions)}::bytea[],
        array_replace(${chunk.map((row) => row.signals ?? new Uint8Array())}::bytea[], '', null))`;
  }
}
