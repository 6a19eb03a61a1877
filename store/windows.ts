import { chunksOf, groupBy } from '../profile/lists.ts';
import { MINUTE_MS, type TimeRange } from '../profile/time.ts';
import { type DirectoryEntry, decodeDirectories } from './codecs/directory.ts';
import { decodeEntries, type Entries } from './codecs/entries.ts';
import { decodeNewStacks, type NewStacks } from './codecs/stack-blob.ts';
import type { Scalable } from './counts.ts';
import { type Fragment, ofService, type Queries, routedTo, StaleError } from './database.ts';
import { oldestDayFor, serviceDay, utcDay } from './days.ts';
import type { TagQuery } from './read/entry-tags.ts';

/** A segment's windows start within this of its first. */
export const SEGMENT_SPAN_MS = MINUTE_MS;
/** Whoever wants one of a segment's windows reads the directory of all. */
export const MAX_SEGMENT_WINDOWS = 32;
const SEGMENTS_A_READ = 5000;
/** Of each filter, where many are read together. */
const SEGMENTS_OF_ONE = 1000;
const ENTRY_BYTES_A_READ = 2 << 20;

/** A stored window, without its samples. */
export type WindowRow = DirectoryEntry &
  Scalable & {
    /** What the selection that it is in asks of its entries' tags. */
    tagQuery?: TagQuery;
    /** Those that the selection keeps, if they have been read. Null if there are none. */
    entries?: Entries | null;
  };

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
  /** For `visitWindows`: the only windows that need be looked at, which then takes no statement. */
  among?: WindowRow[];
}

/** 2^32 over the golden ratio. Every nth serial would keep picking the same JVMs, which report in a fixed order. */
const GOLDEN_STRIDE = 2_654_435_769;

function segmentsFor(sql: Queries, { serviceId, afterSerial, throughSerial, range, owners }: WindowFilter): Fragment {
  const nothing = sql``;
  // "+ 0" keeps the planner off an index that would narrow nothing: the serials do it if they have a start, else time.
  const serial = afterSerial === undefined ? sql`serial + 0` : sql`serial`;
  const first = afterSerial === undefined ? sql`first_ms` : sql`first_ms + 0`;
  const inRange = ({ fromMs, toMs }: TimeRange): Fragment => sql`
    and ${first} > ${fromMs - SEGMENT_SPAN_MS} and ${first} < ${toMs}
    and day between ${serviceDay(serviceId, fromMs)} and ${serviceDay(serviceId, toMs)}`;
  return sql`
    from segments where ${ofService(sql, serviceId)}
      and ${serial} > ${afterSerial ?? 0} and ${serial} < ${throughSerial + MAX_SEGMENT_WINDOWS}
    ${range ? inRange(range) : nothing}
    ${owners && 'groupIds' in owners ? sql`and group_ids && ${owners.groupIds}::int[]` : nothing}
    ${owners && 'seriesIds' in owners ? hasSeries(sql, owners.seriesIds) : nothing}`;
}

/** Postgres compares arrays item by item, which for many series costs more than reading their directories. */
function hasSeries(sql: Queries, seriesIds: number[]): Fragment {
  return seriesIds.length > MAX_SEGMENT_WINDOWS
    ? sql`and exists (select from unnest(series_ids) id where id = any(${seriesIds}::bigint[]))`
    : sql`and series_ids && ${seriesIds}::bigint[]`;
}

function matcherOf({ afterSerial = 0, throughSerial, range, owners, share }: WindowFilter): (w: WindowRow) => boolean {
  const ownerField = owners && 'seriesIds' in owners ? 'seriesId' : 'groupId';
  const ownerIds = owners && new Set('seriesIds' in owners ? owners.seriesIds : owners.groupIds);
  return (window) =>
    window.serial > afterSerial &&
    window.serial <= throughSerial &&
    (!range || (window.startMs >= range.fromMs && window.startMs < range.toMs)) &&
    (!ownerIds || ownerIds.has(window[ownerField])) &&
    (!share || Math.imul(window.serial, GOLDEN_STRIDE) >>> 0 < share * 2 ** 32);
}

