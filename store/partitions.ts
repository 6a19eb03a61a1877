import { sum } from '../profile/model.ts';
import { DAY_MS } from '../profile/time.ts';
import type { Queries, Sql } from './database.ts';

const PARTITION_LOCK = 0x666c7074;

/** The tables that have a partition for each day, and the length of a day in their partition key. */
const DAILY_TABLES = [
  { table: 'segments', dayLength: 1 },
  { table: 'segment_ids', dayLength: 1 },
  { table: 'minute_summaries', dayLength: DAY_MS },
];

/** Writers and readers wait while this much is copied. */
const MAX_REWRITTEN_BYTES = 64 << 20;

interface Keeper {
  id: number;
  name: string;
  bytes: number;
}

const bytesOf = (services: Keeper[]): number => sum(services.map(({ bytes }) => bytes));

export async function partitionDays(sql: Queries): Promise<number[]> {
  const rows = await sql<{ day: number }[]>`
    select substring(relname from '\\d+$')::int as day
    from pg_inherits join pg_class on oid = inhrelid
    where inhparent = 'segments'::regclass
    order by day`;
  return rows.map((row) => row.day);
}

async function hasPartition(sql: Queries, table: string, day: number): Promise<boolean> {
  const found = await sql`
    select from pg_inherits join pg_class on oid = inhrelid
    where inhparent = ${table}::text::regclass and relname = ${`${table}_${day}`}`;
  return found.length > 0;
}

export async function ensurePartitions(pool: Sql, day: number): Promise<void> {
  await pool.begin(async (sql) => {
    await sql`select pg_advisory_xact_lock(${PARTITION_LOCK})`;
    for (const { table, dayLength } of DAILY_TABLES) {
      // An earlier release may have made the day, with fewer tables.
      if (await hasPartition(sql, table, day)) continue;
      // Attaching, unlike "partition of", waits for no reader or writer.
      await sql.unsafe(`create table ${table}_${day} (like ${table} including storage)`);
      await sql.unsafe(
        `alter table ${table} attach partition ${table}_${day} for values from (${day * dayLength}) to (${(day + 1) * dayLength})`,
      );
    }
  });
}

/** The services that still keep a day, largest first, and the bytes of that day that others have given up. */
async function keepersOf(sql: Queries, day: number): Promise<{ keepers: Keeper[]; expiredBytes: number }> {
  // A service's day runs into the next UTC day, whose partition holds those minute summaries.
  const rows = await sql<(Keeper & { isKept: boolean })[]>`
    select id, name, coalesce(sum(bytes) filter (where day = ${day}), 0) as bytes,
      windows_from_ms < ${(day + 1) * DAY_MS} and name is not null as "isKept"
    from service_days join services on id = service_id where day in (${day - 1}, ${day}) group by id order by 3 desc`;
  return { keepers: rows.filter(({ isKept }) => isKept), expiredBytes: bytesOf(rows.filter(({ isKept }) => !isKept)) };
}

/**
 * Frees the disk that expired rows take in a day's partitions: by dropping those or, if a few small services still keep
 * the day, by writing theirs anew. Returns the names of the services that keep too much for that.
 */
export async function freePartitions(pool: Sql, day: number): Promise<string[]> {
  const { keepers, expiredBytes } = await keepersOf(pool, day);
  if (bytesOf(keepers) > MAX_REWRITTEN_BYTES) return keepers.map(({ name }) => name);
  if (keepers.length > 0 && expiredBytes <= bytesOf(keepers) / 4) return [];
  await pool.begin(async (sql) => {
    await sql`select pg_advisory_xact_lock(${PARTITION_LOCK})`;
    // Everyone queues behind a waiting exclusive lock, so give up soon; the next run tries again.
    await sql`set local lock_timeout = '800ms'`;
    await sql`lock table only segments, only summaries`;
    if (!(await partitionDays(sql)).includes(day)) return;
    const keptIds = (await keepersOf(sql, day)).keepers.map(({ id }) => id);
    for (const { table } of DAILY_TABLES) {
      if (!(await hasPartition(sql, table, day))) continue;
      const partition = `${table}_${day}`;
      await sql.unsafe(
        keptIds.length === 0
          ? `drop table ${partition}`
          : `create temporary table kept as select * from ${partition} where service_id in (${keptIds});
             truncate ${partition}; insert into ${partition} select * from kept; drop table kept`,
      );
    }
    await sql`delete from service_days where day = ${day} and service_id <> all(${keptIds}::int[])`;
  });
  return [];
}
