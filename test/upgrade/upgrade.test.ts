import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { packagePath } from '../../runtime/package.ts';
import { connect } from '../../store/database.ts';
import { migrate } from '../../store/migrate.ts';
import { Postgres, postgresProgram } from '../support/postgres.ts';
import { temporaryFolder } from '../support/process.ts';
import { askAgain, migrationChecksums, readFixtures, restoredDatabase, startServerAt } from './fixture.ts';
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
    const sql = connect({ url: upgradedUrl }, 1);
    await migrate(sql, packagePath('migrations'));
    await sql.end();

    const [file, databaseUrl] = [join(temporaryFolder(), 'fleetflame.dump'), await postgres.createDatabase()];
    execFileSync(postgresProgram('pg_dump'), ['--format=custom', `--file=${file}`, upgradedUrl]);
    execFileSync(postgresProgram('pg_restore'), [
      '--no-owner',
      '--single-transaction',
      `--dbname=${databaseUrl}`,
      file,
    ]);
    const server = await startServerAt(fixture, { databaseUrl, args: ['--summary-interval', '200ms'] });
    // Answers may gain fields.
    expect(await askAgain(server, fixture)).toMatchObject(fixture.answers);
    await expectToGoOn(server, fixture);
    await server.stop();
  });
});
