import { randomBytes } from 'node:crypto';
import { quote, UserError } from '../profile/errors.ts';
import type { Queries } from './database.ts';

const MAX_DASHBOARDS = 1000;

interface Saved {
  id: string;
  revision: number;
  updatedMs: number;
}

/** The parts of a dashboard that say which services it is about. */
export interface DashboardSubject {
  variables: { label: string; value: string }[];
  queries: string[];
}

export function dashboardNotFound(id: string): UserError {
  return new UserError(`There is no dashboard ${quote(id)}. It may have been deleted.`, 'not-found');
}

export function listDashboards(
  sql: Queries,
): Promise<(Saved & DashboardSubject & { title: string; panelCount: number })[]> {
  return sql`
    select id, revision, updated_ms as "updatedMs", document ->> 'title' as title,
      jsonb_array_length(document -> 'panels') as "panelCount", document -> 'variables' as variables,
      jsonb_path_query_array(document, '$.panels[*].query') as queries
    from dashboards order by lower(document ->> 'title'), id`;
}

export async function readDashboard<Document>(sql: Queries, id: string): Promise<Saved & { dashboard: Document }> {
  const [row] = await sql<(Saved & { dashboard: Document })[]>`
    select id, revision, updated_ms as "updatedMs", document as dashboard from dashboards where id = ${id}`;
  if (!row) throw dashboardNotFound(id);
  return row;
}

export async function insertDashboard(sql: Queries, document: object): Promise<Saved> {
  const [saved] = await sql<Saved[]>`
    insert into dashboards (id, document)
    select ${randomBytes(6).toString('hex')}, ${JSON.stringify(document)}::text::jsonb
    where (select count(*) from dashboards) < ${MAX_DASHBOARDS}
    returning id, revision, updated_ms as "updatedMs"`;
  if (!saved) throw new UserError(`There are already ${MAX_DASHBOARDS} dashboards. Delete one first.`, 'too-large');
  return saved;
}

/** Saves over `revision` only, so that of two people editing at once, neither loses work unawares. */
export async function updateDashboard(sql: Queries, id: string, revision: number, document: object): Promise<Saved> {
  const [saved] = await sql<Saved[]>`
    update dashboards set document = ${JSON.stringify(document)}::text::jsonb, revision = revision + 1, updated_ms = default
    where id = ${id} and revision = ${revision}
    returning id, revision, updated_ms as "updatedMs"`;
  if (saved) return saved;
  const current = await readDashboard(sql, id);
  throw new UserError(
    `Someone else has saved this dashboard: it is at revision ${current.revision}, not ${revision}. Save yours as a copy, or discard it and edit theirs.`,
    'conflict',
  );
}

export async function deleteDashboard(sql: Queries, id: string): Promise<void> {
  const { count } = await sql`delete from dashboards where id = ${id}`;
  if (count === 0) throw dashboardNotFound(id);
}
