import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { DAY_MS } from '../../profile/time.ts';
import { decodeNames } from '../../store/codecs/name-blob.ts';
import { connect, type Sql } from '../../store/database.ts';
import { findService } from '../../store/services.ts';
import { MAX_NEW_POOLS } from '../../store/write/new-names.ts';
import { Postgres } from '../support/postgres.ts';
import { type Server, startServer } from '../support/server.ts';
import { deliver, Host } from './host.ts';
import { RawStream } from './raw-stream.ts';
import { BY_INSTANCE, expectStored, storedTable, summarised } from './stored.ts';
import { distinctStacks, newRunId, PAST_HOUR_MS, PERIOD_NS, tableOf, windowOf } from './windows.ts';

const SERIES_QUOTA = 100;
const STACK_QUOTA = 500;
const FUNCTION_QUOTA = 300;
const MEMORY_BYTES = 1 << 20;
let server: Server;
let sql: Sql;

beforeAll(async () => {
  const databaseUrl = await (await Postgres.start()).createDatabase();
  const quotas = ['--series-quota', SERIES_QUOTA, '--stack-quota', STACK_QUOTA, '--function-quota', FUNCTION_QUOTA];
  const args = [...quotas, '--ingest-memory', `${MEMORY_BYTES}B`, '--summary-interval', '200ms'].map(String);
  server = await startServer({ databaseUrl, args });
  sql = connect({ url: databaseUrl }, 2);
});
afterAll(() => sql.end());

async function expectSpared(service: string) {
  const window = windowOf(service, distinctStacks('fresh', 20));
  await deliver(server.grpcAddress, [window]);
  await expectStored(server, sql, [window]);
}

/** Each function's own samples, which windows and summaries must agree on. */
async function selfSamples(service: string) {
  await summarised(sql, service);
  const table = await storedTable(server, service);
  expect(await storedTable(server, service, BY_INSTANCE)).toEqual(table);
  const { '[over quota]': overQuota = [0], ...named } = table;
  const total = Object.values(named).reduce((sum, [self]) => sum + self, 0);
  return { named: total / PERIOD_NS, overQuota: overQuota[0] / PERIOD_NS };
}

describe('a quota keeps the weight of the excess and spares other services', () => {
  test('on series', async () => {
    const windows = Array.from({ length: SERIES_QUOTA + 15 }, () => windowOf('many-series', { 'main;work': 2 }));
    await deliver(server.grpcAddress, windows);
    expect(await storedTable(server, 'many-series')).toEqual(tableOf(windows));
    expect(await storedTable(server, 'many-series', 'over_quota="true"')).toEqual(tableOf(windows.slice(0, 15)));
    await expectSpared('beside-series');
  });

  test('on stacks', async () => {
    const stream = await RawStream.open(server.grpcAddress);
    const pairs = (from: number, count: number) =>
      Object.fromEntries(Array.from({ length: count }, (_, i) => [`a${Math.floor((from + i) / 30)};b${i % 30}`, 1]));
    const flaggedBefore = await server.metric('fleetflame_ingest_over_quota_windows_total');
    await stream.send(windowOf('many-stacks', pairs(0, 600)));
    expect(await stream.send(windowOf('many-stacks', { ...pairs(0, 10), ...pairs(600, 50) }))).toMatchObject({
      outcome: 'STORED',
      asked: 50,
    });
    expect(await selfSamples('many-stacks')).toEqual({ named: STACK_QUOTA + 10, overQuota: 100 + 50 });
    expect(await server.metric('fleetflame_ingest_over_quota_windows_total')).toBe(flaggedBefore + 2);
    await expectSpared('beside-stacks');
  });

  test('on function names', async () => {
    await deliver(server.grpcAddress, [windowOf('many-names', distinctStacks('generated', 400))]);
    // One of the names is that of the root.
    expect(await selfSamples('many-names')).toEqual({ named: FUNCTION_QUOTA - 1, overQuota: 101 });
    await expectSpared('beside-names');
  });

  test("on thread pools, whose names also end before a request's text, whatever the daemon sent", async () => {
    const letters = (index: number) => String.fromCharCode(97 + (index % 20), 97 + Math.floor(index / 20));
    const threads = [
      ...['ann', 'bob'].map((user) => `query-N [GET /account?user=${user}]`),
      'exact-7 [GET /account?user=cy]',
      ...Array.from({ length: MAX_NEW_POOLS + 9 }, (_, index) => `job-${letters(index)}`),
    ];
    const samples = Object.fromEntries(threads.map((thread) => [`[thread: ${thread}];work`, 1]));
    await deliver(server.grpcAddress, [windowOf('many-pools', samples)]);
    const query = new URLSearchParams({ query: 'cpu{service_name="many-pools"}', from: String(PAST_HOUR_MS) });
    const lines = (await (await fetch(`${server.url}/api/v1/export?${query}`)).text()).trim().split('\n');
    expect(lines.filter((line) => !line.includes('job-')).sort()).toEqual([
      `[thread: exact-7];work ${PERIOD_NS}`,
      `[thread: over quota];work ${10 * PERIOD_NS}`,
      `[thread: query-N];work ${2 * PERIOD_NS}`,
    ]);
    expect(lines).toHaveLength(MAX_NEW_POOLS + 2);
    const blocks = await sql`select names from name_blocks`;
    expect(JSON.stringify(blocks.map(({ names }) => decodeNames(names)))).not.toContain('account');
  });

  test('for one day only: names that it refused come back the next', async () => {
    const samples = distinctStacks('generated', 400);
    await deliver(server.grpcAddress, [windowOf('recovers', samples, { startMs: PAST_HOUR_MS - DAY_MS })]);
    const today = windowOf('recovers', samples);
    await deliver(server.grpcAddress, [today]);
    const table = await storedTable(server, 'recovers', '', { from: PAST_HOUR_MS, to: PAST_HOUR_MS + 1 });
    expect(table).toEqual(tableOf([today]));
  });
});

