import { afterAll, beforeAll, expect, test } from 'vitest';
import { TABLES_BY_SERVICE } from '../../store/citus/distribute.ts';
import { distributedTables } from '../../store/citus/nodes.ts';
import { fleetflame } from '../support/process.ts';
import { askAgain, converted, readFixtures, restoredDatabase, startServerAt } from '../upgrade/fixture.ts';
import { expectToGoOn } from '../upgrade/going-on.ts';
import { Cluster, withSql } from './cluster.ts';

let cluster: Cluster;

beforeAll(async () => {
  cluster = await Cluster.connect();
});
afterAll(() => cluster.stop());

const distribute = (url: string) => fleetflame(['migrate', '--distribute', '--shards=4', '--database-url', url]);
const refusal = (text: string) => ({ code: 1, stderr: expect.stringContaining(text) });

test('a filled database is spread, also by a run that goes on after a failure, and gives the same answers', async () => {
  const fixture = readFixtures().at(-1);
  const databaseUrl = await restoredDatabase(fixture, cluster);
  const before = await startServerAt(fixture, { databaseUrl });
  await converted(before, fixture);
  expect(await distribute(databaseUrl)).toMatchObject(refusal('Stop ingest, query and worker'));
  await before.stop();

  // Citus refuses a table with a key that lacks the service.
  await withSql(databaseUrl, (sql) => sql`alter table series add constraint obstacle unique (id)`);
  expect(await distribute(databaseUrl)).toMatchObject(refusal('run the command again'));
  expect(await fleetflame(['worker', '--database-url', databaseUrl])).toMatchObject(refusal('only partly spread'));
  await withSql(databaseUrl, (sql) => sql`alter table series drop constraint obstacle`);
  const resumed = await distribute(databaseUrl);
  expect(resumed).toMatchObject({ code: 0, stderr: expect.stringMatching(/^series is spread/) });

  const server = await startServerAt(fixture, { databaseUrl, args: ['--summary-interval', '200ms'] });
  expect(await distribute(databaseUrl)).toMatchObject({ code: 0, stdout: expect.stringContaining('already spread') });
  expect(await askAgain(server, fixture)).toMatchObject(fixture.answers);
  await expectToGoOn(server, fixture);
  await server.stop();

  await withSql(databaseUrl, async (sql) => {
    const spread = await distributedTables(sql);
    expect(spread).toEqual(expect.arrayContaining(TABLES_BY_SERVICE));
    const withService = await sql`
      select table_name as name from information_schema.columns where table_schema = 'public' and column_name = 'service_id'`;
    const left = withService.map(({ name }) => name).filter((name) => !spread.includes(name));
    expect(left.sort()).toEqual(['finding_looks', 'findings', 'notes', 'service_names']);
    expect(await sql`select pg_relation_size('series') as bytes`).toEqual([{ bytes: 0 }]);
  });
});

test('a database with no worker or no Citus is refused with what to do', async () => {
  const url = await cluster.createEmptyDatabase([]);
  expect(await distribute(url)).toMatchObject(refusal('citus_add_node'));
  await cluster.on(cluster.coordinator, url, (sql) => sql`drop extension citus cascade`);
  expect(await distribute(url)).toMatchObject(refusal('create extension citus'));
  expect(await fleetflame(['migrate', '--distribute'])).toMatchObject(refusal('needs DATABASE_URL'));
});
