import { type Queries, StaleError } from '../database.ts';
import type { Commit } from './commit.ts';
import type { NewWindow } from './new-window.ts';

export function identityOf({ runId, type, sequence }: NewWindow): string {
  return `${Buffer.from(runId).toString('hex')}/${type}/${sequence}`;
}

/** Longer than any run's id. Lookups try both, so a window that is sent again with another token still counts once. */
function ownRunId({ runId }: NewWindow, serviceId: number): Buffer {
  return Buffer.concat([runId, Buffer.from(`/${serviceId}`)]);
}

/** For each window that is already stored, by identity: where the first window of its run and type starts. */
export async function findReceipts(
  { sql, service }: Pick<Commit, 'sql' | 'service'>,
  windows: NewWindow[],
): Promise<Map<string, number>> {
  const rows = await sql<{ position: number; startMs: number }[]>`
    select position, first_start_ms as "startMs"
    from unnest(${windows.map((w) => w.runId)}::bytea[], ${windows.map((w) => w.type)}::text[],
      ${windows.map((w) => w.sequence)}::bigint[], ${windows.map((w) => ownRunId(w, service.id))}::bytea[],
      ${windows.map((w) => Number(w.hasOwnReceipt ?? false))}::int[])
      with ordinality w(run_id, type, sequence, own_run_id, is_limited, position),
    lateral (
      select first_start_ms from receipts r
      where r.run_id = any(array[w.run_id, w.own_run_id]) and r.type = w.type and sequences @> sequence
        and (is_limited = 0 or r.service_id = ${service.id})
      limit 1
    ) r`;
  return new Map(rows.map(({ position, startMs }) => [identityOf(windows[position - 1]), startMs]));
}

export async function addReceipts(
  { sql, service }: Commit,
  placed: { window: NewWindow; startMs: number }[],
): Promise<void> {
  const windows = placed.map(({ window }) => window);
  const runIds = windows.map((window) => (window.hasOwnReceipt ? ownRunId(window, service.id) : window.runId));
  // The service's lock does not cover a run that is sent under two service names at once; this condition does.
  const [{ isWhole }] = await sql<{ isWhole: boolean }[]>`
    with runs as (
      select run_id, type, range_agg(int8range(sequence, sequence + 1)) as sequences, min(start_ms) as start_ms
      from unnest(${runIds}::bytea[], ${windows.map((w) => w.type)}::text[],
        ${windows.map((w) => w.sequence)}::bigint[], ${placed.map((p) => p.startMs)}::bigint[])
        w(run_id, type, sequence, start_ms)
      group by run_id, type
    ), written as (
      insert into receipts (run_id, type, service_id, sequences, first_start_ms, seen_ms)
      select run_id, type, ${service.id}, sequences, start_ms, ${Date.now()} from runs order by run_id, type
      on conflict (run_id, type) do update set sequences = receipts.sequences + excluded.sequences, seen_ms = excluded.seen_ms
      where not receipts.sequences && excluded.sequences
      returning 1
    )
    select (select count(*) from written) = (select count(*) from runs) as "isWhole"`;
  if (!isWhole) throw new StaleError('A window was stored meanwhile.');
}

/** The types that are stored of one run or upload, and where the first window of each starts. */
export function receiptsOfRun(sql: Queries, runId: Uint8Array): Promise<{ type: string; startMs: number }[]> {
  return sql<{ type: string; startMs: number }[]>`
    select type, first_start_ms as "startMs" from receipts where run_id = ${runId}`;
}
