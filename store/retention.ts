import { UserError } from '../profile/errors.ts';
import { DAY_MS, floorTo, HOUR_MS } from '../profile/time.ts';
import { forgetServiceJvms } from './agents.ts';
import { deleteExpiredFindings } from './compare/stored-findings.ts';
import type { Queries, Sql } from './database.ts';
import { oldestDayFor, wholeFromMs } from './days.ts';
import { deleteInstanceTotals } from './instance-totals.ts';
import { deleteNotesBefore } from './notes.ts';
import { CHUNK, PUSH } from './receipts.ts';
import { hideService, lockService, type Retention, type Service } from './services.ts';

/** Longer than a daemon keeps a window, so that no resend outlives its receipt. */
const RECEIPT_DAYS = 30;
/** Clients retry a push for minutes at most, and each leaves a row. */
const PUSH_RECEIPT_DAYS = 1;

/** What holds for all services. */
export interface RetentionDefaults extends Retention {
  /** Infinity if there is no limit. */
  maxStorageBytes: number;
}

export async function readDefaults(sql: Queries): Promise<RetentionDefaults & { storageNotice: string | null }> {
  const [defaults] = await sql<(RetentionDefaults & { storageNotice: string | null })[]>`
    select window_days as "windowDays", hour_days as "hourDays", day_days as "dayDays", storage_notice as "storageNotice",
      coalesce(max_storage_bytes::float8, 'Infinity') as "maxStorageBytes"
    from retention_defaults`;
  return defaults;
}

/** Stores the values that are given and keeps the rest. Returns what holds now. */
export function writeDefaults(pool: Sql, given: Partial<RetentionDefaults>): Promise<RetentionDefaults> {
  return pool.begin(async (sql) => {
    await sql`select from retention_defaults for update`;
    const stored = await readDefaults(sql);
    const {
      windowDays = stored.windowDays,
      hourDays = stored.hourDays,
      dayDays = stored.dayDays,
      maxStorageBytes = stored.maxStorageBytes,
    } = given;
    if (windowDays > hourDays || hourDays > dayDays) {
      throw new UserError(
        `Retention must not shrink from --window-days (${windowDays}) to --hour-days (${hourDays}) to --day-days (${dayDays}). ` +
          'One that is not given keeps its stored value, so give that too.',
      );
    }
    await sql`
      update retention_defaults set window_days = ${windowDays}, hour_days = ${hourDays}, day_days = ${dayDays},
        max_storage_bytes = ${Number.isSafeInteger(maxStorageBytes) ? maxStorageBytes : null}`;
    return { windowDays, hourDays, dayDays, maxStorageBytes };
  });
}

export async function writeStorageNotice(sql: Queries, notice: string | null): Promise<void> {
  await sql`update retention_defaults set storage_notice = ${notice}`;
}

/** Replaces a service's own retention. A missing period follows the default. */
export async function writeServiceRetention(sql: Queries, serviceId: number, own: Partial<Retention>): Promise<void> {
  await sql`
    update services set window_days = ${own.windowDays ?? null}, hour_days = ${own.hourDays ?? null},
      day_days = ${own.dayDays ?? null}
    where id = ${serviceId}`;
}

type Horizons = Pick<Service, 'windowsFromMs' | 'hoursFromMs' | 'daysFromMs'>;

/**
 * The times from which a service's data must stay whole. No level gives up anything that the next one does not hold
 * yet. `windowsBeforeMs` expires windows ahead of their retention, and `neededFromMs` keeps them past it.
 */
export function dueHorizons(
  service: Service,
  nowMs: number,
  windowsBeforeMs: number,
  neededFromMs = Number.POSITIVE_INFINITY,
): Horizons {
  const dueMs = Math.max(nowMs - service.windowDays * DAY_MS, windowsBeforeMs);
  const keptFromMs = service.unconvertedSerial > 0 ? 0 : Math.min(dueMs, neededFromMs, service.hoursUntilMs);
  const windowsMs = wholeFromMs(oldestDayFor(keptFromMs));
  const hoursMs = floorTo(
    Math.min(nowMs - service.hourDays * DAY_MS, service.daysUntilMs, windowsMs - HOUR_MS),
    DAY_MS,
  );
  const daysMs = floorTo(Math.min(nowMs - service.dayDays * DAY_MS, hoursMs), DAY_MS);
  return {
    windowsFromMs: Math.max(service.windowsFromMs, windowsMs),
    hoursFromMs: Math.max(service.hoursFromMs, hoursMs),
    daysFromMs: Math.max(service.daysFromMs, daysMs),
  };
}

