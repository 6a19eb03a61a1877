import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { UserError } from '../profile/errors.ts';
import { codeOf, type Queries, type Sql } from './database.ts';

const MIGRATION_LOCK = 0x666c6d67;
const OLDEST_POSTGRES = 14;
const INSUFFICIENT_PRIVILEGE = '42501';

export function migrationNames(folder: string): string[] {
  return readdirSync(folder)
    .filter((name) => name.endsWith('.sql'))
    .sort();
}

export async function appliedMigrations(sql: Queries): Promise<string[]> {
  const [{ exists }] = await sql<{ exists: boolean }[]>`
    select exists (select from pg_tables where schemaname = current_schema() and tablename = 'schema_migrations')`;
  const rows = exists ? await sql<{ name: string }[]>`select name from schema_migrations` : [];
  return rows.map(({ name }) => name);
}

export async function missingMigrations(sql: Queries, folder: string): Promise<string[]> {
  const applied = await appliedMigrations(sql);
  return migrationNames(folder).filter((name) => !applied.includes(name));
}

/** Applies missing migrations in the caller's transaction, and keeps other processes from doing so until it ends. */
export async function applyMigrations(sql: Queries, folder: string): Promise<string[]> {
  const [{ major }] = await sql<{ major: number }[]>`
    select current_setting('server_version_num')::int / 10000 as major`;
  if (major < OLDEST_POSTGRES) throw new UserError(`Postgres ${major} is too old. Use ${OLDEST_POSTGRES} or later.`);
  try {
    await sql`select pg_advisory_xact_lock(${MIGRATION_LOCK})`;
    await sql`create table if not exists schema_migrations (name text primary key, applied_at timestamptz default now())`;
    const names = await missingMigrations(sql, folder);
    for (const name of names) {
      await sql.unsafe(readFileSync(join(folder, name), 'utf8')).simple();
      await sql`insert into schema_migrations (name) values (${name})`;
    }
    return names;
  } catch (error) {
    if (codeOf(error) !== INSUFFICIENT_PRIVILEGE) throw error;
    throw new UserError('The user in DATABASE_URL may not create tables. Make it the owner of the database.');
  }
}

/**
 * Applies missing migrations in one transaction, and returns their names. Processes that start together take turns.
 * Migrations from a later release are ignored: they keep this one working.
 */
export async function migrate(pool: Sql, folder: string): Promise<string[]> {
  if ((await missingMigrations(pool, folder)).length === 0) return [];
  return pool.begin((sql) => applyMigrations(sql, folder));
}
