import { UserError } from '../profile/errors.ts';
import type { Queries } from './database.ts';
import type { Commit } from './write/commit.ts';

/** No profile type has this name. The sequences of such a receipt are the bytes of the chunk that are stored. */
const CHUNK = '[chunk]';

/** Says that a part of a flight recording's chunk is stored, and where the chunk starts. */
export interface ChunkReceipt {
  id: Uint8Array;
  fromByte: number;
  toByte: number;
  startMs: number;
}

/** For each id of a chunk or of a whole upload, its receipt if it has one. Only a chunk's has `bytes`. */
export async function findUploadReceipts(
  sql: Queries,
  ids: Uint8Array[],
): Promise<({ bytes: number; startMs: number } | undefined)[]> {
  const rows = await sql<{ position: number; bytes: number; startMs: number }[]>`
    select position, coalesce(max(upper(sequences)) filter (where type = ${CHUNK}), 0) as bytes,
      min(first_start_ms) as "startMs"
    from unnest(${ids}::bytea[]) with ordinality asked(run_id, position) join receipts using (run_id)
    group by position`;
  const byPosition = new Map(rows.map((row) => [row.position, row]));
  return ids.map((_, index) => byPosition.get(index + 1));
}

/** Fails the commit if another has stored some of the same bytes. */
export async function addChunkReceipts({ sql, service }: Commit, receipts: ChunkReceipt[]): Promise<void> {
  const written = await sql`
    insert into receipts (run_id, type, service_id, sequences, first_start_ms, seen_ms)
    select id, ${CHUNK}, ${service.id}, int8multirange(int8range(from_byte, to_byte)), start_ms, ${Date.now()}
    from unnest(${receipts.map((r) => r.id)}::bytea[], ${receipts.map((r) => r.fromByte)}::bigint[],
      ${receipts.map((r) => r.toByte)}::bigint[], ${receipts.map((r) => r.startMs)}::bigint[])
      chunk(id, from_byte, to_byte, start_ms)
    on conflict (run_id, type) do update set sequences = receipts.sequences + excluded.sequences, seen_ms = excluded.seen_ms
    where not receipts.sequences && excluded.sequences`;
  if (written.count !== receipts.length)
    throw new UserError(
      'A part of this recording was stored by another import meanwhile. Send it again.',
      'unavailable',
    );
}
