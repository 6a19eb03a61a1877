import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from 'vitest';
import { DAY_MS, floorTo, HOUR_MS, MINUTE_MS, TEN_MINUTES_MS } from '../../profile/time.ts';
import { expire } from '../../services/worker/expire.ts';
import { summarise, total } from '../../services/worker/jobs.ts';
import { totalPending } from '../../services/worker/total-instances.ts';
import { listGroups } from '../../store/catalog.ts';
import { StaleError } from '../../store/database.ts';
import { SampleReader } from '../../store/read/sample-reader.ts';
import { advanceHorizons } from '../../store/retention.ts';
import { findService } from '../../store/services.ts';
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
const startMs = dayMs + 12 * HOUR_MS;

const windowOf = (service: string, fields = {}, samples = 1) => ({
  service,
  labels: { pod: 'p1' },
  startMs,
  stacks: [[['main', 'work'], 5, samples]],
  ...fields,
});
const stores = () => ({ sql: store.sql, samples: new SampleReader(store.sql, 1 << 20) });

async function workWeight(query = 'cpu', spanMs = DAY_MS, fromMs = dayMs): Promise<number | undefined> {
  const range = { from: String(fromMs), to: String(fromMs + spanMs) };
  const { functions } = await views.functions(store.reader(), { query, ...range, limit: 1, sort: 'self' });
  return functions[0]?.self;
}

async function spansWithBlobs(): Promise<number[]> {
  return (await store.sql`select span_ms from summaries where length(tree) > 0 order by 1`).map((row) => row.span_ms);
}

test('summaries have no blobs until late windows make them large, and hold each window once', async () => {
  const late = [
    { samples: 1, spans: [] },
    { samples: 1, spans: [] },
    { samples: 30_000, spans: [MINUTE_MS] },
    { samples: 100_000, spans: [MINUTE_MS, TEN_MINUTES_MS, HOUR_MS, DAY_MS] },
  ];
  for (const [index, { samples, spans }] of late.entries()) {
    await store.write([windowOf('cart', {}, samples)]);
    await store.work(nowMs);
    expect(await spansWithBlobs()).toEqual(spans);
    const weights = [
      await workWeight(),
      await workWeight('cpu', HOUR_MS, startMs),
      await workWeight('cpu', MINUTE_MS, startMs),
    ];
    expect(weights).toEqual(Array(3).fill(5 * (index + 1)));
  }
});

test('windows stay until the hours and days that they stand in for have blobs', async () => {
  await store.write([windowOf('cart')]);
  const laterMs = nowMs + 9 * DAY_MS;
  await store.work(laterMs);
  const { id } = await findService(store.sql, 'cart');
  expect((await advanceHorizons(store.sql, id, laterMs, 0)).windowsFromMs).toBeLessThanOrEqual(dayMs);
  await expire(store.sql, laterMs);
  expect(await store.sql`select from segments`).toHaveLength(0);
  expect(await spansWithBlobs()).toEqual([HOUR_MS, DAY_MS]);
  expect([await workWeight(), await workWeight('cpu', HOUR_MS, startMs)]).toEqual([5, 5]);
});

test('a pass of totals outlasts the summaries of another worker, but not its totals', async () => {
  await store.write([windowOf('cart')]);
  const service = await findService(store.sql, 'cart');
  await store.work(nowMs, [summarise]);
  await totalPending(stores(), service, nowMs);
  await expect(totalPending(stores(), service, nowMs)).rejects.toThrow(StaleError);
  expect(await store.sql`select windows from instance_totals`).toEqual([{ windows: 1 }]);
});

test('totals leave the span that is still open for the next job, so that it needs one row', async () => {
  const writeAt = (...minutes) =>
    store.write(minutes.map((n) => windowOf('cart', { startMs: startMs + n * MINUTE_MS })));
  await writeAt(8, 9, 10);
  const { id } = await findService(store.sql, 'cart');
  await total(stores(), id, startMs + 13 * MINUTE_MS, undefined, startMs + 10 * MINUTE_MS);
  await writeAt(15, 19, 20);
  await total(stores(), id, startMs + 23 * MINUTE_MS, undefined, startMs + 20 * MINUTE_MS);
  expect(await store.sql`select windows from instance_totals order by start_ms`).toEqual([
    { windows: 2 },
    { windows: 3 },
  ]);
});

test('a service that cannot be summarised fails its jobs aloud, and holds up no other', async () => {
  for (const service of ['broken', 'cart', 'damaged']) await store.write([windowOf(service)]);
  await store.write([windowOf('cart', { stacks: Array.from({ length: 500 }, (_, i) => [[`f${i}`], 1]) })]);
  const [broken, cart, damaged] = await store.sql`select id from services order by name`;
  await store.work(nowMs);
  await store.write([windowOf('broken', {}, 30_000)]);
  await store.sql`update segments set stacks = null where service_id <> ${cart.id}`;
  await expect(summarise(stores(), broken.id, nowMs)).rejects.toThrow('Stacks expired');

  const before = await store.sql`select pg_relation_filenode(tableoid) as file from segments limit 1`;
  await expect(expire(store.sql, nowMs, 1)).rejects.toThrow(
    /passed over the service "broken" and 1 more: Stacks expired/,
  );
  const kept =
    await store.sql`select distinct service_id as id, pg_relation_filenode(tableoid) as file from segments order by 1`;
  expect(kept.map(({ id }) => id)).toEqual([broken.id, damaged.id]);
  // A new file, so the disk that the other service's windows took is free.
  expect(kept[0].file).not.toBe(before[0].file);
  expect(await workWeight('cpu{service_name="cart"}')).toBe(5);
});

test('summaries keep thirteen versions in six regions apart, also once their windows have expired', async () => {
  const labelsOf = (i: number) => ({ region: `r${i % 6}`, version: `1.${Math.floor(i / 6)}` });
  await store.write(Array.from({ length: 78 }, (_, i) => windowOf('cart', { labels: labelsOf(i) })));
  await store.work(nowMs + 9 * DAY_MS, [summarise]);
  await store.sql`update summary_progress set totalled_serial = summarised_serial`;
  await expire(store.sql, nowMs + 9 * DAY_MS);
  expect([await workWeight('cpu{version="1.12"}'), await workWeight('cpu{region="r5"}')]).toEqual([30, 65]);
});

test('versions past the limit of a day share a group, and the next day starts afresh', async () => {
  await store.write(Array.from({ length: 260 }, (_, i) => windowOf('cart', { labels: { version: `${i}` } })));
  await store.write([windowOf('cart', { labels: { version: 'next' }, startMs: startMs + 2 * DAY_MS })]);
  const groups = await listGroups(store.sql, { type: 'cpu' });
  expect(groups.filter(({ instanceLabels }) => instanceLabels.includes('version'))).toHaveLength(1);
  expect(groups.map(({ labels }) => labels.version)).toContain('next');
  expect(groups).toHaveLength(258);
});
