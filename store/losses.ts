import { labelValue } from '../profile/labels.ts';
import { DETAIL_LOSSES } from '../profile/loss-causes.ts';
import type { TimeRange } from '../profile/time.ts';
import type { Group, SeriesChoice } from './catalog.ts';
import { type Fragment, ofServices, type Queries } from './database.ts';

/** The part of some records of loss that lies in a range. */
export interface LostSamples extends TimeRange {
  /** Not rounded. 0 if their number is unknown. */
  samples: number;
}

export interface ServiceLoss extends LostSamples {
  service: string;
  /** One of those in profile/loss-causes.ts, or a newer daemon's. */
  cause: string;
}

/** The records that overlap the range, cut to it. */
function lossesIn(sql: Queries, { serviceIds, range }: SeriesChoice, isWanted: Fragment): Fragment {
  return sql`
    select service_id, cause, cut.*, samples::float8 * (cut.to_ms - cut.from_ms) / (l.to_ms - l.from_ms) as samples
    from losses l, lateral (select greatest(l.from_ms, ${range.fromMs}) as from_ms, least(l.to_ms, ${range.toMs}) as to_ms) cut
    where ${ofServices(sql, serviceIds)} and l.to_ms > ${range.fromMs} and cut.from_ms < cut.to_ms and (${isWanted})`;
}

function isChosen(sql: Queries, { groupIds, seriesIds }: SeriesChoice): Fragment {
  return sql`(group_id = any(${groupIds}::int[]) or series_id = any(${seriesIds}::bigint[]))`;
}

/**
 * The losses of the chosen series, by service and cause. Series past their quota have lost the labels to choose them
 * by, so they count if they are among `namedGroups`, the groups of the services whose name is chosen.
 */
export async function readLosses(sql: Queries, choice: SeriesChoice, namedGroups: Group[]): Promise<ServiceLoss[]> {
  const overflowGroups = namedGroups.filter(({ labels }) => labelValue(labels, 'over_quota') === 'true');
  const serviceIds = [...choice.serviceIds, ...overflowGroups.map(({ serviceId }) => serviceId)];
  if (serviceIds.length === 0) return [];
  const isWanted = sql`${isChosen(sql, choice)}
    or (cause = 'series_quota' and group_id = any(${overflowGroups.map(({ id }) => id)}::int[]))`;
  return sql<ServiceLoss[]>`
    select name as service, cause, min(from_ms) as "fromMs", max(to_ms) as "toMs", sum(samples) as samples
    from (${lossesIn(sql, { ...choice, serviceIds }, isWanted)}) cut join services on id = service_id
    where id = any(${serviceIds}::int[]) and name is not null group by name, cause order by sum(samples) desc, name, cause`;
}

/** The samples of the chosen series that are not stored. Records are added up if they start and end in the same steps. */
export function readDroppedByStep(
  sql: Queries,
  choice: SeriesChoice,
  firstStepMs: number,
  stepMs: number,
): Promise<LostSamples[]> {
  const isWanted = sql`${isChosen(sql, choice)} and samples > 0 and cause <> all(${Object.keys(DETAIL_LOSSES)}::text[])`;
  const stepOf = (time: Fragment): Fragment => sql`(${time} - ${firstStepMs}) / ${stepMs}::bigint`;
  return sql<LostSamples[]>`
    select min(from_ms) as "fromMs", max(to_ms) as "toMs", sum(samples) as samples
    from (${lossesIn(sql, choice, isWanted)}) cut group by ${stepOf(sql`from_ms`)}, ${stepOf(sql`to_ms - 1`)}`;
}
