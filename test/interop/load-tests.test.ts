import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { packagePath } from '../../runtime/package.ts';
import type { FunctionsAnswer } from '../../services/query/api/functions-schema.ts';
import { condaPackage } from '../support/conda.ts';
import { Postgres } from '../support/postgres.ts';
import { Process } from '../support/process.ts';
import { type Server, startServer } from '../support/server.ts';

const THRESHOLDS_CROSSED = 99;
const TOKEN = 'the token of the load test';
const SHORT_FORM = {
  ...{ LOAD_HOSTS: '3', LOAD_JVMS_PER_HOST: '2', LOAD_WINDOWS: '5', LOAD_WINDOW_MS: '1000', LOAD_SERVICES: '2' },
  ...{ LOAD_STACKS: '200', LOAD_SAMPLES: '300', LOAD_QUERIES_PER_READER: '12' },
  ...{ LOAD_ACK_P99_MS: '0', LOAD_QUERY_P95_MS: '0', LOAD_TOKEN: TOKEN },
};
let k6: string;
let postgres: Postgres;
let server: Server;

beforeAll(async () => {
  k6 = join(await condaPackage('k6-1', 'k6=1'), 'bin/k6');
  postgres = await Postgres.start();
  const databaseUrl = await postgres.createDatabase();
  server = await startServer({
    databaseUrl,
    token: TOKEN,
    args: ['--summary-interval', '1s', '--max-stream-age', '3s'],
  });
});

async function runK6(env: NodeJS.ProcessEnv) {
  const flags = ['--quiet', '--no-usage-report', '--address', ''];
  const run = new Process(k6, ['run', ...flags, packagePath('load-tests/fleet.ts')], {
    env: { ...SHORT_FORM, LOAD_URL: server.url, LOAD_SERVER: server.grpcAddress, ...env },
  });
  return { code: await run.exited, output: run.stdout + run.stderr };
}

test('the short form stores all that it sends, across drained streams, and every query is answered', async () => {
  const { code, output } = await runK6({});
  expect(code, output).toBe(0);
  expect((await server.get<FunctionsAnswer>('functions', { query: 'cpu' })).samples).toBe(3 * 2 * 5 * 300);
  expect(await server.metric('fleetflame_query_seconds_count', 'outcome="answered"')).toBeGreaterThan(24);
});

test('it fails when the totals do not match', async () => {
  // This query service has a database of its own, which the windows never reach.
  const elsewhere = await startServer({ role: 'query', databaseUrl: await postgres.createDatabase() });
  const { code, output } = await runK6({ LOAD_URL: elsewhere.url, LOAD_WINDOWS: '1', LOAD_QUERIES_PER_READER: '1' });
  expect(code, output).toBe(THRESHOLDS_CROSSED);
  expect(output).toContain("thresholds on metrics 'checks' have been crossed");
});
