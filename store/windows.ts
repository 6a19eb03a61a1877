import type { TimeRange } from '../profile/time.ts';
import { type BucketCounts, countColumns, type Scalable, sumByBucket } from './counts.ts';
import { type Fragment, opaqueId, type Queries, StaleError } from './database.ts';
import { serviceDay } from './days.ts';

/** A stored window, without its samples. */
export interface WindowRow extends Scalable {
  serial: number;
  day: number;
  seriesId: number;
  groupId: number;
  startMs: number;
  durationMs: number;
}

export type Owners = { groupIds: number[] } | { seriesIds: number[] };

/** Windows never change, so a filter with a `throughSerial` picks the same ones whenever it is used. */
export interface WindowFilter {
  serviceId: number;
  afterSerial?: number;
  throughSerial: number;
  range?: TimeRange;
  owners?: Owners;
  /** Keep about this share of the windows, evenly spread. */
  share?: number;
}

/** 2^32 over the golden ratio. Every nth serial would keep picking the same JVMs, which report in a fixed order. */
const GOLDEN_STRIDE = 2_654_435_769;

export function fromWindows(
  sql: Queries,
  { serviceId, afterSerial, throughSerial, range, owners, share }: WindowFilter,
): Fragment {
  const nothing = sql``;
  // "+ 0" keeps the planner off an index that would narrow nothing: the serials do it if they have a start, else time.
  const [serial, start] =
    afterSerial === undefined ? [sql`serial + 0`, sql`start_ms`] : [sql`serial`, sql`start_ms + 0`];
  const inRange = (within: TimeRange): Fragment => sql`
    and ${start} >= ${within.fromMs} and ${start} < ${within.toMs}
    and day between ${serviceDay(serviceId, within.fromMs)} and ${serviceDay(serviceId, within.toMs)}`;
  return sql`
    from windows where service_id = ${serviceId} and ${serial} > ${afterSerial ?? 0} and ${serial} <= ${throughSerial}
    ${range ? inRange(range) : nothing}
    ${owners && 'groupIds' in owners ? sql`and group_id = any(${owners.groupIds}::int[])` : nothing}
    ${owners && 'seriesIds' in owners ? sql`and series_id = any(${owners.seriesIds}::bigint[])` : nothing}
    ${share ? sql`and serial % 2147483648 * ${GOLDEN_STRIDE}::bigint % 4294967296 < ${Math.ceil(share * 2 ** 32)}` : nothing}`;
}

/** At most `limit` windows, in no order. */
export function listWindows(sql: Queries, filter: WindowFilter, limit: number): Promise<WindowRow[]> {
  return sql<WindowRow[]>`
    select serial, day, series_id as "seriesId", group_id as "groupId", start_ms as "startMs", duration_ms as "durationMs",
      1 as windows, ${countColumns(sql)}
    ${fromWindows(sql, filter)} limit ${limit}`;
}

/** The times of the newest `limit` windows. */
export function listNewestSpans(
  sql: Queries,
  filter: WindowFilter,
  limit: number,
): Promise<Pick<WindowRow, 'seriesId' | 'startMs' | 'durationMs'>[]> {
  return sql`
    select series_id as "seriesId", start_ms as "startMs", duration_ms as "durationMs"
    ${fromWindows(sql, filter)} order by start_ms desc limit ${limit}`;
}

/** Sums by series if the filter names series, else by group. */
export function sumWindows(sql: Queries, filter: WindowFilter, stepMs: number, limit: number): Promise<BucketCounts[]> {
  const owner = filter.owners && 'seriesIds' in filter.owners ? sql`series_id` : sql`group_id`;
  const rows = sql`
    select ${owner} as owner_id, start_ms, 1 as windows, samples, failed_samples, dropped_samples, weight
    ${fromWindows(sql, filter)}`;
  return sumByBucket(sql, rows, stepMs, limit);
}

export interface PackedWindow {
  serial: number;
  period: number;
  entries: Uint8Array;
}

/** The samples of windows of one day, in order of serial. */
export async function readEntries(
  sql: Queries,
  serviceId: number,
  day: number,
  serials: number[],
): Promise<PackedWindow[]> {
  const rows = await sql<PackedWindow[]>`
    select serial, period, entries from windows
    where service_id = ${opaqueId(sql, serviceId)} and day = ${day} and serial = any(${serials}::bigint[])`;
  if (rows.length < serials.length) throw new StaleError('Windows expired while they were read.');
  return rows.sort((a, b) => a.serial - b.serial);
}

/** When the window with this serial was stored, if there is one. */
export async function storedAtMs(sql: Queries, serviceId: number, serial: number): Promise<number | undefined> {
  const [row] = await sql<{ stored_ms: number }[]>`
    select stored_ms from windows where service_id = ${opaqueId(sql, serviceId)} and serial = ${serial}`;
  return row?.stored_ms;
}