/** Visits the windows a page of segments at a time, until `isDone`: by serial if that has a start, else newest first. */
async function scanWindows(
  sql: Queries,
  filter: WindowFilter,
  visit: (window: WindowRow) => void,
  isDone: () => boolean,
): Promise<void> {
  const matches = matcherOf(filter);
  const isBySerial = filter.afterSerial !== undefined;
  const order = isBySerial ? sql`serial` : sql`first_ms desc, serial desc`;
  for (let rest: Fragment | undefined = sql``; rest && !isDone(); ) {
    const [page]: { count: number; directories: Buffer | null }[] = await sql`
      select count(*), string_agg(directory, '' order by ${order}) as directories
      from (select serial, first_ms, directory ${segmentsFor(sql, filter)} ${rest} order by ${order} limit ${SEGMENTS_A_READ}) page`;
    let last = { serial: 0, firstMs: 0 };
    decodeDirectories(page.directories ?? new Uint8Array(), (window) => {
      last = window.segment;
      if (matches(window)) visit(window);
    });
    if (page.count < SEGMENTS_A_READ) rest = undefined;
    else if (isBySerial) rest = sql`and serial > ${last.serial}`;
    else rest = sql`and first_ms <= ${last.firstMs} and (first_ms < ${last.firstMs} or serial < ${last.serial})`;
  }
}

/** At most `limit` windows: the first by serial if the filter has a start for that, else about the newest. */
export async function listWindows(sql: Queries, filter: WindowFilter, limit: number): Promise<WindowRow[]> {
  const windows: WindowRow[] = [];
  const isFull = (): boolean => windows.length >= limit;
  await scanWindows(sql, filter, (window) => isFull() || windows.push(window), isFull);
  return windows;
}

/**
 * Visits the windows of many services in two statements, where each filter has few. One that has more is read by
 * itself. `visit` may throw to stop.
 */
export async function visitWindows(
  sql: Queries,
  all: (WindowFilter & { range: TimeRange; owners: Owners })[],
  visit: (window: WindowRow, filter: WindowFilter) => void,
): Promise<void> {
  for (const filter of all)
    for (const window of filter.among?.filter(matcherOf(filter)) ?? []) visit({ ...window }, filter);
  const filters = all.filter(({ among }) => !among);
  const isFleet = filters.some(({ serviceId }) => serviceId !== filters[0].serviceId);
  const large = isFleet ? [] : [...filters];
  for (const [isBySerial, alike] of isFleet ? groupBy(filters, ({ afterSerial }) => afterSerial !== undefined) : []) {
    const column = (pick: (filter: (typeof alike)[number]) => number): number[] => alike.map(pick);
    const [starts, ends] = [column(({ range }) => range.fromMs), column(({ range }) => range.toMs)];
    const groupIds = alike.flatMap(({ owners }) => ('groupIds' in owners ? owners.groupIds : []));
    const seriesIds = alike.flatMap(({ owners }) => ('seriesIds' in owners ? owners.seriesIds : []));
    const [serial, first] = isBySerial ? [sql`serial`, sql`first_ms + 0`] : [sql`serial + 0`, sql`first_ms`];
    const serviceIds = column(({ serviceId }) => serviceId);
    // Null stands for too many.
    const pages = await sql<{ directories: Buffer | null }[]>`
      select (
        select case when count(*) < ${SEGMENTS_OF_ONE} then coalesce(string_agg(directory, ''), '') end from (
          select directory from segments
          where service_id = services.id and ${routedTo(sql, serviceIds)} and ${serial} > after_serial
            and ${first} > from_ms - ${SEGMENT_SPAN_MS} and ${first} < to_ms
            and day between ${oldestDayFor(starts.reduce((a, b) => Math.min(a, b)))} and ${utcDay(ends.reduce((a, b) => Math.max(a, b)))}
            and ${holdsAny(sql, groupIds, seriesIds)}
          limit ${SEGMENTS_OF_ONE}
        ) page
      ) as directories
      from unnest(${serviceIds}::int[], ${column(({ afterSerial }) => afterSerial ?? 0)}::bigint[],
        ${starts}::bigint[], ${ends}::bigint[]) with ordinality wanted(id, after_serial, from_ms, to_ms, place)
      join services on services.id = wanted.id where services.id = any(${serviceIds}::int[]) order by place`;
    if (pages.length < alike.length) throw new StaleError('A service was deleted while it was read.');
    for (const [index, filter] of alike.entries()) {
      const matches = matcherOf(filter);
      if (pages[index].directories === null) large.push(filter);
      decodeDirectories(
        pages[index].directories ?? new Uint8Array(),
        (window) => matches(window) && visit(window, filter),
      );
    }
  }
  for (const filter of large)
    await scanWindows(
      sql,
      filter,
      (window) => visit(window, filter),
      () => false,
    );
}

