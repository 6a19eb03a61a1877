import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { DAY_MS, MINUTE_MS } from '../../profile/time.ts';
import { packagePath } from '../../runtime/package.ts';
import { expire } from '../../services/worker/expire.ts';
import { connect } from '../../store/database.ts';
import { Converter } from '../../store/format1/convert.ts';
import { migrate } from '../../store/migrate.ts';
import { SampleReader } from '../../store/read/sample-reader.ts';
import { listServices } from '../../store/services.ts';
import { listWindows } from '../../store/windows.ts';
import { deliver } from '../fleet/host.ts';
import { PERIOD_NS, windowOf } from '../fleet/windows.ts';
import { Postgres, postgresProgram } from '../support/postgres.ts';
import { temporaryFolder } from '../support/process.ts';
import {
  ask,
  askAgain,
  converted,
  migrationChecksums,
  readFixtures,
  restoredDatabase,
  startServerAt,
} from './fixture.ts';
import { expectToGoOn } from './going-on.ts';

let postgres: Postgres;
beforeAll(async () => {
  postgres = await Postgres.start();
});
afterAll(() => postgres.stop());

describe.each(readFixtures())('a database of release $version', (fixture) => {
  test('was made by migrations that have not been edited since', () => {
    expect(migrationChecksums()).toMatchObject(fixture.migrations);
  });

  test('gives the same answers once migrated, dumped and restored, and takes more windows', async () => {
    const upgradedUrl = await restoredDatabase(fixture, postgres);
    await postgres.migrate(upgradedUrl);

    const [file, databaseUrl] = [join(temporaryFolder(), 'fleetflame.dump'), await postgres.createEmptyDatabase()];
    execFileSync(postgresProgram('pg_dump'), ['--format=custom', '--extension=plpgsql', `--file=${file}`, upgradedUrl]);
    execFileSync(postgresProgram('pg_restore'), [
      '--no-owner',
      '--single-transaction',
      `--dbname=${databaseUrl}`,
      file,
    ]);
    await postgres.migrate(databaseUrl);
    const server = await startServerAt(fixture, { databaseUrl, args: ['--summary-interval', '200ms'] });
    await converted(server, fixture);
    // Answers may gain fields.
    expect(await askAgain(server, fixture)).toMatchObject(fixture.answers);
    await expectToGoOn(server, fixture);
    await server.stop();
  });
});

test('format 1 takes no more, and new windows are stored while answers say what is not yet converted', async () => {
  const [fixture] = readFixtures();
  const databaseUrl = await restoredDatabase(fixture, postgres);
  const sql = connect({ url: databaseUrl }, 2);
  onTestFinished(() => sql.end());
  // As a released worker that is between two statements.
  const [migrating] = await sql.begin(async (worker) => {
    await worker`update summary_progress set revision = revision`;
    const started = migrate(sql, packagePath('migrations'));
    await expect.poll(() => worker`select from pg_locks where not granted`).toHaveLength(1);
    await worker`delete from summaries where false`;
    return [{ started }];
  });
  await migrating.started;
  await postgres.migrate(databaseUrl);
  for (const table of ['stacks', 'windows', 'functions'])
    await expect(sql`select from ${sql(table)}`).rejects.toThrow('does not exist');

  const [ingest, query] = await Promise.all(
    ['ingest', 'query'].map((role) => startServerAt(fixture, { databaseUrl, role })),
  );
  const { service } = fixture.sent;
  const startMs = fixture.nowMs + MINUTE_MS;
  await deliver(ingest.grpcAddress, [windowOf(service, { 'main;next': 3 }, { startMs })], fixture.tokens.ingest);
  const table = (from) => ask(query, `functions?query=cpu{service_name="${service}"}&from=${from}&to=${startMs + 1}`);
  const notConverted = expect.arrayContaining([expect.stringContaining('not yet converted')]);
  const fresh = await table(startMs);
  expect(fresh.total).toBe(3 * PERIOD_NS);
  expect(fresh.warnings).not.toEqual(notConverted);
  expect(await table(startMs - DAY_MS)).toMatchObject({ warnings: notConverted });

  // As workers that are killed after each step, two at a time.
  for (let hasMore = true; hasMore; )
    hasMore = (await Promise.all([1, 2].map(() => new Converter(sql).step()))).includes(true);
  expect(await sql`select day from format1_windows union all select day from format1_stacks`).toHaveLength(0);
  const ofHistory = Object.entries(fixture.answers).filter(([question]) =>
    /^(functions|flamegraph|function\/|export)/.test(question),
  );
  for (const [question, answer] of ofHistory) expect([await ask(query, question)]).toMatchObject([answer]);
  await Promise.all([ingest, query].map((server) => server.stop()));
});

test('a storage limit waits for the conversion, and windows whose names a failover lost keep their weight', async () => {
  const [fixture] = readFixtures();
  const url = await restoredDatabase(fixture, postgres);
  const sql = connect({ url }, 2);
  onTestFinished(() => sql.end());
  await sql`delete from functions where number > 2`;
  await sql`update services set function_count = least(function_count, 2)`;
  const [{ weight }] = await sql`select sum(weight) as weight from windows`;
  await postgres.migrate(url);

  const converter = new Converter(sql);
  while ((await listServices(sql)).every(({ unconvertedSerial }) => unconvertedSerial > 0)) await converter.step();
  await sql`update summary_progress set hours_until_ms = ${fixture.nowMs + 2 * DAY_MS}`;
  expect(await expire(sql, fixture.nowMs + 2 * DAY_MS, 1)).toMatch(/^The database is larger.*being converted/);

  await converter.run(() => false);
  const reader = new SampleReader(sql, 1 << 20);
  let total = 0;
  for (const { id, lastSerial } of await listServices(sql)) {
    const tree = await reader.tree(id, await listWindows(sql, { serviceId: id, throughSerial: lastSerial }, 1e6));
    for (const [, own] of tree.stacks()) total += own;
  }
  expect(total).toBe(weight);
});

test('windows read the same whichever step converts them, also after one has failed', async () => {
  const [fixture] = readFixtures();
  const url = await restoredDatabase(fixture, postgres);
  const sql = connect({ url }, 2);
  onTestFinished(() => sql.end());
  const [{ id, count }] = await sql`select id, last_serial as count from services where name = ${fixture.sent.service}`;
  const copies = Math.ceil(1500 / count);
  await sql`
    insert into windows
    select service_id, day, serial + copy * ${count}::int, series_id, start_ms, stored_ms, period, samples, failed_samples,
      dropped_samples, group_id, duration_ms, weight, entries
    from windows, generate_series(1, ${copies}::int) copy where service_id = ${id}`;
  await sql`update services set last_serial = last_serial * ${copies + 1}::int where id = ${id}`;
  await postgres.migrate(url);

  const converter = new Converter(sql);
  await sql.unsafe(`alter table segments add constraint refusal check (service_id <> ${id})`);
  await expect(converter.run(() => false)).rejects.toThrow('refusal');
  await sql`alter table segments drop constraint refusal`;
  await converter.run(() => false);
  const stacksOf = async (copy: number) => {
    const filter = { serviceId: id, afterSerial: copy * count, throughSerial: (copy + 1) * count };
    const tree = await new SampleReader(sql, 1 << 20).tree(id, await listWindows(sql, filter, count));
    return Object.fromEntries(Array.from(tree.stacks(), ([path, weight]) => [path.join(), weight]));
  };
  const newest = await stacksOf(copies);
  expect(Object.keys(newest).length).toBeGreaterThan(1);
  expect(await stacksOf(0)).toEqual(newest);
});
