import { UserError } from '../profile/errors.ts';
import type { Labels } from '../profile/labels.ts';
import { DAY_MS, floorTo, type TimeRange } from '../profile/time.ts';
import type { Queries } from './database.ts';

export const MAX_NOTES_A_DAY = 1000;

export interface Note {
  id: number;
  atMs: number;
  text: string;
  labels: Labels;
  author: string;
}

export async function insertNote(sql: Queries, serviceId: number, draft: Omit<Note, 'id'>): Promise<Note> {
  const { atMs, text, labels, author } = draft;
  const dayMs = floorTo(atMs, DAY_MS);
  const [row] = await sql<{ id: number }[]>`
    insert into notes (service_id, at_ms, text, labels, author)
    select ${serviceId}, ${atMs}, ${text}, ${JSON.stringify(labels)}::text::jsonb, ${author}
    where (
      select count(*) from notes where service_id = ${serviceId} and at_ms >= ${dayMs} and at_ms < ${dayMs + DAY_MS}
    ) < ${MAX_NOTES_A_DAY}
    returning id`;
  if (row) return { ...draft, id: row.id };
  throw new UserError(`The service has ${MAX_NOTES_A_DAY} notes on that day already. Delete some first.`, 'too-large');
}

/** Returns whether there was such a note. */
export async function deleteNote(sql: Queries, serviceId: number, id: number): Promise<boolean> {
  const { count } = await sql`delete from notes where service_id = ${serviceId} and id = ${id}`;
  return count > 0;
}

/** The newest `limit`. */
export function listNotes(
  sql: Queries,
  serviceIds: number[],
  { fromMs, toMs }: TimeRange,
  limit: number,
): Promise<(Note & { serviceId: number })[]> {
  return sql`
    select service_id as "serviceId", id, at_ms as "atMs", text, labels, author from notes
    where service_id = any(${serviceIds}::int[]) and at_ms >= ${fromMs} and at_ms < ${toMs}
    order by at_ms desc limit ${limit}`;
}

export async function deleteNotesBefore(sql: Queries, serviceId: number, timeMs: number): Promise<void> {
  await sql`delete from notes where service_id = ${serviceId} and at_ms < ${timeMs}`;
}
