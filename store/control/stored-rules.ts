import { isDeepStrictEqual } from 'node:util';
import { describeSettings, MAX_RULES, type RuleSettings } from '../../profile/control/rules.ts';
import { UserError } from '../../profile/errors.ts';
import { formatTime } from '../../profile/time.ts';
import type { Fragment, Queries, Sql } from '../database.ts';
import { type Change, change, clockMs, type Entry, type Origin } from './changes.ts';
import { listStops, type Stop } from './stops.ts';

export interface StoredRule extends RuleSettings {
  id: number;
  /** Changes with each save. */
  revision: number;
  savedMs: number;
  expiresMs: number | null;
  note: string;
}

export interface ControlState {
  revision: number;
  nowMs: number;
  /** Later ones win. */
  rules: StoredRule[];
  stops: Stop[];
}

/** Gives a rule's settings and expiry, by the database's clock. */
export type Draft = (nowMs: number) => { settings: RuleSettings; expiresMs: number | null };

/** The rule to change. With a `revision`, the change is refused if the rule has been saved since. */
export interface RuleVersion {
  id: number;
  revision?: number;
}

const ruleColumn = (sql: Queries): Fragment =>
  sql`settings || jsonb_build_object('id', id, 'revision', greatest(revision, edited_revision),
    'savedMs', saved_ms, 'expiresMs', expires_ms, 'note', note) as rule`;

export function ruleNotFound(id: number): UserError {
  return new UserError(`There is no rule ${id}. It may have expired or been removed; the log says which.`, 'not-found');
}

function entryOf(action: Entry['action'], rule: StoredRule, origin: Origin): Entry {
  const until = rule.expiresMs === null ? 'for good' : `until ${formatTime(rule.expiresMs)}`;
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

function hasSettings({ selector, types, intervals, probes }: StoredRule, settings: RuleSettings): boolean {
  return isDeepStrictEqual({ selector, types, intervals, probes }, settings);
}

async function currentRule(sql: Queries, { id, revision }: RuleVersion): Promise<StoredRule> {
  const [row] = await sql`select ${ruleColumn(sql)} from rules where id = ${id}`;
  if (!row) throw ruleNotFound(id);
  if (revision === undefined || revision === row.rule.revision) return row.rule;
  throw new UserError(
    `Rule ${id} has been saved since you read it: it is at revision ${row.rule.revision}, not ${revision}. Look at it again first.`,
    'conflict',
  );
}

/** A second request with the same `requestKey` gets the rule that the first one added. */
export function addRule(pool: Sql, draft: Draft, origin: Origin, requestKey?: string): Promise<StoredRule> {
  return change(pool, async (current) => {
    const { sql, nowMs, revision, log } = current;
    const { settings, expiresMs } = draft(nowMs);
    await removeExpired(current);
    const [earlier] = await sql`select ${ruleColumn(sql)} from rules where request_key = ${requestKey ?? null}`;
    if (earlier) {
      if (hasSettings(earlier.rule, settings) && earlier.rule.note === origin.note) return earlier.rule;
      throw new UserError(
        `An earlier attempt did add this rule, as rule ${earlier.rule.id}, but with other contents. Change that rule.`,
        'conflict',
      );
    }
    const [row] = await sql`
      insert into rules (revision, saved_ms, expires_ms, settings, note, request_key)
      select ${revision}::bigint, ${nowMs}::bigint, ${expiresMs}::bigint, ${JSON.stringify(settings)}::text::jsonb,
        ${origin.note}::text, ${requestKey ?? null}::text
      where (select count(*) from rules) < ${MAX_RULES}
      returning ${ruleColumn(sql)}`;
    if (!row) throw new UserError(`There are already ${MAX_RULES} rules. Remove one first.`, 'too-large');
    log(entryOf('added', row.rule, origin));
    return row.rule;
  });
}

/** Unless `moveToTop` says otherwise, the rule then outranks all others, except if all that it got is a new note. */
export function replaceRule(
  pool: Sql,
  version: RuleVersion,
  draft: Draft,
  origin: Origin,
  moveToTop?: boolean,
): Promise<StoredRule> {
  return change(pool, async (current) => {
    const { sql, nowMs, revision, log } = current;
    await removeExpired(current);
    const old = await currentRule(sql, version);
    const { settings, expiresMs } = draft(nowMs);
    const hasNewNote = origin.note !== '' && origin.note !== old.note;
    const moves = moveToTop ?? !(hasNewNote && hasSettings(old, settings) && old.expiresMs === expiresMs);
    const [{ rule }] = await sql`
      update rules set ${sql(moves ? 'revision' : 'edited_revision')} = ${revision}, saved_ms = ${nowMs},
        expires_ms = ${expiresMs}, settings = ${JSON.stringify(settings)}::text::jsonb, note = ${origin.note}
      where id = ${old.id} returning ${ruleColumn(sql)}`;
    log(entryOf('changed', rule, origin));
    return rule;
  });
}

export function removeRule(pool: Sql, version: RuleVersion, origin: Origin): Promise<void> {
  return change(pool, async ({ sql, log }) => {
    const rule = await currentRule(sql, version);
    await sql`delete from rules where id = ${rule.id}`;
    log(entryOf('removed', rule, origin));
  });
}
