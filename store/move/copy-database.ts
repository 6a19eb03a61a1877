import { UserError } from '../../profile/errors.ts';
import type { Queries, Sql } from '../database.ts';
import { appliedMigrations, applyMigrations, migrationNames, missingMigrations } from '../migrate.ts';
import { copyRows } from './copy-rows.ts';
import { listTables, type Table } from './tables.ts';

/** Rows are copied as they are, so both sides must have just the tables and columns of this release. */
async function checkSchema(sql: Queries, folder: string, side: string): Promise<void> {
  const known = migrationNames(folder);
  if ((await appliedMigrations(sql)).some((name) => !known.includes(name))) {
    throw new UserError(`The ${side} was migrated by a later release. Move with that release.`);
  }
  if ((await missingMigrations(sql, folder)).length > 0) {
    throw new UserError(
      `The ${side} is from an earlier release. Run "fleetflame migrate" on its --data first, with DATABASE_URL unset.`,
    );
  }
}

/** Removes the rows that migrations put in, known by their transaction. Any other row is someone's data. */
async function clearUnused(target: Queries, tables: Table[]): Promise<void> {
  const names = tables.map(({ name }) => name).join(', ');
  await target.unsafe(`lock table ${names}`);
  for (const { name } of tables) {
    const rows = await target.unsafe(
      `select from ${name} where xmin::text not in (select xmin::text from schema_migrations) limit 1`,
    );
    if (rows.length === 0) continue;
    throw new UserError(
      `The target database already holds data, in the table ${name}. Move into a new one, before any service starts on it.`,
    );
  }
  await target.unsafe(`truncate ${names}`);
}

async function copySequences(source: Queries, target: Queries): Promise<void> {
  const sequences = await source<{ name: string; value: string }[]>`
    select quote_ident(sequencename) as name, last_value::text as value from pg_sequences
    where schemaname = current_schema() and last_value is not null`;
  for (const { name, value } of sequences) await target`select setval(${name}::text::regclass, ${value}::text::bigint)`;
}

/** Copies all of a database into an unused one, in one transaction. It only reads the source. */
export function copyDatabase(
  sourcePool: Sql,
  targetPool: Sql,
  migrationsFolder: string,
  onCopied: (table: string, rows: number) => void,
): Promise<void> {
  return sourcePool.begin('isolation level repeatable read read only', async (source) => {
    await checkSchema(source, migrationsFolder, 'embedded database');
    // A batch of few rows must be fetched by place, not by reading its whole table again.
    await source`set local enable_seqscan = off`;
    const tables = await listTables(source);
    await targetPool.begin(async (target) => {
      await target`set local idle_in_transaction_session_timeout = '5min'`;
      await applyMigrations(target, migrationsFolder);
      await checkSchema(target, migrationsFolder, 'target database');
      const wholeTables = tables.filter(({ partitionClause }) => !partitionClause);
      await clearUnused(target, wholeTables);
      for (const table of tables) {
        if (table.partitionClause)
          await target.unsafe(`create table if not exists ${table.name} ${table.partitionClause}`);
        if (table.holdsRows) onCopied(table.name, await copyRows(source, target, table));
      }
      await copySequences(source, target);
      await target.unsafe(`analyze ${wholeTables.map(({ name }) => name).join(', ')}`);
    });
  });
}
