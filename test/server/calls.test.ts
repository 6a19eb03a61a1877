import { afterAll, beforeAll, expect, test } from 'vitest';
import { DAY_MS, floorTo, HOUR_MS } from '../../profile/time.ts';
import { calls } from '../../services/query/views/calls-view.ts';
import { MINUTE_NODES } from '../../services/worker/summarise.ts';
import { select } from '../../store/selection/selection.ts';
import { readSources } from '../../store/selection/sources.ts';
import { Postgres } from '../support/postgres.ts';
import { Store } from './store.ts';

let postgres: Postgres;
beforeAll(async () => {
  postgres = await Postgres.start();
});
afterAll(() => postgres.stop());

test('percentiles are the same from summaries as from windows, though the trees are trimmed', async () => {
  const store = await Store.create(postgres);
  const startMs = floorTo(Date.now(), DAY_MS) - DAY_MS;
  const methods = Array.from({ length: 200 }, (_, index) => `shop.Cart.method${index}`);
  const bucketCount = 100;
  expect(methods.length * bucketCount).toBeGreaterThan(MINUTE_NODES);
  const buckets = methods.flatMap((method) =>
    Array.from({ length: bucketCount }, (_, i) => [[method, `[${i + 1}-${i + 2} ns in ${method}]`], 1, 2]),
  );
  const window = { service: 'shop', labels: {}, startMs };
  await store.write([
    { ...window, type: 'calls', stacks: methods.map((method) => [[method], bucketCount]) },
    { ...window, type: 'call_time', stacks: methods.map((method) => [[method], 5050]) },
    { ...window, type: 'call_latency', stacks: buckets },
  ]);

  const parameters = { query: 'calls', from: `${startMs}`, to: `${startMs + HOUR_MS}`, sort: 'name', limit: 1000 };
  const fromWindows = await calls(store.reader(), parameters);
  const figures = { calls: 100, callsPerSecond: 10, timedCalls: 100, meanNanos: 50.5, p50Nanos: 50, p99Nanos: 99 };
  expect(fromWindows.methods).toEqual(methods.toSorted().map((name) => ({ name, totalNanos: 5050, ...figures })));

  await store.work(Date.now());
  const { services, range } = await select(store.reader(), { ...parameters, query: 'call_latency' });
  expect((await readSources(store.reader(), services[0], range, { functions: true })).windows).toEqual([]);
  expect(await calls(store.reader(), parameters)).toEqual(fromWindows);
  await store.sql.end();
});

test("a rate leaves out the gaps between probes, and the time of other services' probes", async () => {
  const store = await Store.create(postgres);
  const startMs = floorTo(Date.now(), DAY_MS) - DAY_MS;
  const windowOf = (service, seconds, host = 'a') => ({
    ...{ service, labels: { host }, type: 'calls', startMs: startMs + seconds * 1000 },
    stacks: [[[`${service}.Api.get`], 100]],
  });
  await store.write([4, 14, 1804].flatMap((seconds) => [windowOf('shop', seconds), windowOf('shop', seconds, 'b')]));
  await store.write([windowOf('bank', 600)]);

  const parameters = { query: 'calls', from: `${startMs}`, to: `${startMs + HOUR_MS}`, sort: 'name', limit: 1000 };
  expect(await calls(store.reader(), parameters)).toMatchObject({
    probed: { fromMs: startMs + 4000, toMs: startMs + 1_814_000, durationMs: 40_000 },
    methods: [
      { name: 'bank.Api.get', callsPerSecond: 10 },
      { name: 'shop.Api.get', callsPerSecond: 20 },
    ],
  });
  await store.sql.end();
});

test('a method that was probed for less time than another also gets its rate over its own windows', async () => {
  const store = await Store.create(postgres);
  const startMs = floorTo(Date.now(), DAY_MS) - DAY_MS;
  const windowOf = (seconds, host) => ({
    ...{ service: 'shop', labels: { host }, type: 'calls', startMs: startMs + seconds * 1000 },
    stacks: ['shop.Api.early', ...(seconds >= 30 ? ['shop.Api.late'] : [])].map((name) => [[name], 100]),
  });
  await store.write([30, 0, 10, 20].flatMap((seconds) => [windowOf(seconds, 'a'), windowOf(seconds, 'b')]));

  const parameters = { query: 'calls', from: `${startMs}`, to: `${startMs + HOUR_MS}`, sort: 'name', limit: 1000 };
  const { methods } = await calls(store.reader(), parameters);
  expect(methods.map(({ callsPerSecond, mostCallsPerSecond }) => [callsPerSecond, mostCallsPerSecond])).toEqual([
    [20, undefined],
    [5, 20],
  ]);
  await store.sql.end();
});

test('a rate is over the time that the probe was in, and not the moment when a late call ends', async () => {
  const store = await Store.create(postgres);
  const startMs = floorTo(Date.now(), DAY_MS) - DAY_MS;
  const windowOf = ([offsetMs, durationMs, count]) => ({
    service: 'shop',
    labels: {},
    type: 'calls',
    startMs: startMs + offsetMs,
    durationMs,
    stacks: count > 0 ? [[['shop.Api.get'], count]] : [],
  });
  const windows = [
    [7000, 3000, 30],
    [10_000, 10_000, 100],
    [20_000, 2000, 20],
    [30_000, 1, 0],
  ];
  await store.write(windows.map(windowOf));
  const parameters = { query: 'calls', from: `${startMs}`, to: `${startMs + HOUR_MS}`, sort: 'name', limit: 1 };
  expect((await calls(store.reader(), parameters)).methods).toMatchObject([{ calls: 150, callsPerSecond: 10 }]);
  await store.sql.end();
});
