import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { sendJson } from '../../cli/api-client.ts';
import { packagePath } from '../../runtime/package.ts';
import { condaPackage } from '../../scripts/conda.ts';
import { connect } from '../../store/database.ts';
import { RawStream } from '../fleet/raw-stream.ts';
import { Postgres } from '../support/postgres.ts';
import { Process, temporaryFolder } from '../support/process.ts';
import { startReceivers } from '../support/receivers.ts';
import { writeSlowCart } from '../support/served.ts';
import { ask, readFixtures, restoredDatabase, startServerAt } from '../upgrade/fixture.ts';

const FOLDER = packagePath('test', 'interop', 'schemathesis');
const CHECKS = [
  'not_a_server_error',
  'status_code_conformance',
  'content_type_conformance',
  'response_headers_conformance',
  'response_schema_conformance',
];
/** Set these for a deeper run. */
const { SCHEMATHESIS_EXAMPLES = '15', SCHEMATHESIS_SEED = '1' } = process.env;

const cwd = temporaryFolder();

async function run(command: string, args: string[], more = {}): Promise<string> {
  const env = { SCHEMATHESIS_HOOKS: join(FOLDER, 'hooks.py'), PYTHONDONTWRITEBYTECODE: '1', ...more };
  const started = new Process(command, args, { cwd, env });
  expect(await started.exited, started.stdout + started.stderr).toBe(0);
  return started.stdout;
}

test('Schemathesis finds no 5xx, and no reply outside the OpenAPI document', { timeout: 1_200_000 }, async () => {
  const bin = join(await condaPackage('schemathesis', 'python=3.12'), 'bin');
  await run(join(bin, 'pip'), ['install', '--quiet', '--requirement', join(FOLDER, 'requirements.txt')]);
  const [fixture] = readFixtures().slice(-1);
  const postgres = await Postgres.start();
  const databaseUrl = await restoredDatabase(fixture, postgres);
  const server = await startServerAt(fixture, { databaseUrl });
  const sql = connect({ url: databaseUrl }, 1);
  await writeSlowCart(sql, 'cart', fixture.nowMs - 120_000, 6);
  await sql.end();
  const receivers = await startReceivers('');
  const CHANNEL_URL = `${receivers.url}/slack`;
  for (const name of ['chat', 'spare'])
    await sendJson(server, 'PUT', `channels/${name}`, { format: 'chat', url: CHANNEL_URL });
  await sendJson(server, 'POST', 'services/shop/notes', { text: 'Deployed' });
  await server.import('main 1', { service: 'spare' });
  await sendJson(server, 'POST', 'tokens', { name: 'spare', scope: 'read' });
  const stream = await RawStream.open(server.grpcAddress, { token: server.token });
  stream.write({ case: 'attachRequest', value: { service: 'refused', endsTurn: true, death: { pid: 7 } } });
  await stream.next((reply) => reply.case === 'attachAnswer');
  stream.connection.close();

  const authorization = `Bearer ${server.token}`;
  const args = [
    ...['--config-file', join(FOLDER, 'schemathesis.toml'), 'run', `${server.url}/openapi.json`],
    ...['--header', `Authorization: ${authorization}`, '--checks', CHECKS.join(',')],
    ...['--max-examples', SCHEMATHESIS_EXAMPLES, '--seed', SCHEMATHESIS_SEED, '--no-shrink', '--no-color'],
  ];
  const report = await run(join(bin, 'schemathesis'), args, { CHANNEL_URL });
  if (process.env.SCHEMATHESIS_EXAMPLES) console.log(report);

  // Refusals alone would leave the schema of a route's answer untried.
  const { paths } = await (await fetch(`${server.url}/openapi.json`, { headers: { authorization } })).json();
  const routes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.keys(methods).map((method) => `${method.toUpperCase()} ${path}`),
  );
  const succeeded = new Set(readFileSync(join(cwd, 'succeeded.txt'), 'utf8').split('\n'));
  expect(routes.length).toBeGreaterThan(40);
  expect(routes.filter((route) => !succeeded.has(route) && route !== 'GET /openapi.json')).toEqual([]);
  // It had its token and its data to the end.
  expect(await ask(server, 'services')).toMatchObject({
    services: expect.arrayContaining([expect.objectContaining({ name: 'shop' })]),
  });
  await server.stop();
  receivers.stop();
  await postgres.stop();
});
