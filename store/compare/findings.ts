import { hash } from 'node:crypto';
import type { ServiceLimit } from '../../profile/access.ts';
import {
  FINDING_KINDS,
  type Finding,
  type FindingDetail,
  type FindingKind,
  presentationOf,
} from '../../profile/findings.ts';
import { DAY_MS, MINUTE_MS } from '../../profile/time.ts';
import { withinLimit } from '../catalog.ts';
import type { Fragment, Queries } from '../database.ts';
import type { Service } from '../services.ts';

type Row = Pick<Finding, 'id' | 'service' | 'foundMs'> & { detail: FindingDetail };

/** The webhook is tried for this long, at ever longer gaps. */
const NOTIFY_FOR_MS = DAY_MS;
const LONGEST_GAP_MS = 60 * MINUTE_MS;

/** Labels can be longer than an index allows. */
export function subjectOf(...parts: string[]): string {
  return hash('sha256', JSON.stringify(parts)).slice(0, 32);
}

function findingOf({ detail, ...row }: Row): Finding {
  return { ...row, ...detail, ...presentationOf(detail) };
}

const columns = (sql: Queries): Fragment => sql`f.id, name as service, found_ms as "foundMs", detail`;
/** During an upgrade, a newer worker may store kinds that this release cannot show. */
const isOfKind = (sql: Queries, kinds = FINDING_KINDS): Fragment => sql`detail->>'kind' = any(${kinds}::text[])`;

/** Does nothing if the subject has been reported, or the service is gone. */
export async function insertFinding(
  sql: Queries,
  serviceId: number,
  subject: string,
  detail: FindingDetail,
  nowMs: number,
): Promise<void> {
  await sql`
    insert into findings (service_id, subject, found_ms, detail, notify_ms)
    select id, ${subject}, ${nowMs}, ${JSON.stringify(detail)}::text::jsonb, ${nowMs} from services where id = ${serviceId}
    on conflict do nothing`;
}

export async function reportedSubjects(sql: Queries, serviceId: number, subjects: string[]): Promise<Set<string>> {
  const rows = await sql<{ subject: string }[]>`
    select subject from findings where service_id = ${serviceId} and subject = any(${subjects}::text[])`;
  return new Set(rows.map(({ subject }) => subject));
}

interface FindingFilter {
  service?: string;
  kind?: FindingKind;
  fromMs: number;
  toMs: number;
  limit: number;
}

/** Newest first. */
export async function listFindings(
  sql: Queries,
  { service, kind, fromMs, toMs, limit }: FindingFilter,
  services: ServiceLimit = null,
): Promise<{ findings: Finding[]; findingCount: number }> {
  const rows = await sql<(Row & { count: number })[]>`
    select ${columns(sql)}, count(*) over () from findings f join services s on s.id = service_id
    where found_ms >= ${fromMs} and found_ms < ${toMs} and ${service === undefined ? sql`name is not null` : sql`name = ${service}`}
      and ${isOfKind(sql, kind && [kind])} and ${withinLimit(sql, services)}
    order by found_ms desc, f.id desc limit ${limit}`;
  return { findings: rows.map(({ count: _, ...row }) => findingOf(row)), findingCount: rows[0]?.count ?? 0 };
}

/** Takes the oldest finding that awaits the webhook, and keeps other workers off it for `leaseMs`. */
export async function claimNotification(sql: Queries, nowMs: number, leaseMs: number): Promise<Finding | undefined> {
  const [row] = await sql<Row[]>`
    update findings f set notify_ms = ${nowMs + leaseMs}, notify_attempts = notify_attempts + 1 from services s
    where s.id = service_id and f.id = (
      select id from findings
      where found_ms > ${nowMs - NOTIFY_FOR_MS} and notify_ms <= ${nowMs} and ${isOfKind(sql)}
        and service_id in (select id from services where name is not null)
      order by notify_ms limit 1 for update skip locked
    ) returning ${columns(sql)}`;
  return row && findingOf(row);
}

export async function markNotified(sql: Queries, id: number): Promise<void> {
  await sql`update findings set notify_ms = null where id = ${id}`;
}

/** Doubles the gap with each attempt, from `firstGapMs`. */
export async function postponeNotification(sql: Queries, id: number, nowMs: number, firstGapMs: number): Promise<void> {
  await sql`
    update findings
    set notify_ms = ${nowMs}::bigint + least(${LONGEST_GAP_MS}::bigint, ${firstGapMs}::bigint << least(notify_attempts - 1, 20))
    where id = ${id} and notify_ms is not null`;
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

/** A finding lasts as long as the data by JVM that its comparison needs. */
export async function deleteExpiredFindings(sql: Queries, id: number, hoursFromMs: number): Promise<void> {
  await sql`delete from findings where service_id = ${id} and found_ms < ${hoursFromMs}`;
  await sql`delete from finding_looks where service_id = ${id} and next_ms < ${hoursFromMs - DAY_MS}`;
}
