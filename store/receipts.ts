import type { Receipt } from '../profile/batch.ts';
import { ofService, type Queries } from './database.ts';

/** The types of receipts that no profile has. A chunk's sequences are its bytes in a flight recording. */
export const UPLOAD = '[upload]';
export const PUSH = '[push]';
export const CHUNK = '[chunk]';

/** For each receipt that overlaps a stored one: where the first window of that one starts. */
export async function findReceipts(
  sql: Queries,
  serviceId: number,
  receipts: Receipt[],
): Promise<Map<Receipt, number>> {
  if (receipts.length === 0) return new Map();
  const rows = await sql<{ position: number; startMs: number }[]>`
    select position, first_start_ms as "startMs"
    from unnest(${receipts.map(({ runId }) => runId)}::bytea[], ${receipts.map(({ type }) => type)}::text[],
      ${receipts.map(({ from, to }) => `[${from},${to})`)}::text[]) with ordinality asked(run_id, type, sequences, position),
    lateral (
      select first_start_ms from receipts r
      where ${ofService(sql, serviceId)} and r.run_id = asked.run_id and r.type = asked.type
        and r.sequences && asked.sequences::int8range limit 1
    ) found`;
  return new Map(rows.map(({ position, startMs }) => [receipts[position - 1], startMs]));
}

/** For each id of a chunk or of a whole upload, its receipt if it has one. Only a chunk's has `bytes`. */
export async function findUploadReceipts(
  sql: Queries,
  serviceId: number,
  ids: Uint8Array[],
): Promise<({ bytes: number; startMs: number } | undefined)[]> {
  const rows = await sql<{ position: number; bytes: number; startMs: number }[]>`
    select position, bytes, "startMs" from unnest(${ids}::bytea[]) with ordinality asked(run_id, position),
    lateral (
      select coalesce(max(upper(sequences)) filter (where type = ${CHUNK}), 0) as bytes, min(first_start_ms) as "startMs"
      from receipts r where ${ofService(sql, serviceId)} and r.run_id = asked.run_id having count(*) > 0
    ) found`;
  const byPosition = new Map(rows.map((row) => [row.position, row]));
  return ids.map((_, index) => byPosition.get(index + 1));
}
