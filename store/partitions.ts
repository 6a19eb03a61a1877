import { DAY_MS } from '../profile/time.ts';
import type { Queries, Sql } from './database.ts';

const PARTITION_LOCK = 0x666c7074;

/** The tables that have a partition for each day, and the length of a day in their partition key. */
const DAILY_TABLES = [
  { table: 'segments', dayLength: 1 },
  { table: 'minute_summaries', dayLength: DAY_MS },
];

export async function partitionDays(sql: Queries): Promise<number[]> {
  const rows = await sql<{ day: number }[]>`
    select substring(relname from '\\d+$')::int as day
    from pg_inherits join pg_class on oid = inhrelid
    where inhparent = 'segments'::regclass
    order by day`;
  return rows.map((row) => row.day);
}

export async function ensurePartitions(pool: Sql, day: number): Promise<void> {
  await pool.begin(async (sql) => {
    await sql`select pg_advisory_xact_lock(${PARTITION_LOCK})`;
    if ((await partitionDays(sql)).includes(day)) return;
    for (const { table, dayLength } of DAILY_TABLES) {
      // Attaching, unlike "partition of", waits for no reader or writer.
      await sql.unsafe(`create table ${table}_${day} (like ${table} including storage)`);
      await sql.unsafe(
        `alter table ${table} attach partition ${table}_${day} for values from (${day * dayLength}) to (${(day + 1) * dayLength})`,
      );
    }
  });
}

/** Drops a day's partitions unless a service still keeps that day. Says whether it did. */
export async function dropPartitionsIfUnused(pool: Sql, day: number): Promise<boolean> {
  // A service's day runs into the next UTC day, whose partition holds those minute summaries.
  const isKept = async (sql: Queries): Promise<boolean> => {
    const keepers = await sql`
      select from service_days join services on id = service_id
      where day in (${day - 1}, ${day}) and windows_from_ms < ${(day + 1) * DAY_MS} and name is not null limit 1`;
    return keepers.length > 0;
  };
  if (await isKept(pool)) return false;
  return pool.begin(async (sql) => {
    await sql`select pg_advisory_xact_lock(${PARTITION_LOCK})`;
    // Everyone queues behind a waiting exclusive lock, so give up soon; the next run tries again.
    await sql`set local lock_timeout = '800ms'`;
    await sql`lock table only segments, only summaries`;
    if (await isKept(sql)) return false;
    for (const { table } of DAILY_TABLES) await sql.unsafe(`drop table if exists ${table}_${day}`);
    await sql`delete from service_days where day = ${day}`;
    return true;
  });
}
