import { distributedTables, hasCitus } from './citus/nodes.ts';
import type { Queries } from './database.ts';

export interface ServiceSize {
  windowBytes: number;
  summaryBytes: number;
  totalsBytes: number;
  overQuotaWindows: number;
  movedWindows: number;
}

/** What our tables and their indexes take on disk, on all nodes. */
export async function storedBytes(sql: Queries): Promise<number> {
  const onWorkers = (await hasCitus(sql))
    ? sql`case when oid in (select logicalrelid from pg_dist_partition) then citus_total_relation_size(oid) else 0 end`
    : sql`0`;
  const [{ bytes }] = await sql<{ bytes: number }[]>`
    select coalesce(sum(pg_total_relation_size(oid) + ${onWorkers}), 0) as bytes from pg_class
    where relkind = 'r' and relnamespace = (select relnamespace from pg_class where oid = 'services'::regclass)`;
  return bytes;
}

/** Of its rows alone, so 0 if it has been emptied or is gone. */
export async function partitionBytes(sql: Queries, name: string): Promise<number> {
  const size = (await distributedTables(sql)).includes(name) ? sql`citus_relation_size` : sql`pg_relation_size`;
  const [{ bytes }] = await sql<{ bytes: number | null }[]>`select ${size}(to_regclass(${name})) as bytes`;
  return bytes ?? 0;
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
