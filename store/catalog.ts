import type { Labels } from '../profile/labels.ts';
import type { TimeRange } from '../profile/time.ts';
import type { Queries } from './database.ts';

/** Windows start in [firstMs, lastMs), which are whole minutes. */
export interface Lifetime {
  firstMs: number;
  lastMs: number;
}

/** The series of one service and type that differ only in `instanceLabels`. Summaries are kept for each group. */
export interface Group extends Lifetime {
  id: number;
  serviceId: number;
  type: string;
  unit: string;
  labels: Labels;
  instanceLabels: string[];
}

export interface Series extends Lifetime {
  id: number;
  groupId: number;
  labels: Labels;
}

export function listGroups(sql: Queries, filter: { serviceId: number } | { type: string }): Promise<Group[]> {
  return sql<Group[]>`
    select id, service_id as "serviceId", type, unit, labels, instance_labels as "instanceLabels",
      first_ms as "firstMs", last_ms as "lastMs"
    from series_groups where ${'type' in filter ? sql`type = ${filter.type}` : sql`service_id = ${filter.serviceId}`}`;
}

/** At most `limit` series of these groups that lived in the range. */
export async function listSeries(sql: Queries, groups: Group[], range: TimeRange, limit: number): Promise<Series[]> {
  if (groups.length === 0) return [];
  return sql<Series[]>`
    select id, group_id as "groupId", labels, first_ms as "firstMs", last_ms as "lastMs" from series
    where service_id = any(${[...new Set(groups.map((group) => group.serviceId))]}::int[])
      and group_id = any(${groups.map((group) => group.id)}::int[])
      and first_ms < ${range.toMs} and last_ms > ${range.fromMs}
    limit ${limit}`;
}

export async function listTypes(sql: Queries): Promise<{ name: string; unit: string }[]> {
  return [
    ...(await sql<{ name: string; unit: string }[]>`
    select distinct on (type) type as name, unit from series_groups
    where service_id in (select id from services where name is not null) order by type`),
  ];
}
