import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { DAY_MS, floorTo, MINUTE_MS } from '../../profile/time.ts';
import { diff } from '../../services/query/views/diff.ts';
import { expire } from '../../services/worker/expire.ts';
import { newlyDeadlockedServiceIds } from '../../services/worker/findings/deadlocks.ts';
import { find } from '../../services/worker/findings/find.ts';
import { listFindings } from '../../store/compare/findings.ts';
import { connect } from '../../store/database.ts';
import { SampleReader } from '../../store/read/sample-reader.ts';
import { deleteService } from '../../store/retention.ts';
import { findService, listServices } from '../../store/services.ts';
import { Store } from '../server/store.ts';
import { Postgres } from '../support/postgres.ts';
import { writeServingFleet } from '../support/served.ts';
import { startServer } from '../support/server.ts';
import { SHOP, SLOWER, shopWith, USUAL, writeFleet } from './fleet.ts';

const fromMs = floorTo(Date.now(), 10 * MINUTE_MS) - 20 * MINUTE_MS;
const nowMs = fromMs + 20 * MINUTE_MS;
let postgres: Postgres;

beforeAll(async () => {
  postgres = await Postgres.start();
});
afterAll(() => postgres.stop());

async function newStore() {
  const store = await Store.create(postgres);
  onTestFinished(() => store.sql.end());
  const { sql } = store;
  const look = async (atMs: number) => {
    for (const { id } of await listServices(sql)) {
      const job = () =>
        find({ sql, samples: new SampleReader(sql, 1 << 24) }, { serviceId: id, intervalMs: 30_000 }, atMs);
      await Promise.all([job(), job()]);
    }
  };
  const findings = async () => (await listFindings(sql, { fromMs: 0, toMs: 2 ** 50, limit: 100 })).findings;
  return { store, sql, look, findings };
}

function writeVersion(sql, service, env, version, program, more = {}) {
  const startMs = fromMs + (version - 1) * 5 * MINUTE_MS;
  return writeFleet(sql, {
    service,
    name: env + version,
    labels: { env, version: `${version}` },
    jvms: 4,
    fromMs: startMs,
    windows: 6,
    program,
    ...more,
  });
}

test('a release that costs more than its predecessor in the same environment is reported once', async () => {
  const { store, sql, look, findings } = await newStore();
  for (const [env, version, program] of [
    ['prod', 1, USUAL],
    ['prod', 2, SLOWER],
    ['test', 1, SLOWER],
    ['test', 2, SLOWER],
    ['test', 3, USUAL],
  ]) {
    await writeVersion(sql, 'shop', env, version, program);
  }
  await look(nowMs);
  await writeVersion(sql, 'shop', 'prod', 2, SLOWER);
  await look(nowMs + 5 * MINUTE_MS);
  const [finding, ...others] = await findings();
  expect(others).toEqual([]);
  expect(finding.sentence).toMatch(
    /^shop 2 in prod costs more than 1: shop\.Tax\.rate costs about 0\.(19|2)\d* cores more for each JVM/,
  );
  expect((await diff(store.reader(), { ...finding.comparison, limit: 1 })).culprits).toMatchObject([
    { name: finding.culprit },
  ]);
});

test('in wall, a pool that idles more is no finding, and does not hide one', async () => {
  const { sql, look, findings } = await newStore();
  const resting = 'shop.Pool.getTask';
  const wall = { type: 'wall', idle: [resting] };
  for (const [service, program] of Object.entries({ larger: USUAL, slower: SLOWER })) {
    await writeVersion(sql, service, 'prod', 1, { ...USUAL, [resting]: 50_000 }, wall);
    await writeVersion(sql, service, 'prod', 2, { ...program, [resting]: 100_000 }, wall);
  }
  await look(nowMs);
  expect(await findings()).toMatchObject([{ service: 'slower', culprit: 'shop.Tax.rate' }]);
});

