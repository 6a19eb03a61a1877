import type { VersionLife } from '../../profile/compare/releases.ts';
import { ENVIRONMENT_LABEL, VERSION_LABEL } from '../../profile/labels.ts';
import { type Queries, routedTo } from '../database.ts';

/** Groups say when each version ran, unless a service has so many that the label became one of single JVMs. */
export async function listVersionLives(sql: Queries, serviceIds: number[], types: string[]): Promise<VersionLife[]> {
  if (serviceIds.length === 0) return [];
  const [env, version] = [sql`${ENVIRONMENT_LABEL}::text`, sql`${VERSION_LABEL}::text`];
  const isSplit = sql`g.instance_labels && array[${env}, ${version}]`;
  return sql<VersionLife[]>`
    select service_id as "serviceId", type, coalesce(labels ->> ${env}, '') as env, labels ->> ${version} as version,
      min(first_ms) as "firstMs", max(last_ms) as "lastMs"
    from (
      select g.service_id, type, coalesce(s.labels, g.labels) as labels, coalesce(s.first_ms, g.first_ms) as first_ms,
        coalesce(s.last_ms, g.last_ms) as last_ms
      from series_groups g left join lateral (
        select labels, first_ms, last_ms from series
        where ${isSplit} and service_id = g.service_id and group_id = g.id and ${routedTo(sql, serviceIds)} offset 0
      ) s on true
      where g.service_id = any(${serviceIds}::int[]) and type = any(${types}::text[])
        and (s.labels is not null or not ${isSplit})
    ) lives where labels ? ${version} group by 1, 2, 3, 4`;
}
