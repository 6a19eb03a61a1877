import type { Queries } from './database.ts';

/** Up to `limit` values of each label of a service's series that have lived since a time. */
export function readLabelValues(
  sql: Queries,
  serviceId: number,
  sinceMs: number,
  limit: number,
): Promise<{ name: string; values: string[] }[]> {
  return sql`
    select name, (array_agg(value))[1:${limit}::int] as values
    from (
      select distinct name, value from series, jsonb_each_text(labels) label(name, value)
      where service_id = ${serviceId} and last_ms > ${sinceMs}
    ) pairs
    group by name`;
}