test('with counted requests, a release with another mix is not reported, and one with a dearer endpoint names it', async () => {
  const { store, sql, look, findings } = await newStore();
  for (const [service, json] of [
    ['mixed', 1],
    ['dearer', 3],
  ]) {
    const fleet = { service, jvms: 4, windows: 6 };
    await writeServingFleet(sql, { ...fleet, labels: { version: '1' }, fromMs, load: SHOP });
    const load = shopWith({ cart: 0.5, search: 4, json });
    await writeServingFleet(sql, { ...fleet, labels: { version: '2' }, fromMs: fromMs + 5 * MINUTE_MS, load });
  }
  await look(nowMs);
  const all = await findings();
  expect(all).toMatchObject([{ service: 'dearer', culprit: 'shop.Json.write', endpoint: 'GET /cart' }]);
  expect(all[0].sentence).toMatch(/That is in GET \/cart, where a request's cost changed by \+\d\d\.\d%\./);

  await store.work(nowMs + 10 * DAY_MS);
  await expire(sql, nowMs + 10 * DAY_MS);
  const [base, query] = [1, 2].map((version) => `cpu{service_name="mixed",version="${version}"}`);
  const expired = await diff(store.reader(), { query, base, from: `${fromMs}`, to: `${nowMs}`, limit: 10 });
  expect(expired.functions.filter(({ verdict }) => verdict === 'more')).toEqual([]);
  expect(expired.functions.map(({ caveat }) => caveat)).toContain('mix');
  expect(expired.warnings.join()).toContain('The mix of requests differs');
});

test("a rise in a function's own code is reported, though its callees are far heavier", async () => {
  const { sql, look, findings } = await newStore();
  await writeVersion(sql, 'shop', 'prod', 1, { ...USUAL, 'shop.Main.run': 5 });
  await writeVersion(sql, 'shop', 'prod', 2, { ...USUAL, 'shop.Main.run': 35 });
  await look(nowMs);
  expect(await findings()).toMatchObject([{ culprit: 'shop.Main.run', change: expect.closeTo(0.03, 2) }]);
});

test('a JVM that stands apart is reported once, and its finding expires or goes with its service', async () => {
  const { store, sql, look, findings } = await newStore();
  const fleet = { name: 'pod', jvms: 12, fromMs, windows: 12, program: (_, jvm) => (jvm === 7 ? SLOWER : USUAL) };
  for (const service of ['kept', 'deleted']) await writeFleet(sql, { ...fleet, service });
  await writeFleet(sql, { ...fleet, service: 'even', program: USUAL });
  await store.work(nowMs);
  await look(nowMs);
  await writeFleet(sql, { ...fleet, service: 'kept', fromMs: fromMs + 10 * MINUTE_MS });
  await store.work(nowMs);
  await look(nowMs + 11 * MINUTE_MS);
  expect((await findings()).map(({ service }) => service).sort()).toEqual(['deleted', 'kept']);

  await deleteService(sql, await findService(sql, 'deleted'));
  const [finding, ...others] = await findings();
  expect([others, finding.sentence]).toEqual([
    [],
    expect.stringMatching(/^The JVM pod-7 of kept stands apart from its 11 peers: shop\.Tax\.rate/),
  ]);
  expect((await diff(store.reader(), { ...finding.comparison, limit: 1 })).functions).toMatchObject([
    { verdict: 'more' },
  ]);
  await expire(sql, nowMs);
  expect(await sql`select id from findings`).toHaveLength(1);
  await store.work(nowMs + 100 * DAY_MS);
  await expire(sql, nowMs + 100 * DAY_MS);
  expect(await sql`select id from findings`).toHaveLength(0);
});

test("each deadlock is reported once, with its stacks and the service's own function", async () => {
  const { store, sql, look, findings } = await newStore();
  const park = ['java.util.concurrent.locks.LockSupport.park:211', '[class: java.util.concurrent.locks.ReentrantLock]'];
  const deadlockAt = (startMs, stacks) => ({
    service: 'bank',
    type: 'deadlock',
    labels: { instance: 'b-1' },
    startMs,
    stacks,
  });
  await store.write([
    deadlockAt(fromMs, [
      [['[thread: flusher]', 'org.apache.Log.flush:3', '[class: bank.Account]'], 1],
      [['[thread: http]', 'bank.Main.run:5', 'bank.Account.pay:12', 'org.apache.Log.write:8', ...park], 1],
    ]),
    deadlockAt(fromMs + 900, [[['[thread: http]', 'bank.Account.move:30', '[class: bank.Account]'], 2]]),
  ]);
  expect((await newlyDeadlockedServiceIds(sql, fromMs + 5000)).size).toBe(1);
  for (const atMs of [nowMs, nowMs + MINUTE_MS]) await look(atMs);
  const [twins, mixed, ...others] = (await findings()).sort((a, b) => b.atMs - a.atMs);
  expect([twins.sentence, others]).toEqual([
    '2 threads are in a deadlock in the JVM b-1 of bank: 2 threads of http wait for bank.Account in bank.Account.move, line 30.',
    [],
  ]);
  expect(mixed).toMatchObject({
    kind: 'deadlock',
    culprit: 'bank.Account.pay',
    threads: [
      { pool: 'http', line: 12, frames: [{ line: 211 }, { line: 8 }, { line: 12 }, { name: 'bank.Main.run' }] },
      { pool: 'flusher', lockClass: 'bank.Account', culprit: 'org.apache.Log.flush' },
    ],
  });
});

test('two workers post a finding to the webhook, through a proxy, until it is taken, and then no more', async () => {
  const posts = [];
  const hook = createServer(async (request, response) => {
    posts.push({ url: request.url, key: request.headers['idempotency-key'], body: await json(request) });
    response.writeHead(posts.length < 3 ? 503 : 204).end();
  }).listen(0, '127.0.0.1');
  await once(hook, 'listening');
  const databaseUrl = await postgres.createDatabase();
  const args = [
    '--summary-interval',
    '100ms',
    '--webhook-url',
    'http://chat.invalid/secret-path',
    '--public-url',
    'https://flame.example/',
  ];
  const env = {
    HTTP_PROXY: `http://127.0.0.1:${hook.address().port}`,
    http_proxy: undefined,
    no_proxy: 'other.invalid',
  };
  const servers = await Promise.all(['serve', 'worker'].map((role) => startServer({ role, databaseUrl, args, env })));
  const sql = connect({ url: databaseUrl }, 2);
  onTestFinished(
    async () => void (await Promise.all([...servers.map((server) => server.stop()), sql.end(), hook.close()])),
  );
  await writeVersion(sql, '<!all>@all', 'prod', 1, USUAL);
  await writeVersion(sql, '<!all>@all', 'prod', 2, SLOWER);

  await expect.poll(() => sql`select id from findings where notify_ms is null`).toHaveLength(1);
  const rounds = () => servers[1].metric('fleetflame_worker_job_seconds_count', 'job="find"');
  const delivered = await rounds();
  await expect.poll(rounds).toBeGreaterThan(delivered + 8);
  const { findings } = await servers[0].get('findings');
  expect([findings.length, posts.length, new Set(posts.map(({ key }) => key)).size]).toEqual([1, 3, 1]);
  expect(posts[2].url).toBe('http://chat.invalid/secret-path');
  expect(servers.map(({ process }) => process.stderr).join()).toMatch(/^(?!.*secret-path).*the webhook failed/s);
  expect(posts[2].body).toEqual({
    ...findings[0],
    link: `https://flame.example${findings[0].link}`,
    text: expect.stringMatching(/^&lt;!all&gt;@\u200ball 2 in prod/),
  });
});
