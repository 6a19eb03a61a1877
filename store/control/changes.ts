import type { TimeRange } from '../../profile/time.ts';
import type { Queries, Sql } from '../database.ts';

const ACTIONS = ['added', 'changed', 'removed', 'expired', 'stopped', 'resumed'] as const;
export const MAX_LOG_ENTRIES = 10_000;

/** Who asked for a change, and why. */
export interface Origin {
  /** The token's name. */
  author: string;
  address: string;
  note: string;
}

export interface Entry extends Origin {
  action: (typeof ACTIONS)[number];
  subject: string;
  /** The rule's. Empty for a stop. */
  selector: string;
  detail: string;
}

export interface LogEntry extends Entry {
  id: number;
  atMs: number;
}

export interface Change {
  sql: Queries;
  nowMs: number;
  /** The revision that the change makes, if it logs anything. */
  revision: number;
  log(entry: Entry): void;
}

/** The database's clock: the one on which all replicas agree. */
export function clockMs(sql: Queries): ReturnType<Queries['unsafe']> {
  return sql.unsafe('(extract(epoch from clock_timestamp()) * 1000)::bigint');
}

/** Changes rules or stops, one change at a time. It, its log entries and the new revision commit together. */
export async function change<Result>(pool: Sql, work: (change: Change) => Promise<Result>): Promise<Result> {
  const { result } = await pool.begin(async (sql) => {
    const [{ revision }] = await sql`select revision + 1 as revision from control_revision for update`;
    const [{ nowMs }] = await sql`select ${clockMs(sql)} as "nowMs"`;
    const entries: Entry[] = [];
    const result = await work({ sql, nowMs, revision, log: (entry) => entries.push(entry) });
    for (const { action, subject, selector, detail, note, address, author } of entries) {
      await sql`
        insert into control_log (at_ms, action, subject, selector, detail, note, address, author)
        values (${nowMs}, ${action}, ${subject}, ${selector}, ${detail}, ${note}, ${address}, ${author})`;
    }
    if (entries.length > 0) {
      await sql`update control_revision set revision = ${revision}`;
      await sql`delete from control_log where id <= (select max(id) from control_log) - ${MAX_LOG_ENTRIES}`;
    }
    return { result };
  });
  return result;
}

/** Newest first. */
export function readLog(sql: Queries, limit: number): Promise<LogEntry[]> {
  return sql`
    select id, at_ms as "atMs", action, subject, selector, detail, note, address, author
    from control_log order by id desc limit ${limit}`;
}

/** When rules or stops changed in a range. */
export async function changeTimesMs(sql: Queries, { fromMs, toMs }: TimeRange): Promise<number[]> {
  const rows = await sql<
    { at_ms: number }[]
  >`select at_ms from control_log where at_ms >= ${fromMs} and at_ms < ${toMs}`;
  return rows.map(({ at_ms }) => at_ms);
}
