import { UserError } from '../../profile/errors.ts';
import { describeSettings, MAX_RULES, type RuleSettings } from '../../profile/rules.ts';
import type { Fragment, Queries, Sql } from '../database.ts';
import { type Change, change, clockMs, type Entry, type Origin } from './changes.ts';
import { listStops, type Stop } from './stops.ts';

export interface StoredRule extends RuleSettings {
  id: number;
  savedMs: number;
  expiresMs: number | null;
  note: string;
}

export interface ControlState {
  revision: number;
  nowMs: number;
  /** In the order in which they were last saved. */
  rules: StoredRule[];
  stops: Stop[];
}

/** Gives a rule's settings and expiry, by the database's clock. */
export type Draft = (nowMs: number) => { settings: RuleSettings; expiresMs: number | null };

const ruleColumn = (sql: Queries): Fragment =>
  sql`settings || jsonb_build_object('id', id, 'savedMs', saved_ms, 'expiresMs', expires_ms, 'note', note) as rule`;

export function ruleNotFound(id: number): UserError {
  return new UserError(`There is no rule ${id}. It may have expired or been removed; the log says which.`, 'not-found');
}

function entryOf(action: Entry['action'], rule: StoredRule, origin: Origin): Entry {
  const until = rule.expiresMs === null ? 'for good' : `until ${new Date(rule.expiresMs).toISOString().slice(0, 19)}Z`;
  const detail = `${rule.selector}: ${describeSettings(rule).join(', ')}; ${until}`;
  return { action, subject: String(rule.id), selector: rule.selector, detail, ...origin };
}

async function removeExpired({ sql, nowMs, log }: Change): Promise<void> {
  const expired = await sql`delete from rules where expires_ms <= ${nowMs} returning ${ruleColumn(sql)}`;
  for (const { rule } of expired) log(entryOf('expired', rule, { author: '', address: '', note: '' }));
}

/** The latest revision, in one small query. Whoever first sees that a rule has expired removes it. */
export async function pollRevision(sql: Sql): Promise<{ revision: number; nowMs: number }> {
  for (;;) {
    const [{ revision, nowMs, nextExpiryMs }] = await sql`
      select revision, ${clockMs(sql)} as "nowMs", (select min(expires_ms) from rules) as "nextExpiryMs"
      from control_revision`;
    if (nextExpiryMs === null || nextExpiryMs > nowMs) return { revision, nowMs };
    await change(sql, removeExpired);
  }
}

export async function readControl(pool: Sql): Promise<ControlState> {
  const { nowMs } = await pollRevision(pool);
  return pool.begin('isolation level repeatable read read only', async (sql) => {
    const [{ revision }] = await sql`select revision from control_revision`;
    const rows = await sql`select ${ruleColumn(sql)} from rules order by revision`;
    return { revision, nowMs, rules: rows.map(({ rule }) => rule), stops: await listStops(sql) };
  });
}

/** Adds a rule, or replaces the one with that id. */
export function saveRule(pool: Sql, draft: Draft, origin: Origin, id?: number): Promise<StoredRule> {
  return change(pool, async (current) => {
    const { sql, nowMs, revision, log } = current;
    const { settings, expiresMs } = draft(nowMs);
    await removeExpired(current);
    const columns = sql`(revision, saved_ms, expires_ms, settings, note)`;
    const values = sql`${revision}::bigint, ${nowMs}::bigint, ${expiresMs}::bigint,
      ${JSON.stringify(settings)}::text::jsonb, ${origin.note}::text`;
    const [row] = await (id === undefined
      ? sql`
        insert into rules ${columns} select ${values} where (select count(*) from rules) < ${MAX_RULES}
        returning ${ruleColumn(sql)}`
      : sql`update rules set ${columns} = (${values}) where id = ${id} returning ${ruleColumn(sql)}`);
    if (!row && id !== undefined) throw ruleNotFound(id);
    if (!row) throw new UserError(`There are already ${MAX_RULES} rules. Remove one first.`, 'too-large');
    log(entryOf(id === undefined ? 'added' : 'changed', row.rule, origin));
    return row.rule;
  });
}

export function removeRule(pool: Sql, id: number, origin: Origin): Promise<void> {
  return change(pool, async ({ sql, log }) => {
    const [row] = await sql`delete from rules where id = ${id} returning ${ruleColumn(sql)}`;
    if (!row) throw ruleNotFound(id);
    log(entryOf('removed', row.rule, origin));
  });
}
