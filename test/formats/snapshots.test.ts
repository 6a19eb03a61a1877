import { gunzipSync } from 'node:zlib';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { importCollapsed } from '../../profile/formats/collapsed-read.ts';
import { importPprof } from '../../profile/formats/pprof-import.ts';
import { DAY_MS, floorTo, HOUR_MS, MINUTE_MS } from '../../profile/time.ts';
import { RecordingStore } from '../../services/ingest/import/recording-store.ts';
import { expire } from '../../services/worker/expire.ts';
import { Store } from '../server/store.ts';
import { views } from '../server/views.ts';
import { stacksOf } from '../support/imported.ts';
import { Postgres } from '../support/postgres.ts';

const nowMs = Date.now();
const startMs = floorTo(nowMs, DAY_MS) - 5 * DAY_MS + 12 * HOUR_MS;
const range = { from: String(startMs), to: String(startMs + HOUR_MS) };
let postgres: Postgres;
let store: Store;
let recordings: RecordingStore;

const recording = (service, pod, seconds, text, type = 'inuse_space') => ({
  ...importCollapsed(text, type),
  ...{ service, labels: { pod }, startMs: startMs + seconds * 1000 },
});
/** A pod's snapshots from one minute to another. */
const reports = (service, pod, [from, to], everySeconds, textAt) =>
  Array.from({ length: ((to - from) * 60) / everySeconds }, (_, index) => {
    const seconds = from * 60 + index * everySeconds;
    return recording(service, pod, seconds, textAt(seconds));
  });
const view = (name, service, more = {}) =>
  views[name](store.reader(), { query: `inuse_space{service_name=~"${service}"}`, ...range, ...more });
const table = async (service, more = {}) => {
  const { total, functions, warnings } = await view('functions', service, { limit: 9, sort: 'self', ...more });
  return { total, ...Object.fromEntries(functions.map(({ name, self }) => [name, self])), warnings };
};

beforeAll(async () => {
  postgres = await Postgres.start();
  store = await Store.create(postgres);
  recordings = new RecordingStore(store.sql, { series: 1e6, stacks: 1e6, functions: 1e6 });
  await recordings.store(
    ['heaps'],
    [
      ...reports('steady', 'a', [0, 30], 60, (seconds) => `[thread: web];cache ${seconds < 900 ? 100 : 300}`),
      ...reports('steady', 'b', [0, 30], 60, () => '[thread: jobs];cache;index 50'),
      ...reports('uneven', 'a', [0, 30], 15, () => 'cache 1000'),
      ...reports('uneven', 'b', [0, 30], 60, () => 'index 400'),
      ...reports('replaced', 'old', [0, 10], 60, () => 'cache 90'),
      ...reports('replaced', 'new', [10, 30], 60, () => 'cache 30'),
    ],
  );
});
afterAll(async () => {
  await store.sql.end();
  await postgres.stop();
});

async function expectAverages() {
  expect(await table('steady')).toMatchObject({ total: 250, cache: 200, index: 50 });
  expect(await table('replaced')).toMatchObject({ total: 50, cache: 50 });
  const { services, total } = await view('services', '.*');
  expect([total, services.map((service) => service.total)]).toEqual([1700, [1400, 250, 50]]);
  expect(await view('flamegraph', 'steady', { maxNodes: 99 })).toMatchObject({
    total: 250,
    selectionTotal: 250,
    averaged: true,
  });
  expect(await view('oneFunction', 'steady', { name: 'cache' })).toMatchObject({
    self: 200,
    total: 250,
    callees: [{ total: 50 }],
  });
  const base = 'inuse_space{service_name="replaced"}';
  expect(await view('diff', 'steady', { base, limit: 9 })).toMatchObject({
    base: { total: 50 },
    query: { total: 250 },
  });
  expect(await view('code', 'steady')).toMatchObject({ total: 250 });
  expect(await view('timeline', 'steady', { function: 'index', points: 1, limit: 9 })).toMatchObject({
    series: [{ total: 50, values: [50] }],
  });
  const exported = async (format) => Buffer.from((await view('exportProfile', 'steady', { format })).body);
  const stacks = { cache: 200, 'cache;index': 50 };
  expect(stacksOf(importCollapsed(String(await exported('collapsed')), 'heap'), 'heap')).toEqual(stacks);
  expect(stacksOf(importPprof(gunzipSync(await exported('pprof'))), 'inuse_space')).toEqual(stacks);
  expect(JSON.parse(String(await exported('speedscope'))).profiles[0].endValue).toBe(250);
  expect(String(await exported('csv'))).toContain('cache,unknown,200,250,');
}

