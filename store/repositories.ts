import type { Repository } from '../profile/source-links.ts';
import type { Queries } from './database.ts';

export async function readRepository(sql: Queries, serviceId: number): Promise<Repository | undefined> {
  const [row] = await sql<{ repository: Repository | null }[]>`select repository from services where id = ${serviceId}`;
  return row?.repository ?? undefined;
}

export async function writeRepository(sql: Queries, serviceId: number, repository?: Repository): Promise<void> {
  const json = repository ? JSON.stringify(repository) : null;
  await sql`update services set repository = ${json}::text::jsonb where id = ${serviceId}`;
}
