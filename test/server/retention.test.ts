import { pino } from 'pino';
import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from 'vitest';
import { DAY_MS, floorTo, HOUR_MS, MINUTE_MS } from '../../profile/time.ts';
import { expire } from '../../services/worker/expire.ts';
import { startWorker } from '../../services/worker/worker.ts';
import { StaleError } from '../../store/database.ts';
import { partitionDays } from '../../store/partitions.ts';
import {
  deleteService,
  purgeDeletedServices,
  readDefaults,
  writeDefaults,
  writeServiceRetention,
} from '../../store/retention.ts';
import { select } from '../../store/selection/selection.ts';
import { readSources } from '../../store/selection/sources.ts';
import { findService } from '../../store/services.ts';
import { storedBytes } from '../../store/sizes.ts';
import { Postgres } from '../support/postgres.ts';
import { Store } from './store.ts';
import { views } from './views.ts';

let postgres: Postgres;
let store: Store;
beforeAll(async () => {
  postgres = await Postgres.start();
});
afterAll(() => postgres.stop());
beforeEach(async () => {
  store = await Store.create(postgres);
});
afterEach(() => store.sql.end());

const nowMs = Date.now();
const dayMs = floorTo(nowMs, DAY_MS) - 5 * DAY_MS;
const startMs = dayMs + 12 * HOUR_MS + 20 * MINUTE_MS;
const around = { from: String(startMs - 1000), to: String(startMs + 1000) };

const write = (service, timeMs = startMs) =>
  store.write([{ service, labels: { pod: 'p1' }, startMs: timeMs, stacks: [[['main:3', 'work:7'], 5]] }]);
const table = (query, range = around) => views.functions(store.reader(), { query, ...range, limit: 10, sort: 'self' });

const dateOf = (day) => new Date(day * DAY_MS).toISOString().slice(0, 10);

async function age(days) {
  await store.work(nowMs + days * DAY_MS);
  await expire(store.sql, nowMs + days * DAY_MS);
}

async function tablesHolding(serviceId) {
  const tables = await store.sql`
    select table_name as name from information_schema.columns where column_name = 'service_id' and table_schema = 'public'`;
  const holding = [];
  for (const { name } of tables) {
    if ((await store.sql`select from ${store.sql(name)} where service_id = ${serviceId}`).length > 0)
      holding.push(name);
  }
  return holding.sort();
}

test('data grows coarser with age, and each answer states the range that it covers', async () => {
  await write('cart');
  await age(0);
  expect(await table('cpu{pod="p1"}')).toMatchObject({ total: 5, fromMs: startMs - 1000 });

  await age(6);
  expect(await partitionDays(store.sql)).toEqual([]);
  const hourly = await table('cpu');
  expect(hourly).toMatchObject({ total: 5, fromMs: dayMs + 12 * HOUR_MS, toMs: dayMs + 13 * HOUR_MS });
  expect(hourly.warnings[0]).toContain('Only summaries remain');
  const byPod = await table('cpu{pod="p1"}');
  expect([byPod.total, byPod.warnings[0]]).toEqual([
    0,
    expect.stringContaining('Detail by line and by JVM has expired'),
  ]);
  const timeline = await views.timeline(store.reader(), {
    query: 'cpu',
    ...around,
    splitBy: 'pod',
    points: 100,
    limit: 5,
  });
  expect([timeline.stepMs, timeline.series]).toEqual([HOUR_MS, [{ name: 'p1', total: 5, values: [5] }]]);
  const exported = await views.exportProfile(store.reader(), {
    query: 'cpu',
    ...around,
    format: 'collapsed',
    threads: true,
  });
  expect(Buffer.from(exported.body).toString()).toBe('main;work 5\n');

  await age(90);
  expect(await table('cpu')).toMatchObject({ total: 5, fromMs: dayMs, toMs: dayMs + DAY_MS });
  await age(400);
  expect(await table('cpu')).toMatchObject({ total: 0, warnings: [expect.stringContaining('has expired')] });
  expect(await tablesHolding((await findService(store.sql, 'cart')).id)).toEqual([
    'name_blocks',
    'service_names',
    'summary_progress',
  ]);
});

test('a query is planned again only if retention has moved into its data', async () => {
  await write('shop');
  await store.work(nowMs);
  const selection = await select(store.reader(), { query: 'cpu', from: 'now-30d', to: 'now' });
  const read = () => readSources(store.reader(), selection.services[0], selection.range, {});
  await age(0);
  expect((await findService(store.sql, 'shop'))?.windowsFromMs).toBeGreaterThan(0);
  expect((await read()).summaries).toHaveLength(1);
  await age(5);
  await expect(read()).rejects.toThrow(StaleError);
});

test('windows that are pending do not expire', async () => {
  await write('cart', nowMs - 1000);
  await age(0);
  await write('cart');
  await expire(store.sql, nowMs + 30 * DAY_MS);
  expect((await table('cpu{pod="p1"}')).total).toBe(5);
});

test('a service that keeps less loses only its own data, and later windows of that age are moved', async () => {
  await write('cart');
  await write('search');
  await writeServiceRetention(store.sql, (await findService(store.sql, 'cart')).id, {
    windowDays: 1,
    hourDays: 1,
    dayDays: 1,
  });
  await store.write([{ service: 'cart', labels: { pod: 'p2' }, startMs: nowMs - 1000, stacks: [] }]);
  await age(0);
  const both = await table('cpu');
  expect([both.total, both.warnings.join()]).toEqual([
    5,
    expect.stringMatching(/The data of "cart" before .* has expired/),
  ]);
  expect(await table('cpu{pod="p1"}')).toMatchObject({ total: 5 });
  expect(await store.sql`select count(*) from segments where first_ms = ${startMs}`).toEqual([{ count: 1 }]);
  expect((await write('cart'))[0].placed[0].startMs).toBeGreaterThan(startMs);
});