/** Moves a service's horizons on, but not past a pending window or a bare summary. What lies before them may then go. */
export function advanceHorizons(
  pool: Sql,
  serviceId: number,
  nowMs: number,
  windowsBeforeMs: number,
): Promise<Service> {
  return pool.begin(async (sql) => {
    const service = await lockService(sql, serviceId);
    const [{ neededFromMs }] = await sql<{ neededFromMs: number | null }[]>`
      select least(
        (select min(first_ms + 0) from segments
          where service_id = ${serviceId} and serial > ${Math.min(service.summarisedSerial, service.totalledSerial)}),
        (select min(start_ms) from long_summaries where service_id = ${serviceId} and length(tree) = 0)
      ) as "neededFromMs"`;
    const horizons = dueHorizons(service, nowMs, windowsBeforeMs, neededFromMs ?? undefined);
    await sql`
      update services set windows_from_ms = ${horizons.windowsFromMs}, hours_from_ms = ${horizons.hoursFromMs},
        days_from_ms = ${horizons.daysFromMs}
      where id = ${serviceId}`;
    return { ...service, ...horizons };
  });
}

/** Deletes a service's share of the days before `day` whose partitions others still need. */
async function deleteDaysBefore(sql: Queries, serviceId: number, beforeDay: number): Promise<void> {
  const days = await sql<
    { day: number }[]
  >`select day from service_days where service_id = ${serviceId} and day < ${beforeDay}`;
  for (const { day } of days) {
    await sql`delete from segments where service_id = ${serviceId} and day = ${day}`;
    await sql`delete from segment_ids where service_id = ${serviceId} and day = ${day}`;
    await sql`delete from service_days where service_id = ${serviceId} and day = ${day}`;
  }
}

/** Deletes what lies before a service's horizons. Drop unused partitions first: that is far cheaper. */
export async function deleteExpired(
  sql: Queries,
  { id, windowsFromMs, hoursFromMs, daysFromMs }: Service,
): Promise<void> {
  await deleteDaysBefore(sql, id, oldestDayFor(windowsFromMs));
  await sql`
    delete from summaries where service_id = ${id} and span_ms < ${HOUR_MS} and start_ms < ${floorTo(windowsFromMs, DAY_MS)}`;
  await sql`delete from long_summaries where service_id = ${id} and span_ms = ${HOUR_MS} and start_ms < ${hoursFromMs}`;
  await sql`delete from long_summaries where service_id = ${id} and span_ms = ${DAY_MS} and start_ms < ${daysFromMs}`;
  await deleteInstanceTotals(sql, id, { fromMs: 0, toMs: hoursFromMs });
  await deleteExpiredFindings(sql, id, hoursFromMs);
  await deleteNotesBefore(sql, id, daysFromMs);
  await sql`delete from losses where service_id = ${id} and to_ms <= ${daysFromMs}`;
  await sql`delete from series where service_id = ${id} and last_ms <= ${hoursFromMs}`;
  await sql`
    delete from series_groups g where service_id = ${id} and last_ms <= ${daysFromMs}
      and not exists (select from series where service_id = ${id} and group_id = g.id)`;
}

/**
 * An import's receipt lasts as long as the same file would be stored at the same time again, and no longer than its
 * data: a file whose data is gone may be imported again.
 */
export async function deleteOldReceipts(sql: Queries, nowMs: number): Promise<void> {
  const days = Math.max((await readDefaults(sql)).windowDays + 2, RECEIPT_DAYS);
  await sql`
    delete from receipts using services s
    where s.id = service_id and (
      seen_ms < ${nowMs}::bigint - ${DAY_MS}::bigint *
        case when type = ${PUSH} then ${PUSH_RECEIPT_DAYS}::int else ${days}::int end
      or first_start_ms < days_from_ms and (sequences = '{[0,1)}' or type = ${CHUNK}))`;
}

/** Hides a service at once. `purgeService` then removes its rows. */
export async function deleteService(pool: Sql, { id, name }: Service): Promise<void> {
  await hideService(pool, id);
  await forgetServiceJvms(pool, name);
}

/** The service's own row goes last, so that a purge that is cut short is taken up again. */
export async function purgeService(sql: Queries, id: number): Promise<void> {
  await deleteDaysBefore(sql, id, 2 ** 31 - 1);
  for (const table of ['summaries', 'instance_totals', 'name_blocks', 'losses', 'receipts', 'series', 'series_groups'])
    await sql`delete from ${sql(table)} where service_id = ${id}`;
  await sql`delete from services where id = ${id}`;
}

export async function purgeDeletedServices(sql: Queries): Promise<void> {
  for (const { id } of await sql<{ id: number }[]>`select id from services where name is null`)
    await purgeService(sql, id);
}
