import { sum } from '../profile/model.ts';
import { DAY_MS, MINUTE_MS } from '../profile/time.ts';
import { type Queries, type Sql, waitBrieflyForLocks } from './database.ts';
import { utcDay } from './days.ts';

/** Each day has a partition of each of these names. `startOf` gives its lower bound. */
const DAILY_PARTITIONS = [
  { name: 'segments', table: 'segments', startOf: String },
  { name: 'segment_ids', table: 'segment_ids', startOf: String },
  { name: 'minute_summaries', table: 'summaries', startOf: (day: number) => `${MINUTE_MS}, ${day * DAY_MS}` },
  { name: 'ten_minute_summaries', table: 'summaries', startOf: (day: number) => `${10 * MINUTE_MS}, ${day * DAY_MS}` },
];
const DAYS_AHEAD = 2;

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

export async function ensurePartitions(pool: Sql, day: number): Promise<void> {
  if ((await partitionDays(pool)).includes(day)) return;
  await pool.begin(async (sql) => {
    await sql`lock table partition_lock in share update exclusive mode`;
    if ((await partitionDays(sql)).includes(day)) return;
    for (const { name, table, startOf } of DAILY_PARTITIONS) {
      // Attaching, unlike "partition of", waits for no reader or writer.
      await sql.unsafe(`create table ${name}_${day} (like ${table} including storage)`);
      await sql.unsafe(
        `alter table ${table} attach partition ${name}_${day} for values from (${startOf(day)}) to (${startOf(day + 1)})`,
      );
    }
  });
}

/** On Citus a new partition needs every node, so one that is down at midnight would otherwise stop all services. */
export async function ensurePartitionsAhead(pool: Sql, nowMs: number): Promise<void> {
  for (let ahead = 0; ahead <= DAYS_AHEAD; ahead++) await ensurePartitions(pool, utcDay(nowMs) + ahead);
}

/** The services that still keep a day, largest first, and the bytes of that day that others have given up. */
async function keepersOf(sql: Queries, day: number): Promise<{ keepers: Keeper[]; expiredBytes: number }> {
  // A service's day runs into the next UTC day, whose partition holds those minute summaries.
  const rows = await sql<(Keeper & { isKept: boolean })[]>`
    select id, name, coalesce(sum(bytes) filter (where day = ${day}), 0) as bytes,
      windows_from_ms < ${(day + 1) * DAY_MS} and name is not null as "isKept"
    from service_days join services on id = service_id where day in (${day - 1}, ${day})
    group by id, name, windows_from_ms order by 3 desc`;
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
    await waitBrieflyForLocks(sql);
    await sql`lock table partition_lock`;
    await sql`lock table only segments, only summaries`;
    if (!(await partitionDays(sql)).includes(day)) return;
    const keptIds = (await keepersOf(sql, day)).keepers.map(({ id }) => id);
    for (const { name } of DAILY_PARTITIONS) {
      const partition = `${name}_${day}`;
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
