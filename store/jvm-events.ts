import { INSTANCE_LABEL, type Labels } from '../profile/labels.ts';
import { DAY_MS, type TimeRange } from '../profile/time.ts';
import type { Group } from './catalog.ts';
import { type Fragment, ofServices, type Queries } from './database.ts';

/** `listStarts` takes groups of this type, and `listExits` those of `EXITS_TYPE`. */
export const STARTS_TYPE = 'cpu';

/** A JVM's start or exit. */
export interface JvmEvent {
  serviceId: number;
  atMs: number;
  labels: Labels;
  /** Of an exit: one of those in profile/exit-causes.ts, or a newer daemon's. */
  cause?: string;
}

/** The series of these groups that had not ended before the range. */
function seriesSince(sql: Queries, groups: Group[], { fromMs }: TimeRange): Fragment {
  return sql`(
    select * from series where ${ofServices(sql, [...new Set(groups.map(({ serviceId }) => serviceId))])}
      and group_id = any(${groups.map(({ id }) => id)}::int[]) and last_day >= ${Math.floor(fromMs / DAY_MS)}
  )`;
}

/** The newest `limit`. Each series says when its JVM started, so starts need no record of their own. */
export function listStarts(sql: Queries, groups: Group[], range: TimeRange, limit: number): Promise<JvmEvent[]> {
  const instance = sql`labels ->> ${INSTANCE_LABEL}::text`;
  // A JVM has several series if its sampling mode changed.
  return sql<JvmEvent[]>`
    select distinct on (run_start_ms, service_id, instance) service_id as "serviceId", run_start_ms as "atMs", labels
    from (select *, ${instance} as instance from ${seriesSince(sql, groups, range)} chosen) s
    where run_start_ms >= ${Math.max(1, range.fromMs)} and run_start_ms < ${range.toMs}
    order by run_start_ms desc, service_id, instance limit ${limit}`;
}

/** The newest `limit`. */
export function listExits(sql: Queries, groups: Group[], range: TimeRange, limit: number): Promise<JvmEvent[]> {
  return sql<JvmEvent[]>`
    select s.service_id as "serviceId", from_ms as "atMs", labels, cause
    from ${seriesSince(sql, groups, range)} s join losses l on l.service_id = s.service_id and series_id = s.id
    where to_ms > ${range.fromMs} and from_ms >= ${range.fromMs} and from_ms < ${range.toMs}
    order by from_ms desc, s.id limit ${limit}`;
}
