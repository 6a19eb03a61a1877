import type { Queries } from './database.ts';

/** The types that are stored of one run or upload, and where the first window of each starts. */
export function receiptsOfRun(sql: Queries, runId: Uint8Array): Promise<{ type: string; startMs: number }[]> {
  return sql<{ type: string; startMs: number }[]>`
    select type, first_start_ms as "startMs" from receipts where run_id = ${runId}`;
}