/** A condition on segments. */
export function holdsAny(sql: Queries, groupIds: number[], seriesIds: number[]): Fragment {
  return sql`(exists (select from unnest(group_ids) id where id = any(${groupIds}::int[]))
    or exists (select from unnest(series_ids) id where id = any(${seriesIds}::bigint[])))`;
}

/** The stretch of one segment's entries that holds some windows. */
interface Slice {
  windows: WindowRow[];
  from: number;
  to: number;
}

async function readSlices(sql: Queries, serviceId: number, slices: Slice[]): Promise<Buffer> {
  const segments = slices.map(({ windows }) => windows[0].segment);
  const [{ count, bytes }] = await sql<{ count: number; bytes: Buffer }[]>`
    select count(*), string_agg(slice, '' order by place) as bytes
    from unnest(${segments.map(({ serial }) => serial)}::bigint[], ${slices.map(({ from }) => from + 1)}::int[],
      ${slices.map(({ from, to }) => to - from)}::int[]) with ordinality wanted(serial, start, length, place),
    lateral (
      select substr(entries, start, length) as slice from segments s
      where ${ofService(sql, serviceId)} and s.serial = wanted.serial and day = ${segments[0].day} limit 1
    ) found`;
  if (count < slices.length) throw new StaleError('Windows expired while they were read.');
  return bytes;
}

/** The samples of windows of one day, a few megabytes at a time. Postgres reads the next while these are used. */
export async function* readEntries(
  sql: Queries,
  serviceId: number,
  windows: WindowRow[],
): AsyncGenerator<[WindowRow, Entries][]> {
  const reads: Slice[][] = [];
  let bytes = ENTRY_BYTES_A_READ;
  for (const ofSegment of groupBy(windows, ({ segment }) => segment.serial).values()) {
    const from = Math.min(...ofSegment.map(({ offset }) => offset));
    const to = Math.max(...ofSegment.map(({ offset, bytes }) => offset + bytes));
    if (bytes >= ENTRY_BYTES_A_READ) {
      reads.push([]);
      bytes = 0;
    }
    reads[reads.length - 1].push({ windows: ofSegment, from, to });
    bytes += to - from + 100;
  }
  const start = (slices?: Slice[]): Promise<Buffer> | undefined => {
    const reading = slices && readSlices(sql, serviceId, slices);
    // If the caller stops first, nobody awaits this.
    reading?.catch(() => {});
    return reading;
  };
  for (let index = 0, next = start(reads[0]); next; index++) {
    const read = await next;
    next = start(reads[index + 1]);
    let at = 0;
    const placed = reads[index].flatMap(({ windows: ofSlice, from, to }) => {
      const shift = at - from;
      at += to - from;
      return ofSlice.map((window) => ({ window, start: shift + window.offset }));
    });
    for (const some of chunksOf(placed, 64))
      yield some.map(({ window, start }) => [window, decodeEntries(read.subarray(start, start + window.bytes))]);
  }
}

/** A value: what the commits added that took a dictionary from one size to another. */
export function newStacksBetween(
  sql: Queries,
  serviceId: number,
  { day, dictionary }: { day: number; dictionary: number },
  fromSize: number,
  toSize: number,
): Fragment {
  return sql`(
    select string_agg(int4send(length(stacks)) || stacks, '' order by dictionary_size) from segments
    where ${ofService(sql, serviceId)} and day = ${day} and stacks is not null and dictionary = ${dictionary}
      and dictionary_size > ${fromSize} and dictionary_size <= ${toSize})`;
}

export function* splitNewStacks(value: Buffer | null): Generator<NewStacks> {
  for (let at = 0; value && at < value.length; at += 4 + value.readInt32BE(at))
    yield decodeNewStacks(value.subarray(at + 4, at + 4 + value.readInt32BE(at)));
}
