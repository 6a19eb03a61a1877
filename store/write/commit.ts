import { DISK_FULL_SETTING, diskFull, type Queries } from '../database.ts';
import type { Service } from '../services.ts';
import type { Quotas } from './new-window.ts';

/** A row of `service_days`. */
export interface DayUsage {
  day: number;
  stacks: number;
  newSeries: number;
  newFunctions: number;
  newPools: number;
  overQuotaWindows: number;
  movedWindows: number;
  bytes: number;
}

/** One transaction that holds a service's lock. Its steps change `service` and `usage`; `saveCounters` writes them. */
export interface Commit {
  sql: Queries;
  service: Service;
  usage: Map<number, DayUsage>;
  quotas: Quotas;
  /** Caches are filled here and nowhere else, so they never hold what was rolled back. */
  afterCommit: (() => void)[];
}

/** Also refuses the commit if the database has no room for it. */
export async function readUsage(sql: Queries, serviceId: number, days: number[]): Promise<Map<number, DayUsage>> {
  const rows = await sql<(DayUsage & { isDiskFull: boolean | null })[]>`
    select d.day, coalesce(stacks, 0) as stacks, coalesce(new_series, 0) as "newSeries",
      coalesce(new_functions, 0) as "newFunctions", coalesce(new_pools, 0) as "newPools",
      coalesce(over_quota_windows, 0) as "overQuotaWindows",
      coalesce(moved_windows, 0) as "movedWindows", coalesce(bytes, 0) as bytes,
      current_setting(${DISK_FULL_SETTING}, true) = 'true' as "isDiskFull"
    from unnest(${days}::int[]) d(day) left join service_days s on service_id = ${serviceId} and s.day = d.day`;
  if (rows[0].isDiskFull) throw diskFull();
  return new Map(rows.map(({ isDiskFull: _, ...usage }) => [usage.day, usage]));
}

export function usageOn({ usage }: Commit, day: number): DayUsage {
  const dayUsage = usage.get(day);
  if (!dayUsage) throw new Error(`Day ${day} is not part of this commit.`);
  return dayUsage;
}

export async function saveCounters({ sql, service, usage }: Commit): Promise<void> {
  await sql`
    with counters as (
      update services set last_serial = ${service.lastSerial}, function_count = ${service.functionCount},
        first_ms = ${service.firstMs}, instance_labels = ${service.instanceLabels}::text[]
      where id = ${service.id}
    )
    insert into service_days (service_id, day, stacks, new_series, new_functions, new_pools, over_quota_windows,
      moved_windows, bytes)
    select ${service.id}, * from jsonb_to_recordset(${JSON.stringify([...usage.values()])}::text::jsonb) as usage(
      day int, stacks int, "newSeries" int, "newFunctions" int, "newPools" int, "overQuotaWindows" bigint,
      "movedWindows" bigint, bytes bigint)
    on conflict (service_id, day) do update set stacks = excluded.stacks, new_series = excluded.new_series,
      new_functions = excluded.new_functions, new_pools = excluded.new_pools,
      over_quota_windows = excluded.over_quota_windows,
      moved_windows = excluded.moved_windows, bytes = excluded.bytes`;
}
