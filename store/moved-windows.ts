import type { TimeRange } from '../profile/time.ts';
import type { SeriesChoice } from './catalog.ts';
import type { Queries } from './database.ts';

/** For each service with moved windows among the chosen series: the part of the range in which they start. */
export function movedRanges(
  sql: Queries,
  { serviceIds, groupIds, seriesIds, range }: SeriesChoice,
): Promise<(TimeRange & { service: string })[]> {
  return sql<(TimeRange & { service: string })[]>`
    select name as service, greatest(min(from_ms), ${range.fromMs}) as "fromMs",
      least(max(to_ms), ${range.toMs}) as "toMs"
    from losses join services on id = service_id
    where service_id = any(${serviceIds}::int[]) and cause = 'moved'
      and from_ms < ${range.toMs} and to_ms > ${range.fromMs} and name is not null
      and (group_id = any(${groupIds}::int[]) or series_id = any(${seriesIds}::bigint[]))
    group by name order by name`;
}
