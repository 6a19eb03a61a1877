import { chunksOf, groupBy } from '../profile/lists.ts';
import { type Tag, TRACE_TAG, tagsMeantBy } from '../profile/tags.ts';
import { DAY_MS, type TimeRange } from '../profile/time.ts';
import { decodeDirectories } from './codecs/directory.ts';
import { decodeSegmentIds, ID_TAGS, KEY_BYTES, type WindowIds } from './codecs/id-index.ts';
import { type Fragment, ofService, type Queries, type Sql, waitBrieflyForLocks } from './database.ts';
import { serviceDay, wholeFromMs } from './days.ts';
import { partitionDays } from './partitions.ts';
import { partitionBytes } from './sizes.ts';
import { SEGMENT_SPAN_MS, type WindowRow } from './windows.ts';

export const ID_DAYS = 2;
/** Postgres passes over the keys once for each id. For more, it is quicker to fetch them. */
const MAX_SEARCHED_IDS = 8;
const KEY_ROWS_A_READ = 2000;
const SEGMENTS_A_READ = 100;

type SegmentKey = Pick<WindowRow['segment'], 'day' | 'serial' | 'firstMs'>;

/** By the serial of each window of these segments that has any, a function that decodes its ids. */
export async function readIds(
  sql: Queries,
  serviceId: number,
  segments: SegmentKey[],
): Promise<Map<number, () => WindowIds>> {
  const byWindow = new Map<number, () => WindowIds>();
  for (const [day, ofDay] of groupBy(new Set(segments), (segment) => segment.day)) {
    const rows = await sql<{ serial: number; traceKeys: Buffer; spanKeys: Buffer; rest: Buffer }[]>`
      select found.* from unnest(${ofDay.map(({ firstMs }) => firstMs)}::bigint[],
        ${ofDay.map(({ serial }) => serial)}::bigint[]) wanted(first_ms, serial),
      lateral (
        select serial, trace_keys as "traceKeys", span_keys as "spanKeys", rest from segment_ids i
        where ${ofService(sql, serviceId)} and i.first_ms = wanted.first_ms and i.serial = wanted.serial
          and day = ${day} limit 1
      ) found`;
    for (const { serial, traceKeys, spanKeys, rest } of rows) {
      const windows = decodeSegmentIds({ keys: [traceKeys, spanKeys], rest });
      for (const [index, decode] of windows.entries()) byWindow.set(serial - windows.length + 1 + index, decode);
    }
  }
  return byWindow;
}

/** The segments near the range whose keys hold that of one of the ids. A few only seem to. */
async function likelySegments(
  sql: Queries,
  serviceId: number,
  { fromMs, toMs }: TimeRange,
  tag: Tag,
  ids: string[],
): Promise<SegmentKey[]> {
  const keys = ids.map((id) => Buffer.from(id, 'hex').subarray(-KEY_BYTES));
  const column = sql(tag === TRACE_TAG ? 'trace_keys' : 'span_keys');
  const inRange = sql`
    from segment_ids where ${ofService(sql, serviceId)}
      and first_ms > ${fromMs - SEGMENT_SPAN_MS} and first_ms < ${toMs}
      and day between ${serviceDay(serviceId, fromMs)} and ${serviceDay(serviceId, toMs)}`;
  if (ids.length <= MAX_SEARCHED_IDS) {
    const holdsKey = keys.map((key) => sql`or position(${key}::bytea in ${column}) > 0`);
    return sql<SegmentKey[]>`select day, serial, first_ms as "firstMs" ${inRange} and (false ${holdsKey})`;
  }
  const wanted = new Set(keys.map((key) => key.readInt32LE()));
  // Nearly every key fails this test, which is many times quicker than the set's.
  const isLikely = new Uint8Array(1 << 16);
  for (const key of wanted) isLikely[key & 0xffff] = 1;
  const found: SegmentKey[] = [];
  for (let rest: Fragment | undefined = sql``; rest; ) {
    const page: (SegmentKey & { keys: Buffer })[] = await sql`
      select day, serial, first_ms as "firstMs", ${column} as keys ${inRange} ${rest}
      order by first_ms, serial limit ${KEY_ROWS_A_READ}`;
    for (const { keys: stored, ...segment } of page) {
      let at = 0;
      while (at < stored.length && !(isLikely[stored.readUInt16LE(at)] && wanted.has(stored.readInt32LE(at))))
        at += KEY_BYTES;
      if (at < stored.length) found.push(segment);
    }
    const last = page[KEY_ROWS_A_READ - 1];
    rest = last && sql`and (first_ms, serial) > (${last.firstMs}::bigint, ${last.serial}::bigint)`;
  }
  return found;
}

/** The windows of any type that start in the range and hold one of the ids, and which of the ids each holds. */
export async function* windowsWithIds(
  sql: Queries,
  serviceId: number,
  range: TimeRange,
  tag: Tag,
  ids: string[],
): AsyncGenerator<{ window: WindowRow; ids: string[] }[]> {
  const wanted = new Set(ids);
  const meant = tagsMeantBy(tag);
  for (const segments of chunksOf(await likelySegments(sql, serviceId, range, tag, ids), SEGMENTS_A_READ)) {
    const byWindow = await readIds(sql, serviceId, segments);
    const [{ directories }] = await sql<{ directories: Buffer | null }[]>`
      select string_agg(directory, '') as directories from segments
      where ${ofService(sql, serviceId)} and serial = any(${segments.map(({ serial }) => serial)}::bigint[])
        and day = any(${[...new Set(segments.map(({ day }) => day))]}::int[])`;
    const found: { window: WindowRow; ids: string[] }[] = [];
    decodeDirectories(directories ?? new Uint8Array(), (window) => {
      if (window.startMs < range.fromMs || window.startMs >= range.toMs) return;
      const columns =
        byWindow
          .get(window.serial)?.()
          .filter((_, index) => meant.includes(ID_TAGS[index])) ?? [];
      const held = columns.flatMap(({ values }) => values.filter((id) => wanted.has(id)));
      if (held.length > 0) found.push({ window, ids: held });
    });
    yield found;
  }
}

/** Empties the days whose ids no query reads any more. */
export async function expireIds(pool: Sql, nowMs: number): Promise<void> {
  for (const day of await partitionDays(pool)) {
    if (wholeFromMs(day + 1) > nowMs - ID_DAYS * DAY_MS) continue;
    const partition = `segment_ids_${day}`;
    await pool.begin(async (sql) => {
      await waitBrieflyForLocks(sql);
      if ((await partitionBytes(sql, partition)) > 0) await sql`truncate ${sql(partition)}`;
    });
  }
}
