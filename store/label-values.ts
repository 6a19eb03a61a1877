import type { Queries } from './database.ts';

/** Up to `limit` values of each label of a service's series that have lived since a time. */
export function readLabelValues(
  sql: Queries,
  serviceId: number,
  sinceMs: number,
  limit: number,
): Promise<{ name: string; values: string[] }[]> {
  return sql`
    select key as name, (array_agg(value))[1:${limit}::int] as values
    from (select distinct key, value from series, jsonb_each_text(labels) where service_id = ${serviceId} and last_ms > ${sinceMs}) pairs
    group by key`;
}
