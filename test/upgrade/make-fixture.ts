// Run once for each release, after a build: npx tsx test/upgrade/make-fixture.ts
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { PGlite } from '@electric-sql/pglite';
import { MINUTE_MS } from '../../profile/time.ts';
import { VERSION } from '../../runtime/package.ts';
import { connect } from '../../store/database.ts';
import { listTables } from '../../store/move/tables.ts';
import { Postgres, postgresProgram } from '../support/postgres.ts';
import { embeddedFormat, fixturePath, migrationChecksums, startServerAt, writeFixture } from './fixture.ts';
import { fleetAt, LAST_VISIT_MS, writeHistory } from './history.ts';
import { recordAnswers } from './questions.ts';

async function checkEveryTableIsUsed(url: string): Promise<void> {
  const sql = connect({ url }, 1);
  for (const { name, partitionClause } of await listTables(sql)) {
    if (partitionClause || (await sql.unsafe(`select from ${name} limit 1`)).length > 0) continue;
    throw new Error(`The table ${name} is empty. Have history.ts fill it, and questions.ts read it.`);
  }
  await sql.end();
}

/** Plain SQL that any client can run, without the commands that only psql knows. */
function dumpOf(url: string): string {
  const flags = ['--no-owner', '--no-privileges', '--rows-per-insert=500'];
  const text = execFileSync(postgresProgram('pg_dump'), [...flags, url], { encoding: 'utf8', maxBuffer: 64 << 20 });
  return text.replace(/^(\\(un)?restrict |--).*\n/gm, '');
}

if (existsSync(fixturePath(VERSION))) {
  throw new Error(`${fixturePath(VERSION)} exists. Raise the version; or, if this one is not released, delete it.`);
}
const postgres = await Postgres.start();
const databaseUrl = await postgres.createDatabase();
const tokens = await writeHistory(databaseUrl);
await checkEveryTableIsUsed(databaseUrl);
// Late enough that the last host has fallen silent, as it will be whenever a test asks.
const nowMs = LAST_VISIT_MS + 10 * MINUTE_MS;
const server = await startServerAt({ nowMs, tokens }, { databaseUrl, role: 'query' });
const answers = await recordAnswers(server);
await server.stop();
const [{ service, runId, sequence, type }] = fleetAt(LAST_VISIT_MS);
const embedded = await PGlite.create();
writeFixture({
  ...{ version: VERSION, nowMs, migrations: migrationChecksums(), embeddedFormat: await embeddedFormat(embedded) },
  ...{ tokens, sent: { service, runId, sequence, type }, answers, dump: dumpOf(databaseUrl) },
});
await embedded.close();
await postgres.stop();
console.log(`Wrote ${fixturePath(VERSION)}.`);
