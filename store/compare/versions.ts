import type { VersionLife } from '../../profile/compare/releases.ts';
import { ENVIRONMENT_LABEL, VERSION_LABEL } from '../../profile/labels.ts';
import type { Queries } from '../database.ts';

/** Groups say when each version ran, unless a service has so many that the label became one of single JVMs. */
export function listVersionLives(sql: Queries, serviceIds: number[], types: string[]): Promise<VersionLife[]> {
  const [env, version] = [sql`${ENVIRONMENT_LABEL}::text`, sql`${VERSION_LABEL}::text`];
  return sql<VersionLife[]>`
    with chosen as (
      select *, instance_labels && array[${env}, ${version}] as is_split from series_groups
      where service_id = any(${serviceIds}::int[]) and type = any(${types}::text[])
    ), lives as (
      select service_id, type, labels, first_ms, last_ms from chosen where not is_split
      union all
      select g.service_id, type, s.* from chosen g,
      lateral (select labels, first_ms, last_ms from series where service_id = g.service_id and group_id = g.id offset 0) s
      where is_split
    )
    select service_id as "serviceId", type, coalesce(labels ->> ${env}, '') as env, labels ->> ${version} as version,
      min(first_ms) as "firstMs", max(last_ms) as "lastMs"
    from lives where labels ? ${version} group by 1, 2, 3, 4`;
}