test('a label with too many values stops splitting summaries, and can still be selected', async () => {
  const windows = Array.from({ length: 95 }, (_, i) =>
    windowOf('tenants', { 'main;work': i + 1 }, { labels: { tenant: `t${i}`, env: i % 2 ? 'prod' : 'test' } }),
  );
  await deliver(server.grpcAddress, windows);
  await expectStored(server, sql, windows);
  expect((await findService(sql, 'tenants'))?.instanceLabels).toEqual(['tenant']);
  expect(await storedTable(server, 'tenants', 'tenant=~"t3|t90"')).toEqual(tableOf([windows[3], windows[90]]));
  expect(await storedTable(server, 'tenants', 'env="prod"')).toEqual(tableOf(windows.filter((_, i) => i % 2)));
});

describe('back-pressure', () => {
  /** Holds up a service's commits, as a slow database would, until the function that it returns is called. */
  async function stall(service: string) {
    const connection = await sql.reserve();
    await connection`begin`;
    await connection`select from services where name = ${service} for update`;
    return () => connection`rollback`.then(() => connection.release());
  }

  test("puts a stalled service's daemons off within the memory limit, serves other services, and loses nothing", async () => {
    const runId = newRunId();
    const windows = Array.from({ length: 129 }, (_, sequence) =>
      windowOf('stalled', distinctStacks('work', 250), { runId, sequence }),
    );
    await deliver(server.grpcAddress, windows.slice(128));
    const resume = await stall('stalled');
    const hosts = Array.from({ length: 8 }, () => new Host(server.grpcAddress));
    onTestFinished(async () => void (await Promise.all(hosts.map(({ client }) => client.stop()))));
    try {
      for (const [i, host] of hosts.entries()) host.send(...windows.slice(i * 16, i * 16 + 16));
      await expect.poll(() => server.metric('fleetflame_ingest_windows_total', 'retry')).toBeGreaterThan(60);
      const heldBytes = await server.metric('fleetflame_ingest_held_bytes');
      expect(heldBytes).toBeGreaterThan(0);
      expect(heldBytes).toBeLessThan(MEMORY_BYTES);
      const stream = await RawStream.open(server.grpcAddress);
      expect(await stream.send(windows[0])).toMatchObject({ outcome: 'RETRY', reason: 'Ingest is busy.' });
      expect(await stream.send(windowOf('beside-stalled', { 'main;work': 1 }))).toMatchObject({ outcome: 'STORED' });
    } finally {
      await resume();
    }
    await Promise.all(hosts.map((host) => host.delivered()));
    await expectStored(server, sql, windows);
  });

  test('asks a cold fleet for no more stacks than it can hold', async () => {
    const stacksBefore = await server.metric('fleetflame_ingest_stacks_received_total');
    // Together, the stacks of these windows take several times the memory that there is.
    const windows = Array.from({ length: 20 }, () => windowOf('cold', distinctStacks('long'.repeat(100), 250)));
    await Promise.all(windows.map((window) => deliver(server.grpcAddress, [window])));
    await expectStored(server, sql, windows);
    expect(await server.metric('fleetflame_ingest_stacks_received_total')).toBeLessThanOrEqual(stacksBefore + 500);
  });

  test('rejects a window whose stacks could never fit, naming the flag', async () => {
    const stream = await RawStream.open(server.grpcAddress);
    expect(await stream.send(windowOf('huge', distinctStacks('work', 5000)))).toMatchObject({
      outcome: 'REJECTED',
      reason: expect.stringContaining('--ingest-memory'),
    });
    await expect.poll(() => server.metric('fleetflame_ingest_held_bytes')).toBe(0);
  });
});
