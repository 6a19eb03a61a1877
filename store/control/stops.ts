import { EVERY_SERVICE } from '../../profile/control/rules.ts';
import { UserError } from '../../profile/errors.ts';
import type { TimeRange } from '../../profile/time.ts';
import type { Queries, Sql } from '../database.ts';
import { change, type Origin } from './changes.ts';

const MAX_STOPS = 1000;
const MAX_ENDED_STOPS = 1000;
/** Of the notes of all who have stopped one service. The log keeps each of them whole. */
const MAX_NOTES_LENGTH = 2000;
const NOTE_SEPARATOR = ' | ';

export interface Stop {
  service: string;
  fromMs: number;
  note: string;
}

/** The stops in force, the whole fleet's first. */
export function listStops(sql: Queries): Promise<Stop[]> {
  return sql`
    select service, from_ms as "fromMs", note from sampling_stops where to_ms is null
    order by service = ${EVERY_SERVICE} desc, service`;
}

/** The stops that overlap a range, newest first. */
export function stopsDuring(sql: Queries, range: TimeRange): Promise<(Stop & { toMs: number | null })[]> {
  return sql`
    select service, from_ms as "fromMs", to_ms as "toMs", note from sampling_stops
    where from_ms < ${range.toMs} and (to_ms is null or to_ms > ${range.fromMs}) order by from_ms desc`;
}

async function isRetry(sql: Queries, service: string, { author, address, note }: Origin): Promise<boolean> {
  const [last] = await sql<Origin[]>`
    select author, address, note from control_log where action = 'stopped' and subject = ${service}
    order by id desc limit 1`;
  return last?.author === author && last.address === address && last.note === note;
}

/** If the service is already switched off, the request is still logged, and its note joins the stop's. */
export function stopSampling(pool: Sql, service: string, origin: Origin): Promise<void> {
  return change(pool, async ({ sql, nowMs, log }) => {
    const stops = await listStops(sql);
    const earlier = stops.find((stop) => stop.service === service);
    if (earlier) {
      if (await isRetry(sql, service, origin)) return;
      const notes = [...new Set([...earlier.note.split(NOTE_SEPARATOR), origin.note])].filter(Boolean);
      await sql`
        update sampling_stops set note = right(${notes.join(NOTE_SEPARATOR)}, ${MAX_NOTES_LENGTH}::int)
        where service = ${service} and to_ms is null`;
    } else {
      // The last place is the whole fleet's, whose switch must always work.
      if (stops.filter((stop) => stop.service !== EVERY_SERVICE).length >= MAX_STOPS - 1 && service !== EVERY_SERVICE) {
        throw new UserError(`${MAX_STOPS - 1} services are switched off. Resume one, or stop them all.`, 'too-large');
      }
      await sql`insert into sampling_stops (service, from_ms, note) values (${service}, ${nowMs}, ${origin.note})`;
    }
    log({ action: 'stopped', subject: service, selector: '', detail: '', ...origin });
  });
}

/** Does nothing if the service has no stop of its own. */
export function resumeSampling(pool: Sql, service: string, origin: Origin): Promise<void> {
  return change(pool, async ({ sql, nowMs, log }) => {
    const { count } =
      await sql`update sampling_stops set to_ms = ${nowMs} where service = ${service} and to_ms is null`;
    if (count === 0) return;
    await sql`
      delete from sampling_stops where to_ms < (
        select to_ms from sampling_stops where to_ms is not null order by to_ms desc offset ${MAX_ENDED_STOPS - 1} limit 1)`;
    log({ action: 'resumed', subject: service, selector: '', detail: '', ...origin });
  });
}

/** The services with one of these names, in any letter case, that have stored a profile or that a daemon reports. */
export async function servicesNamedLike(sql: Queries, names: string[]): Promise<string[]> {
  const wanted = sql`(select lower(given) from unnest(${names}::text[]) given)`;
  const stored = await sql<{ name: string }[]>`select name from service_names where lower(name) in ${wanted}`;
  const found = new Set(stored.map(({ name }) => name));
  // Every open page asks while a stop is in force, so the daemons' reports are read only if need be.
  if (names.every((name) => found.has(name))) return [...found];
  const reported = await sql<{ name: string }[]>`
    select distinct jvm->>'service' as name from host_reports, jsonb_array_elements(jvms) jvm
    where lower(jvm->>'service') in ${wanted}`;
  return [...new Set([...found, ...reported.map(({ name }) => name)])];
}
