import type { Queries } from './database.ts';

export interface ServiceSize {
  windowBytes: number;
  summaryBytes: number;
  totalsBytes: number;
  overQuotaWindows: number;
  movedWindows: number;
}

/** What our tables and their indexes take on disk. */
export async function storedBytes(sql: Queries): Promise<number> {
  const [{ bytes }] = await sql<{ bytes: number }[]>`
    select coalesce(sum(pg_total_relation_size(oid)), 0) as bytes from pg_class
    where relkind = 'r' and relnamespace = (select relnamespace from pg_class where oid = 'services'::regclass)`;
  return bytes;
}

/** Estimated from the lengths of blobs, since services share their tables. */
export async function serviceSize(sql: Queries, serviceId: number): Promise<ServiceSize> {
  const [size] = await sql<ServiceSize[]>`
    select coalesce(sum(bytes), 0) + (
        select coalesce(sum(length(trace_keys) + length(span_keys) + length(rest) + 100), 0) from segment_ids
        where service_id = ${serviceId}) as "windowBytes",
      coalesce(sum(over_quota_windows), 0) as "overQuotaWindows",
      coalesce(sum(moved_windows), 0) as "movedWindows",
      (select coalesce(sum(length(tree) + length(functions) + length(tag_totals) + length(tag_details) + 200), 0)
        from summaries where service_id = ${serviceId}) as "summaryBytes",
      (select coalesce(sum(length(functions) + 150), 0) from instance_totals where service_id = ${serviceId}) as "totalsBytes"
    from service_days where service_id = ${serviceId}`;
  return size;
}
