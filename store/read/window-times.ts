import { type TimeRange, WINDOW_MS } from '../../profile/time.ts';
import type { SeriesChoice } from '../catalog.ts';
import { countColumns } from '../counts.ts';
import type { Fragment, Queries } from '../database.ts';
import { oldestDayFor, utcDay } from '../days.ts';
import type { WindowRow } from '../windows.ts';

/** How far a window's start or length may be from the exact one. */
const JITTER_MS = 250;
const WINDOWS_LOOKED_AT = 50;
const MAX_CUT_WINDOWS = 20_000;

function isChosen(sql: Queries, { groupIds, seriesIds, range }: SeriesChoice): Fragment {
  return sql`
    day between ${oldestDayFor(range.fromMs)} and ${utcDay(range.toMs)}
    and start_ms >= ${range.fromMs} and start_ms < ${range.toMs}
    and (group_id = any(${groupIds}::int[]) or series_id = any(${seriesIds}::bigint[]))`;
}

/** The usual length of a window in the service that has the longest. It looks at only a few of each. */
export async function longestUsualWindowMs(sql: Queries, choice: SeriesChoice): Promise<number> {
  const [{ longestMs }] = await sql<{ longestMs: number }[]>`
    select coalesce(max((
      select percentile_disc(0.5) within group (order by duration_ms) from (
        select duration_ms from windows where service_id = chosen.id and ${isChosen(sql, choice)}
        limit ${WINDOWS_LOOKED_AT}
      ) some_windows having count(*) > 1
    )), 0) as "longestMs" from unnest(${choice.serviceIds}::int[]) chosen(id)`;
  return longestMs;
}

/**
 * A change of settings cuts a JVM's window in two. These are the later parts that start in another step than the
 * whole window would have, which a whole window nearby tells. Only windows that start in `stretches` are looked at.
 */
export function listCutWindows(
  sql: Queries,
  choice: SeriesChoice,
  stretches: TimeRange[],
  stepMs: number,
): Promise<(WindowRow & { serviceId: number })[]> {
  const [windowMs, jitterMs] = [WINDOW_MS, JITTER_MS].map((timeMs) => sql`${timeMs}::bigint`);
  return sql`
    select service_id as "serviceId", serial, day, series_id as "seriesId", group_id as "groupId", start_ms as "startMs",
      duration_ms as "durationMs", 1 as windows, ${countColumns(sql)}
    from (
      select in_stretch.*
      from unnest(${stretches.map(({ fromMs }) => fromMs)}::bigint[], ${stretches.map(({ toMs }) => toMs)}::bigint[])
        stretch(from_ms, to_ms)
      cross join lateral (
        select * from windows
        where service_id = any(${choice.serviceIds}::int[]) and start_ms >= from_ms and start_ms < to_ms
          and ${isChosen(sql, choice)}
          and duration_ms between 2 and ${windowMs} - ${jitterMs} and start_ms % ${stepMs}::bigint < ${windowMs}
        -- Keeps the planner from reading the whole range for a few stretches.
        offset 0
      ) in_stretch
      limit ${MAX_CUT_WINDOWS}
    ) part
    cross join lateral (
      select (part.start_ms - whole.start_ms + 3 * ${windowMs}) % ${windowMs} as late_ms from windows whole
      where whole.service_id = part.service_id and whole.series_id = part.series_id
        and whole.day between part.day - 1 and part.day + 1
        and whole.start_ms between part.start_ms - 3 * ${windowMs} and part.start_ms + 3 * ${windowMs}
        and abs(whole.duration_ms - ${windowMs}) < ${jitterMs}
      limit 1
    ) nearby
    where late_ms > greatest(${jitterMs}, start_ms % ${stepMs}::bigint) and late_ms + duration_ms < ${windowMs} + ${jitterMs}`;
}