async function expectDetail() {
  expect(await table('uneven')).toEqual({ total: 1400, cache: 1000, index: 400, warnings: [] });
  const { query, functions } = await view('diff', 'uneven', { baseFrom: range.from, limit: 9 });
  expect([query.total, query.rate, functions[0].share]).toEqual([1400, 880, expect.closeTo(1000 / 1400)]);
  expect(await table('steady', { query: 'inuse_space{service_name="steady",pod="a"}' })).toMatchObject({ total: 200 });
  expect(await table('steady', { to: String(startMs + 5 * MINUTE_MS + 1) })).toMatchObject({ total: 150 });
  expect(await view('lines', 'steady', { name: 'cache' })).toMatchObject({ self: 200, total: 250 });
  const series = async (service, more) =>
    (await view('timeline', service, { points: 6, limit: 9, ...more })).series.map(
      ({ name, total, values }) => `${name} ${total}: ${values}`,
    );
  expect(await series('steady', { splitBy: 'pod' })).toEqual(['a 200: 100,200,300,0,0,0', 'b 50: 50,50,50,0,0,0']);
  expect(await series('steady', { splitBy: '__pool__' })).toEqual([
    'web 200: 100,200,300,0,0,0',
    'jobs 50: 50,50,50,0,0,0',
  ]);
  expect(await series('replaced')).toEqual([' 50: 90,30,30,0,0,0']);
  expect(await series('uneven', { points: 360, to: String(startMs + 2 * MINUTE_MS) })).toEqual([' 1400: 1400,1400']);
}

test('snapshots are averaged over time and added across processes, in every view', async () => {
  await expectAverages();
  await expectDetail();
});

test('processes that name no instance add up, in step or not, and as their number changes', async () => {
  const pushes = (service, process, [from, to], offsetSeconds, labels = {}) =>
    reports(service, '', [from, to], 10, () => `${process} 100`).map((one) => ({
      ...one,
      profiles: [{ ...one.profiles[0], type: 'inuse_objects' }],
      labels,
      startMs: one.startMs + offsetSeconds * 1000,
      durationMs: 10_000,
    }));
  await recordings.store(
    ['unnamed'],
    [
      ...[0, 3, 7].flatMap((offset) => pushes('staggered', 'cache', [-1, 11], offset, { host: 'h', instance: 'h' })),
      ...pushes('scaled', 'cache', [0, 20], 0),
      ...['a', 'b'].flatMap((process) => pushes('scaled', process, [10, 20], 0)),
      ...pushes('alone', 'cache', [0, 10], 0),
    ],
  );
  const of = (service, minutes) => ({
    query: `inuse_objects{service_name="${service}"}`,
    to: String(startMs + minutes * MINUTE_MS),
  });
  const added = [expect.stringContaining('overlap in time')];
  expect(await table('', of('staggered', 10))).toEqual({ total: 300, cache: 300, warnings: added });
  expect(await table('', of('scaled', 20))).toEqual({ total: 200, cache: 100, a: 50, b: 50, warnings: added });
  expect(await table('', of('alone', 10))).toEqual({ total: 100, cache: 100, warnings: [] });
  const { series } = await view('timeline', '', { ...of('scaled', 20), points: 2, limit: 9 });
  expect(series[0].values).toEqual([100, 300]);
});

test('summaries give the same as windows', async () => {
  await store.work(nowMs);
  await expectAverages();
  await expectDetail();
});

test('an upload for several services is stored whole or not at all, and counts once', async () => {
  const sound = [recording('first', 'a', 0, 'work 1', 'cpu'), recording('steady', 'a', 0, 'work 2', 'cpu')];
  const inOtherUnit = { ...sound[1], profiles: [{ ...sound[1].profiles[0], type: 'inuse_space' }] };
  await recordings.store(['earlier'], [recording('last', 'a', 0, 'work 1')]);
  const cpuTotal = async () => (await table('', { query: 'cpu' })).total;
  await expect(recordings.store(['both'], [...sound, { ...inOtherUnit, service: 'last' }])).rejects.toThrow(
    'not nanoseconds',
  );
  expect(await cpuTotal()).toBe(0);
  for (const duplicate of [false, true])
    expect(await recordings.store(['both'], sound)).toMatchObject([{ duplicate }, { duplicate }]);
  expect(await cpuTotal()).toBe(3e7);
  await store.sql`update services set name = null where name = 'last'`;
});

test('once windows have expired totals stay right, and an answer says if its shares are not', async () => {
  await store.work(nowMs + 6 * DAY_MS);
  await expire(store.sql, nowMs + 6 * DAY_MS);
  await expectAverages();
  expect(await table('uneven')).toMatchObject({
    total: 1400,
    warnings: [expect.stringContaining('reported more often')],
  });
  expect((await table('', { query: 'inuse_objects' })).warnings).toContainEqual(expect.stringContaining('too old'));
});
