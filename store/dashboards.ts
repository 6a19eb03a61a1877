import { hash, randomBytes } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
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

type Stored<Document> = Saved & { dashboard: Document };

async function findDashboard<Document>(sql: Queries, id: string): Promise<Stored<Document> | undefined> {
  const [row] = await sql<Stored<Document>[]>`
    select id, revision, updated_ms as "updatedMs", document as dashboard from dashboards where id = ${id}`;
  return row;
}

export async function readDashboard<Document>(sql: Queries, id: string): Promise<Stored<Document>> {
  const stored = await findDashboard<Document>(sql, id);
  if (!stored) throw dashboardNotFound(id);
  return stored;
}

/** A second request with the same `requestKey` gets the dashboard that the first one made. */
export async function insertDashboard(sql: Queries, document: object, requestKey?: string): Promise<Saved> {
  const id = hash('sha256', requestKey ?? randomBytes(16)).slice(0, 12);
  const [saved] = await sql<Saved[]>`
    insert into dashboards (id, document)
    select ${id}, ${JSON.stringify(document)}::text::jsonb
    where (select count(*) from dashboards) < ${MAX_DASHBOARDS}
    on conflict do nothing
    returning id, revision, updated_ms as "updatedMs"`;
  if (saved) return saved;
  const earlier = await findDashboard(sql, id);
  if (!earlier) throw new UserError(`There are already ${MAX_DASHBOARDS} dashboards. Delete one first.`, 'too-large');
  if (isDeepStrictEqual(earlier.dashboard, document)) return earlier;
  throw new UserError(
    `An earlier attempt did save this dashboard, as ${quote(id)}, but with other contents. Edit that one, or save yours as a copy.`,
    'conflict',
  );
}

function savedSince(current: Saved, revision: number | undefined, advice: string): UserError {
  return new UserError(
    `Someone else has saved this dashboard: it is at revision ${current.revision}, not ${revision}. ${advice}`,
    'conflict',
  );
}

/** Saves over `revision` only, so that of two people editing at once, neither loses work unawares. */
export async function updateDashboard(sql: Queries, id: string, revision: number, document: object): Promise<Saved> {
  const [saved] = await sql<Saved[]>`
    update dashboards set document = ${JSON.stringify(document)}::text::jsonb, revision = revision + 1, updated_ms = default
    where id = ${id} and revision = ${revision}
    returning id, revision, updated_ms as "updatedMs"`;
  if (saved) return saved;
  const current = await readDashboard(sql, id);
  const isRetry = current.revision === revision + 1 && isDeepStrictEqual(current.dashboard, document);
  if (isRetry) return current;
  throw savedSince(current, revision, 'Save yours as a copy, or discard it and edit theirs.');
}

/** With a `revision`, only if nobody has saved it since. */
export async function deleteDashboard(sql: Queries, id: string, revision?: number): Promise<void> {
  const { count } = await sql`
    delete from dashboards where id = ${id} and revision = coalesce(${revision ?? null}::int, revision)`;
  if (count === 0) throw savedSince(await readDashboard(sql, id), revision, 'Look at theirs before you delete it.');
}
