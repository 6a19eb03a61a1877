import { floorTo, HOUR_MS, type TimeRange } from '../profile/time.ts';
import type { SeriesChoice } from './catalog.ts';
import type { Queries } from './database.ts';

/** Notes that these windows are stored at `startMs`, which is not their own time. */
export async function addMovedWindows(
  sql: Queries,
  serviceId: number,
  windows: { seriesId: number; groupId: number; startMs: number }[],
): Promise<void> {
  if (windows.length === 0) return;
  await sql`
    insert into moved_windows as m (service_id, hour_ms, series_id, group_id, first_ms, last_ms)
    select ${serviceId}, hour_ms, series_id, min(group_id), min(start_ms), max(start_ms)
    from unnest(${windows.map((w) => floorTo(w.startMs, HOUR_MS))}::bigint[], ${windows.map((w) => w.seriesId)}::bigint[],
      ${windows.map((w) => w.groupId)}::int[], ${windows.map((w) => w.startMs)}::bigint[])
      w(hour_ms, series_id, group_id, start_ms)
    group by hour_ms, series_id
    on conflict (service_id, hour_ms, series_id) do update
    set first_ms = least(m.first_ms, excluded.first_ms), last_ms = greatest(m.last_ms, excluded.last_ms)`;
}

/** For each service with moved windows among the chosen series: the part of the range in which they start. */
export function movedRanges(
  sql: Queries,
  { serviceIds, groupIds, seriesIds, range }: SeriesChoice,
): Promise<(TimeRange & { service: string })[]> {
  return sql<(TimeRange & { service: string })[]>`
    select name as service, greatest(min(m.first_ms), ${range.fromMs}) as "fromMs",
      least(max(m.last_ms) + 1, ${range.toMs}) as "toMs"
    from moved_windows m join services on id = service_id
    where service_id = any(${serviceIds}::int[]) and hour_ms >= ${floorTo(range.fromMs, HOUR_MS)} and hour_ms < ${range.toMs}
      and m.first_ms < ${range.toMs} and m.last_ms >= ${range.fromMs} and name is not null
      and (group_id = any(${groupIds}::int[]) or series_id = any(${seriesIds}::bigint[]))
    group by name order by name`;
}