test('answers that hold a moved window say so, also from summaries, and others do not', async () => {
  const stacks = [[['main'], 5]];
  await store.write([
    { service: 'cart', labels: { pod: 'ahead' }, startMs: nowMs + DAY_MS, stacks },
    { service: 'cart', labels: { pod: 'right' }, startMs: nowMs, stacks },
  ]);
  await write('cart');
  const warningsOf = async (query, range = { from: 'now-1h', to: String(Date.now() + 1) }) =>
    (await table(query, range)).warnings.filter((warning) => warning.includes('arrival'));
  const moved = [expect.stringMatching(/shown at the time of their arrival.*for "cart" between/)];
  expect(await warningsOf('cpu{pod="ahead"}')).toEqual(moved);
  expect([await warningsOf('cpu{pod="right"}'), await warningsOf('cpu', around)]).toEqual([[], []]);
  await store.work(nowMs + HOUR_MS);
  expect(await warningsOf('cpu')).toEqual(moved);
});

test('a storage limit drops the oldest day of windows first, and says so', async () => {
  for (const days of [0, 2, 3]) await write('cart', startMs + days * DAY_MS);
  await age(0);
  const [oldest, ...rest] = await partitionDays(store.sql);
  const notice = await expire(store.sql, nowMs, (await storedBytes(store.sql)) - 60_000);
  expect(notice).toContain(`before ${dateOf(oldest + 1)} were dropped early`);
  expect(await partitionDays(store.sql)).toEqual(rest);
  expect((await table('cpu', { from: 'now-7d' })).total).toBe(15);

  const dropped = [];
  expect(await expire(store.sql, nowMs, 1, (message) => dropped.push(message))).toMatch(
    /were dropped early.*larger than --max-storage/,
  );
  expect(dropped).toEqual(rest.map((day) => expect.stringContaining(`before ${dateOf(day + 1)} were dropped early`)));
});

test('the notice on storage, which every token sees, leaves it to the log to name a service', async () => {
  await write('secret');
  await store.sql`update service_days set bytes = 1e9`;
  const logged = [];
  const notice = await expire(store.sql, nowMs, 1, (message) => logged.push(message));
  expect(notice).toContain('waits for');
  expect([notice.includes('secret'), logged.join().includes('"secret"')]).toEqual([false, true]);
});

test('a worker changes only the retention that it is given, and logs what the stored limit drops', async () => {
  const lines = [];
  const log = pino({}, { write: (line) => lines.push(line) });
  const runWorker = async (retention, maxStorageBytes?: number, until = /retention/) => {
    const settings = { database: { url: '' }, cacheBytes: 1, intervalMs: HOUR_MS, retention, maxStorageBytes };
    const worker = await startWorker(settings, store.sql, log);
    await expect.poll(() => lines.join()).toMatch(until);
    await worker.stop();
    return readDefaults(store.sql);
  };
  const stored = { windowDays: 30, hourDays: 90, dayDays: 400, maxStorageBytes: 2 ** 40 };
  expect(await runWorker({ windowDays: 30 }, 2 ** 40)).toMatchObject(stored);
  expect(await runWorker({ windowDays: undefined })).toMatchObject(stored);
  await expect(runWorker({ hourDays: 10 })).rejects.toThrow('--window-days (30) to --hour-days (10)');
  expect(await runWorker({ dayDays: 500 }, Infinity)).toMatchObject({
    ...stored,
    dayDays: 500,
    maxStorageBytes: Infinity,
  });

  await write('cart');
  await store.work(nowMs);
  await writeDefaults(store.sql, { maxStorageBytes: 1 });
  await runWorker({}, undefined, /were dropped early/);
});

test('a window is not dropped by a retention that has since been raised', async () => {
  const backlog = () =>
    store.write([{ service: 'cart', labels: {}, startMs: nowMs - 10 * DAY_MS, canExpire: true, stacks: [] }]);
  expect(await backlog()).toMatchObject([{ outcome: 'expired' }]);
  await writeDefaults(store.sql, { windowDays: 30 });
  expect(await backlog()).toMatchObject([
    { outcome: 'stored', placed: [{ startMs: expect.toSatisfy((ms) => ms < Date.now() - DAY_MS) }] },
  ]);
});

test('a longer retention is not mistaken for days that the storage limit dropped', async () => {
  await write('cart');
  await age(0);
  await writeDefaults(store.sql, { windowDays: 30, hourDays: 90, dayDays: 400 });
  expect(await expire(store.sql, nowMs, 2 ** 40)).toBeNull();
});

test('deleting a service removes all of its rows, and its name starts afresh despite warm caches', async () => {
  await write('cart');
  await write('search');
  await age(0);
  expect((await table('cpu')).total).toBe(10);
  const cart = await findService(store.sql, 'cart');
  await deleteService(store.sql, cart);
  await purgeDeletedServices(store.sql);
  expect(await tablesHolding(cart.id)).toEqual([]);
  expect((await table('cpu')).total).toBe(5);

  await write('cart');
  expect((await table('cpu{service_name="cart"}')).functions.map(({ name, total }) => [name, total])).toEqual([
    ['work', 5],
    ['main', 5],
  ]);
});
