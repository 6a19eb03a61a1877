import { groupBy } from '../../profile/lists.ts';
import { joined, type TimeRange, WINDOW_MS } from '../../profile/time.ts';
import type { SeriesChoice } from '../catalog.ts';
import { decodeDirectories } from '../codecs/directory.ts';
import { type Fragment, type Queries, routedTo } from '../database.ts';
import { oldestDayFor, utcDay } from '../days.ts';
import { holdsAny, listWindows, SEGMENT_SPAN_MS, type WindowRow } from '../windows.ts';

/** How far a window's start or length may be from the exact one. */
const JITTER_MS = 250;
const SEGMENTS_LOOKED_AT = 12;
const MAX_CUT_SEGMENTS = 20_000;
const NEARBY_MS = 3 * WINDOW_MS;

/** Whether it may be a part of a window that was cut. An import that does not say how long it took lasts 1 ms. */
export function isShort({ durationMs }: { durationMs: number }): boolean {
  return durationMs > 1 && durationMs <= WINDOW_MS - JITTER_MS;
}

/** For each service of the choice, its windows in the first `limit` segments that meet the condition. */
async function someWindows(
  sql: Queries,
  { serviceIds, groupIds, seriesIds, range }: SeriesChoice,
  condition: Fragment,
  limit: number,
): Promise<Map<number, WindowRow[]>> {
  if (serviceIds.length === 0) return new Map();
  const rows = await sql<{ serviceId: number; directories: Buffer | null }[]>`
    select id as "serviceId", directories from services, lateral (
      select string_agg(directory, '') as directories from (
        select directory from segments
        where service_id = services.id and ${routedTo(sql, serviceIds)}
          and day between ${oldestDayFor(range.fromMs)} and ${utcDay(range.toMs)}
          and first_ms > ${range.fromMs - SEGMENT_SPAN_MS} and first_ms < ${range.toMs} and ${condition}
          and ${holdsAny(sql, groupIds, seriesIds)}
        order by first_ms desc limit ${limit}
      ) some_segments
    ) found where id = any(${serviceIds}::int[])`;
  const [groups, series] = [groupIds, seriesIds].map((ids) => new Set(ids));
  return new Map(
    rows.map(({ serviceId, directories }) => {
      const windows: WindowRow[] = [];
      decodeDirectories(directories ?? new Uint8Array(), (window) => {
        const isInRange = window.startMs >= range.fromMs && window.startMs < range.toMs;
        if (isInRange && (groups.has(window.groupId) || series.has(window.seriesId))) windows.push(window);
      });
      return [serviceId, windows];
    }),
  );
}

/** The usual length of a window in the service that has the longest. It looks at only a few of each. */
export async function longestUsualWindowMs(sql: Queries, choice: SeriesChoice): Promise<number> {
  let longestMs = 0;
  for (const windows of (await someWindows(sql, choice, sql`true`, SEGMENTS_LOOKED_AT)).values()) {
    const lengthsMs = windows.map(({ durationMs }) => durationMs).sort((a, b) => a - b);
    if (lengthsMs.length > 1) longestMs = Math.max(longestMs, lengthsMs[(lengthsMs.length - 1) >> 1]);
  }
  return longestMs;
}

/** Whether one of the newest windows does not say how long it took. */
export async function hasUntimedWindow(sql: Queries, choice: SeriesChoice): Promise<boolean> {
  const byService = await someWindows(sql, choice, sql`true`, SEGMENTS_LOOKED_AT);
  return [...byService.values()].flat().some(({ durationMs, samples }) => durationMs <= 1 && samples > 0);
}

/**
 * A change of settings cuts a JVM's window in two. These are the later parts that start in another step than the
 * whole window would have, which a whole window nearby tells. Only windows that start in `stretches` are looked at.
 */
export async function listCutWindows(
  sql: Queries,
  choice: SeriesChoice,
  stretches: TimeRange[],
  stepMs: number,
): Promise<(WindowRow & { serviceId: number })[]> {
  const cut: (WindowRow & { serviceId: number })[] = [];
  for (const stretch of stretches) {
    const range = {
      fromMs: Math.max(stretch.fromMs, choice.range.fromMs),
      toMs: Math.min(stretch.toMs, choice.range.toMs),
    };
    const byService = await someWindows(sql, { ...choice, range }, sql`has_short_window`, MAX_CUT_SEGMENTS);
    for (const [serviceId, windows] of byService) {
      const parts = windows.filter((window) => isShort(window) && window.startMs % stepMs < WINDOW_MS);
      const moments = parts.map(({ startMs }) => ({ fromMs: startMs - NEARBY_MS, toMs: startMs + NEARBY_MS + 1 }));
      for (const around of joined(moments)) {
        const inside = parts.filter(({ startMs }) => startMs >= around.fromMs && startMs < around.toMs);
        const owners = { seriesIds: [...new Set(inside.map(({ seriesId }) => seriesId))] };
        const nearby = await listWindows(sql, { serviceId, throughSerial: 2 ** 52, range: around, owners }, Infinity);
        const wholes = groupBy(
          nearby.filter(({ durationMs }) => Math.abs(durationMs - WINDOW_MS) < JITTER_MS),
          ({ seriesId }) => seriesId,
        );
        for (const part of inside) {
          const whole = wholes.get(part.seriesId)?.find(({ startMs }) => Math.abs(startMs - part.startMs) <= NEARBY_MS);
          const lateMs = whole ? (part.startMs - whole.startMs + NEARBY_MS) % WINDOW_MS : 0;
          if (lateMs > Math.max(JITTER_MS, part.startMs % stepMs) && lateMs + part.durationMs < WINDOW_MS + JITTER_MS)
            cut.push({ ...part, serviceId });
        }
      }
    }
  }
  return cut;
}
