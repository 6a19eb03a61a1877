import type { Queries } from './database.ts';

/** Deletes a service unless it has ever had a window. A writer that still knows it starts again under a new id. */
export async function discardUnusedService(sql: Queries, name: string): Promise<void> {
  await sql`
    with unused as (update services set name = null where name = ${name} and last_serial = 0 returning id)
    delete from summary_progress where service_id in (select id from unused)`;
}
