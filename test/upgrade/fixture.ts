import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { gunzipSync, gzipSync } from 'node:zlib';
import type { PGlite } from '@electric-sql/pglite';
import type { WindowHeader } from '../../agent/host/stream/window.ts';
import { callApi } from '../../cli/api-client.ts';
import { packagePath } from '../../runtime/package.ts';
import { connect } from '../../store/database.ts';
import { migrationNames } from '../../store/migrate.ts';
import type { Postgres } from '../support/postgres.ts';
import { waitUntil } from '../support/process.ts';
import { type Server, type ServerOptions, startServer } from '../support/server.ts';

/** A database that a release wrote, and what that release said of it. */
export interface Fixture {
  version: string;
  /** The server's clock when it answered. */
  nowMs: number;
  /** The SHA-256 of each migration, by name. */
  migrations: Record<string, string>;
  embeddedFormat: EmbeddedFormat;
  /** Those of this database alone. The one for ingest is limited to `sent.service`. */
  tokens: Record<'admin' | 'ingest' | 'revoked', string>;
  /** One of the windows that it holds. */
  sent: Pick<WindowHeader, 'service' | 'runId' | 'sequence' | 'type'>;
  /** By route and parameters. */
  answers: Record<string, unknown>;
  /** From pg_dump. */
  dump: string;
}

/** Postgres opens only files whose versions are its own. */
export interface EmbeddedFormat {
  control: number;
  catalog: number;
}

const FOLDER = packagePath('test', 'upgrade', 'fixtures');
const SUFFIX = '.json.gz';

/** The JVM in the fixture of 0.1.0 was reported with no labels and no control, as no released daemon does. */
function withoutMadeUpReach(fixture: Fixture): Fixture {
  if (fixture.version !== '0.1.0') return fixture;
  for (const rule of (fixture.answers.rules as { rules: object[] }).rules) {
    Object.assign(rule, { jvmCount: 0, standings: [] });
  }
  return fixture;
}

/** Oldest first. */
export function readFixtures(): Fixture[] {
  return readdirSync(FOLDER)
    .sort(new Intl.Collator('en', { numeric: true }).compare)
    .map((name) => JSON.parse(gunzipSync(readFileSync(`${FOLDER}/${name}`)).toString()))
    .map(withoutMadeUpReach);
}

export function fixturePath(version: string): string {
  return `${FOLDER}/${version}${SUFFIX}`;
}

export function writeFixture(fixture: Fixture): void {
  writeFileSync(fixturePath(fixture.version), gzipSync(JSON.stringify(fixture), { level: 9 }));
}

export function migrationChecksums(): Record<string, string> {
  const checksum = (name: string): string =>
    createHash('sha256')
      .update(readFileSync(packagePath('migrations', name)))
      .digest('hex');
  return Object.fromEntries(migrationNames(packagePath('migrations')).map((name) => [name, checksum(name)]));
}

export async function embeddedFormat(database: PGlite): Promise<EmbeddedFormat> {
  const { rows } = await database.query<EmbeddedFormat>(
    'select pg_control_version as control, catalog_version_no as catalog from pg_control_system()',
  );
  return rows[0];
}

/** The URL of a new database that holds the fixture. */
export async function restoredDatabase({ dump }: Fixture, postgres: Postgres): Promise<string> {
  const url = await postgres.createEmptyDatabase();
  const sql = connect({ url }, 1);
  await sql.unsafe(dump).simple();
  await sql.end();
  return url;
}

/** A server whose clock starts at `nowMs`; Postgres keeps the real time. It knows only the database's tokens. */
export function startServerAt(
  { nowMs, tokens }: { nowMs: number; tokens?: Fixture['tokens'] },
  options: ServerOptions,
): Promise<Server> {
  const preload = JSON.stringify(packagePath('test', 'upgrade', 'shifted-clock.cjs'));
  const env = { NODE_OPTIONS: `--require ${preload}`, CLOCK_SHIFT_MS: String(nowMs - Date.now()) };
  return startServer({ ...options, token: tokens?.admin, env: { ...env, FLEETFLAME_ADMIN_TOKEN: '' } });
}

export async function ask(server: Server, question: string): Promise<unknown> {
  const response = await callApi(server, question, {});
  return response.headers.get('content-type')?.startsWith('application/json') ? response.json() : response.text();
}

/** Waits until the server's worker has converted all history. */
export function converted(server: Server, { nowMs }: Fixture): Promise<void> {
  return waitUntil('history to be converted', async () => {
    const answers = await Promise.all(
      ['cpu', 'inuse_space'].map((query) => ask(server, `timeline?query=${query}&from=1&to=${nowMs}`)),
    );
    return !JSON.stringify(answers).includes('converted');
  });
}

/** What a server now answers to the fixture's questions. */
export async function askAgain(server: Server, { answers }: Fixture): Promise<Fixture['answers']> {
  const again: Fixture['answers'] = {};
  for (const question of Object.keys(answers)) again[question] = await ask(server, question);
  return again;
}
