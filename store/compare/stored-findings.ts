import { hash } from 'node:crypto';
import type { ServiceLimit } from '../../profile/access.ts';
import {
  FINDING_KINDS,
  type Finding,
  type FindingDetail,
  type FindingKind,
  type FindingState,
  presentationOf,
} from '../../profile/findings/findings.ts';
import { DAY_MS } from '../../profile/time.ts';
import type { Fragment, Queries } from '../database.ts';
import type { Service } from '../services.ts';

export interface FindingRow {
  id: number;
  service: string;
  foundMs: number;
  endedMs: number | null;
  mutedUntilMs: number;
  mutedBy: string;
  detail: FindingDetail;
}

/** A finding as its detector sees it. */
export interface StoredFinding<Detail = FindingDetail> {
  id: number;
  subject: string;
  foundMs: number;
  /** When the incident was last seen to go on. */
  seenMs: number;
  detail: Detail;
}

/** Labels can be longer than an index allows. */
export function subjectOf(...parts: string[]): string {
  return hash('sha256', JSON.stringify(parts)).slice(0, 32);
}

export function findingOf(row: FindingRow, nowMs: number): Finding {
  const { id, service, foundMs, endedMs, mutedUntilMs, mutedBy, detail } = row;
  const mute = mutedUntilMs > nowMs && { mutedUntilMs, mutedBy };
  return { id, service, foundMs, ...(endedMs !== null && { endedMs }), ...mute, ...detail, ...presentationOf(detail) };
}

export const findingColumns = (sql: Queries): Fragment => sql`
  f.id, name as service, found_ms as "foundMs", ended_ms as "endedMs", muted_until_ms as "mutedUntilMs",
  muted_by as "mutedBy", detail`;
const storedColumns = (sql: Queries): Fragment =>
  sql`id, subject, found_ms as "foundMs", coalesce(seen_ms, found_ms) as "seenMs", detail`;
/** During an upgrade, a newer worker may store kinds that this release cannot show. */
export const isOfKind = (sql: Queries, kinds = FINDING_KINDS): Fragment => sql`detail->>'kind' = any(${kinds}::text[])`;
/** The time always changes, which tells a worker that is delivering the finding just now. */
const dueAt = (sql: Queries, nowMs: number): Fragment => sql`least(notify_ms - 1, ${nowMs})`;
/** Has the channels looked at again. */
export const nowDue = (sql: Queries, nowMs: number): Fragment => sql`notify_ms = ${dueAt(sql, nowMs)}`;
/** A mute covers the findings of a service that agree in this. */
const likeness = (sql: Queries): Fragment => sql`array[detail->>'kind', detail->>'culprit', detail->>'signal']`;

function isInState(sql: Queries, state: FindingState, nowMs: number): Fragment {
  if (state === 'ended') return sql`ended_ms is not null`;
  return state === 'muted' ? sql`muted_until_ms > ${nowMs}` : sql`ended_ms is null and muted_until_ms <= ${nowMs}`;
}

/** Does nothing if the subject has been reported, or the service is gone. It is muted if one like it is. */
export async function insertFinding(
  sql: Queries,
  serviceId: number,
  subject: string,
  detail: FindingDetail,
  nowMs: number,
): Promise<void> {
  const [mute = { untilMs: 0, author: '' }] = await sql<{ untilMs: number; author: string }[]>`
    select muted_until_ms as "untilMs", muted_by as author from findings
    where service_id = ${serviceId} and muted_until_ms > ${nowMs} and ${likeness(sql)}
      = array[${detail.kind}, ${detail.culprit}, ${('signal' in detail && detail.signal) || null}]::text[]`;
  await sql`
    insert into findings (service_id, subject, found_ms, detail, notify_ms, muted_until_ms, muted_by)
    select service_id, ${subject}, ${nowMs}, ${JSON.stringify(detail)}::text::jsonb, ${nowMs}, ${mute.untilMs}, ${mute.author}
    from service_names where service_id = ${serviceId}
    on conflict do nothing`;
}

export async function reportedSubjects(sql: Queries, serviceId: number, subjects: string[]): Promise<Set<string>> {
  const rows = await sql<{ subject: string }[]>`
    select subject from findings where service_id = ${serviceId} and subject = any(${subjects}::text[])`;
  return new Set(rows.map(({ subject }) => subject));
}

export async function readFinding(
  sql: Queries,
  serviceId: number,
  subject: string,
): Promise<StoredFinding | undefined> {
  const [row] = await sql<StoredFinding[]>`
    select ${storedColumns(sql)} from findings where service_id = ${serviceId} and subject = ${subject}`;
  return row;
}

