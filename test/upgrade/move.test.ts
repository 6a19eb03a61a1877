import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { PGlite } from '@electric-sql/pglite';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { packagePath } from '../../runtime/package.ts';
import { connect, type Sql } from '../../store/database.ts';
import { migrate } from '../../store/migrate.ts';
import { copyDatabase } from '../../store/move/copy-database.ts';
import { listTables } from '../../store/move/tables.ts';
import { Postgres } from '../support/postgres.ts';
import { fleetflame, temporaryFolder } from '../support/process.ts';
import { embeddedFolder } from '../support/server.ts';
import { askAgain, converted, embeddedFormat, readFixtures, restoredDatabase, startServerAt } from './fixture.ts';
import { expectToGoOn } from './going-on.ts';

const MIGRATIONS = packagePath('migrations');
const fixtures = readFixtures();
const fixture = fixtures[fixtures.length - 1];
let postgres: Postgres;

beforeAll(async () => {
  postgres = await Postgres.start();
});
afterAll(() => postgres.stop());

function open(url: string): Sql {
  const sql = connect({ url }, 1);
  onTestFinished(() => sql.end());
  return sql;
}

async function migrated(url: string): Promise<Sql> {
  const sql = open(url);
  await migrate(sql, MIGRATIONS);
  return sql;
}

const filled = async () => migrated(await restoredDatabase(fixture, postgres));
const copy = (source: Sql, target: Sql) => copyDatabase(source, target, MIGRATIONS, () => {});

/** Every table with a digest of its rows, and where each sequence stands. */
async function contentsOf(sql: Sql) {
  const tables = [];
  for (const table of await listTables(sql)) {
    const [rows] = await sql.unsafe(`select md5(string_agg(t::text, '' order by t::text)) from ${table.name} t`);
    tables.push({ ...table, ...rows });
  }
  return { tables, sequences: [...(await sql`select sequencename, last_value from pg_sequences order by 1`)] };
}

test('an embedded database gives the same answers once moved, and takes more windows', async () => {
  const data = await embeddedFolder();
  const embedded = await PGlite.create(join(data, 'postgres'));
  // A whole folder is too large to keep. These numbers decide whether a release's folder still opens.
  const format = await embeddedFormat(embedded);
  for (const released of fixtures) expect(format).toEqual(released.embeddedFormat);
  await embedded.exec(fixture.dump);
  await embedded.close();

  const before = await startServerAt(fixture, { data });
  await converted(before, fixture);
  expect(await askAgain(before, fixture)).toMatchObject(fixture.answers);
  await before.stop();

  const databaseUrl = await postgres.createDatabase();
  const moved = await fleetflame(['move', '--data', data, '--database-url', databaseUrl]);
  expect(moved).toMatchObject({ code: 0, stdout: expect.stringContaining('Moved.') });
  const after = await startServerAt(fixture, { databaseUrl, args: ['--summary-interval', '200ms'] });
  expect(await askAgain(after, fixture)).toMatchObject(fixture.answers);
  await expectToGoOn(after, fixture);
  await after.stop();
});

test('every row and sequence arrives, also of tables yet to be invented, and the source stays as it was', async () => {
  const [source, target] = [await filled(), await migrated(await postgres.createEmptyDatabase())];
  for (const sql of [source, target]) {
    await sql`create table "z parent" (id int generated always as identity primary key, body bytea, note text)`;
    await sql`create table a_child (id int references "z parent", twice int generated always as (id * 2) stored)`;
  }
  // More than a batch, by rows and by bytes.
  await source`
    insert into "z parent" (body, note)
    select convert_to((select string_agg(md5((n * i)::text), '') from generate_series(1, case when n < 5 then 30000 else 0 end) i), 'UTF8'),
      case when n % 2 = 0 then '' end
    from generate_series(1, 10100) n`;
  await source`insert into a_child values (10100), (null)`;
  const before = await contentsOf(source);
  await copy(source, target);
  expect(await contentsOf(target)).toEqual(before);
  expect(await contentsOf(source)).toEqual(before);
});

test('a move that fails part of the way leaves the target without a table', async () => {
  const [source, target] = [await filled(), open(await postgres.createEmptyDatabase())];
  await source`alter table name_blocks add column only_here int`;
  await expect(copy(source, target)).rejects.toThrow('only_here');
  expect([...(await target`select tablename from pg_tables where schemaname = 'public'`)]).toEqual([]);
});

test('a target that holds data, or a schema of another release, is refused', async () => {
  const [source, target] = [await filled(), await migrated(await postgres.createDatabase())];
  await target`update dashboards set revision = 2`;
  const before = await contentsOf(target);
  await expect(copy(source, target)).rejects.toThrow('already holds data, in the table dashboards');
  expect(await contentsOf(target)).toEqual(before);

  await target`insert into schema_migrations (name) values ('9999_later.sql')`;
  await expect(copy(source, target)).rejects.toThrow('The target database was migrated by a later release');
  await expect(copy(target, source)).rejects.toThrow('The embedded database was migrated by a later release');
  await source`delete from schema_migrations where name like '0002%'`;
  await expect(copy(source, target)).rejects.toThrow('is from an earlier release');
});

test('a mistyped folder is not taken for an empty database', async () => {
  const data = join(temporaryFolder(), 'typo');
  const result = await fleetflame(['move', '--data', data, '--database-url', postgres.superuserUrl]);
  expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('There is no embedded database in') });
  expect(existsSync(data)).toBe(false);
});