/** Those that have not ended, muted or not, newest first. */
export function listLasting(sql: Queries, serviceId: number): Promise<StoredFinding[]> {
  return sql<StoredFinding[]>`
    select ${storedColumns(sql)} from findings where service_id = ${serviceId} and ended_ms is null order by id desc`;
}

/** Channels are not told again. */
export async function reviseFinding(sql: Queries, serviceId: number, id: number, detail: FindingDetail): Promise<void> {
  await sql`
    update findings set detail = ${JSON.stringify(detail)}::text::jsonb where service_id = ${serviceId} and id = ${id}`;
}

export async function markSeen(sql: Queries, serviceId: number, subjects: string[], nowMs: number): Promise<void> {
  await sql`
    update findings set seen_ms = ${nowMs}
    where service_id = ${serviceId} and subject = any(${subjects}::text[]) and ended_ms is null`;
}

/** With `canRecur`, its subject may be reported anew. */
export async function endFinding(
  sql: Queries,
  serviceId: number,
  id: number,
  nowMs: number,
  { canRecur } = { canRecur: false },
): Promise<void> {
  await sql`
    update findings set ended_ms = ${nowMs}, ${nowDue(sql, nowMs)}, subject = subject || ${canRecur ? ` ${id}` : ''}
    where service_id = ${serviceId} and id = ${id} and ended_ms is null`;
}

/** Mutes a finding and those like it or, with a time of 0, undoes that. Returns whether there is such a finding. */
export async function muteFindings(
  sql: Queries,
  serviceId: number,
  id: number,
  { untilMs, author }: { untilMs: number; author: string },
  nowMs: number,
): Promise<boolean> {
  // What began and ended under a mute is no news when that is undone.
  const { count } = await sql`
    update findings set muted_until_ms = ${untilMs}, muted_by = ${author},
      notify_ms = case when ended_ms is null or notify_ms is not null then ${dueAt(sql, nowMs)} end
    where service_id = ${serviceId} and ${likeness(sql)} = (
      select ${likeness(sql)} from findings where service_id = ${serviceId} and id = ${id})`;
  return count > 0;
}

interface FindingFilter {
  service?: string;
  kind?: FindingKind;
  state?: FindingState;
  fromMs: number;
  toMs: number;
  limit: number;
}

/** Newest first. */
export async function listFindings(
  sql: Queries,
  { service, kind, state, fromMs, toMs, limit }: FindingFilter,
  services: ServiceLimit = null,
): Promise<{ findings: Finding[]; findingCount: number }> {
  const nowMs = Date.now();
  const rows = await sql<(FindingRow & { count: number })[]>`
    select ${findingColumns(sql)}, count(*) over () from findings f join service_names using (service_id)
    where found_ms >= ${fromMs} and found_ms < ${toMs} and ${service === undefined ? sql`true` : sql`name = ${service}`}
      and ${isOfKind(sql, kind && [kind])} and ${services ? sql`name = any(${services}::text[])` : sql`true`}
      and ${state ? isInState(sql, state, nowMs) : sql`true`}
    order by found_ms desc, f.id desc limit ${limit}`;
  return { findings: rows.map((row) => findingOf(row, nowMs)), findingCount: rows[0]?.count ?? 0 };
}

export function countOpenFindings(
  sql: Queries,
  nowMs: number,
): Promise<{ service: string; kind: string; count: number }[]> {
  return sql`
    select name as service, detail->>'kind' as kind, count(*) from findings f join service_names using (service_id)
    where ${isInState(sql, 'open', nowMs)} group by 1, 2`;
}

/**
 * Claims a check of a subject, if one is due and the service has new windows. The next is due after `gapMs` and
 * `backoff` times the time since the first, and none after `forMs`.
 */
export async function claimCheck(
  sql: Queries,
  { id, lastSerial }: Service,
  subject: string,
  nowMs: number,
  { gapMs, backoff, forMs }: { gapMs: number; backoff: number; forMs: number },
): Promise<boolean> {
  const { count } = await sql`
    insert into finding_looks as l values (${id}, ${subject}, ${nowMs}, ${nowMs + gapMs}, ${lastSerial})
    on conflict (service_id, subject) do update
    set next_ms = excluded.next_ms + ((excluded.first_ms - l.first_ms) * ${backoff}::float8)::bigint, serial = excluded.serial
    where l.next_ms <= excluded.first_ms and l.serial < excluded.serial and excluded.first_ms - l.first_ms < ${forMs}::bigint`;
  return count > 0;
}

/** A finding is kept as long as the data by JVM that its comparison needs. */
export async function deleteExpiredFindings(sql: Queries, id: number, hoursFromMs: number): Promise<void> {
  await sql`delete from findings where service_id = ${id} and found_ms < ${hoursFromMs}`;
  await sql`delete from finding_looks where service_id = ${id} and next_ms < ${hoursFromMs - DAY_MS}`;
}
