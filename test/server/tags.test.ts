import { gunzipSync } from 'node:zlib';
import fc from 'fast-check';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { readPprof } from '../../profile/formats/pprof-read.ts';
import { groupBy } from '../../profile/lists.ts';
import { sum } from '../../profile/model.ts';
import { parseQuery } from '../../profile/selector.ts';
import { MAX_NEW_ENDPOINTS } from '../../profile/tags.ts';
import { DAY_MS, floorTo, HOUR_MS, MINUTE_MS } from '../../profile/time.ts';
import { expire } from '../../services/worker/expire.ts';
import { DETAILED_CELLS } from '../../services/worker/summarise-tags.ts';
import { namedStack, narrowings, plainlyNarrowed } from '../support/narrowing.ts';
import { Postgres } from '../support/postgres.ts';
import { plainTotals, SEEDED } from '../support/stacks.ts';
import { Store } from './store.ts';
import { namedSamples, plainWindow } from './tagged-fleet.ts';
import { views } from './views.ts';

const postgres = await Postgres.start();
afterAll(() => postgres.stop());

const baseMs = floorTo(Date.now(), HOUR_MS) - 3 * HOUR_MS;
const RANGE = { from: String(baseMs), to: String(baseMs + 2 * HOUR_MS) };
const DEFAULTS = { query: 'cpu', ...RANGE, sort: 'self', limit: 1000, points: 20, maxNodes: 5000 };
const traceId = (number) => `abcdef${String(number).padStart(26, '0')}`;
const spanId = (number) => `fedc${String(number).padStart(12, '0')}`;

async function openStore() {
  const store = await Store.create(postgres);
  onTestFinished(() => store.sql.end());
  const write = async (windows) => {
    for (const ofService of groupBy(windows, ({ service }) => service).values())
      await store.write(ofService.map(plainWindow));
  };
  const ask = (view, parameters) => views[view](store.reader(), { ...DEFAULTS, ...parameters });
  const expireWindows = async () => {
    await store.work(baseMs + 9 * DAY_MS);
    await expire(store.sql, baseMs + 9 * DAY_MS);
  };
  return { store, write, ask, expireWindows };
}

const windowOf = (service, samples, header = {}) => ({ service, labels: {}, startMs: baseMs, samples, ...header });
const weightsBy = (rows, nameOf, weightOf) =>
  Object.fromEntries(Array.from(groupBy(rows, nameOf), ([name, alike]) => [name, sum(alike.map(weightOf))]));

function mixedWindows() {
  const tags = fc.record({
    endpoint: fc.constantFrom('GET /cart', 'GET /item/{id}', 'POST /pay', ''),
    thread_state: fc.constantFrom('running', 'idle', 'io', ''),
    trace_id: fc.constantFrom(traceId(1), traceId(2), '', ''),
    span_id: fc.constantFrom(spanId(1), spanId(2), ''),
  });
  const samples = fc.array(fc.tuple(namedStack, tags), { minLength: 6 });
  return fc.sample(samples, { seed: 5, numRuns: 90 }).map((drawn, index) => {
    const service = index % 9 === 0 ? 'untagged' : index % 9 === 1 ? 'bank' : 'shop';
    // Some series have a label with a tag's name. The first minute of "shop" is large enough for blobs of its own.
    const labels = { instance: `i${index % 4}`, ...(index % 9 === 2 && { endpoint: 'batch' }) };
    const startMs = baseMs + (index < 45 ? index * 1000 : index * MINUTE_MS);
    const own = drawn.map(([[frames, weight], all]) => ({ frames, weight, tags: service === 'untagged' ? {} : all }));
    return windowOf(service, own, { labels, startMs });
  });
}

const LASTING = [
  'cpu',
  'cpu{endpoint="GET /cart"}',
  'cpu{endpoint=""}',
  'cpu{endpoint="batch"}',
  'cpu{endpoint!="GET /cart",service_name="shop"}',
  'cpu{endpoint=~"GET.*",thread_state!="idle"}',
  'cpu{thread_state!~"idle|io"}',
];
const OF_WINDOWS = [
  'cpu{instance="i1",endpoint="POST /pay"}',
  `cpu{trace_id="${traceId(1)}"}`,
  `cpu{span_id=~"${spanId(1)}|${spanId(2)}",thread_state="io"}`,
  `cpu{trace_id!="${traceId(2)}"}`,
  'cpu{trace_id=~".+",span_id!~".*1"}',
];

test('every view selects and groups by tags as the samples say, from pending windows to summaries alone', async () => {
  const { store, write, ask, expireWindows } = await openStore();
  const windows = mixedWindows();
  const checkAll = async (queries, tagNames, seed) => {
    const cases = fc.sample(fc.oneof(fc.constant({}), narrowings), { ...SEEDED, seed, numRuns: queries.length });
    for (const [index, query] of queries.entries()) {
      const parameters = { query, ...cases[index] };
      const where = JSON.stringify(parameters);
      const { matchers } = parseQuery(query);
      const selected = namedSamples(windows).filter(({ value }) =>
        matchers.every((one) => one.matches(value(one.label))),
      );
      const narrowed = (samples) =>
        plainlyNarrowed(
          samples.map(({ frames, weight }) => [frames, weight]),
          cases[index],
        );
      const kept = selected.filter((sample) => narrowed([sample]).length > 0);
      const weightOf = ({ weight }) => weight;
      const figures = {
        total: sum(kept.map(weightOf)),
        selectionTotal: sum(selected.map(weightOf)),
        samples: selected.length,
      };

      const table = await ask('functions', parameters);
      expect(table, where).toMatchObject({ ...figures, trimmed: 0 });
      const rows = new Map(table.functions.map(({ name, self, total }) => [name, { self, total }]));
      expect(rows, where).toEqual(plainTotals(narrowed(selected)));
      for (const view of ['flamegraph', 'timeline'])
        expect(await ask(view, parameters), view + where).toMatchObject(figures);
      expect(await ask('functions', { ...parameters, by: 'pool' }), where).toMatchObject(figures);

      const by = tagNames[(index + seed) % tagNames.length];
      const grouped = await ask('functions', { ...parameters, by });
      expect(
        weightsBy(
          grouped.functions,
          ({ name }) => name,
          ({ self }) => self,
        ),
        by + where,
      ).toEqual(weightsBy(kept, ({ value }) => value(by) || `[no ${by}]`, weightOf));
      const { series, edgesMs, stepMs } = await ask('timeline', { ...parameters, splitBy: by });
      const points = series.flatMap(({ name, values }) =>
        values.flatMap((weight, at) => (weight ? { name, weight, at } : [])),
      );
      expect(
        weightsBy(points, ({ name, at }) => `${name} ${edgesMs[at]}`, weightOf),
        by + where,
      ).toEqual(weightsBy(kept, ({ value, startMs }) => `${value(by)} ${floorTo(startMs, stepMs)}`, weightOf));
    }
  };
  await write(windows.slice(0, 40));
  await store.work(baseMs + MINUTE_MS);
  await write(windows.slice(40));
  await checkAll([...LASTING, ...OF_WINDOWS], ['endpoint', 'trace_id', 'thread_state', 'span_id'], 1);
  await store.work(Date.now());
  await checkAll([...LASTING, ...OF_WINDOWS], ['endpoint', 'trace_id', 'thread_state', 'span_id'], 2);
  await expireWindows();
  expect(await store.sql`select from segments`).toHaveLength(0);
  await checkAll(LASTING, ['endpoint', 'thread_state'], 3);
  await checkAll(LASTING, ['endpoint', 'thread_state'], 4);
  const untagged = await store.sql`
    select max(length(tag_totals) + length(tag_details)) as bytes from summaries join services on id = service_id
    where name = 'untagged'`;
  expect(untagged).toEqual([{ bytes: 0 }]);
}, 180_000);

test('comparisons, lines, labels and pprof exports obey tags', async () => {
  const { write, ask } = await openStore();
  const samplesOf = (cartWeight) => [
    {
      frames: ['[thread: web]', 'main', 'price', '[class: X]'],
      weight: cartWeight,
      tags: { endpoint: 'cart', span_id: spanId(1) },
    },
    { frames: ['main', 'price'], weight: 7, tags: { endpoint: 'pay', thread_state: 'io' } },
  ];
  const versions = { old: 10, new: 30 };
  await write(
    Object.entries(versions).map(([version, weight]) => windowOf('shop', samplesOf(weight), { labels: { version } })),
  );

  const sides = { base: 'cpu{version="old",endpoint="cart"}', query: 'cpu{version="new",endpoint="cart"}' };
  expect(await ask('diff', sides)).toMatchObject({
    base: { total: 10, samples: 1, rate: 1 },
    query: { total: 30, rate: 3 },
  });
  const { functions } = await ask('diff', { base: 'cpu{version="old"}', query: 'cpu{version="new"}', by: 'endpoint' });
  expect(Object.fromEntries(functions.map(({ name, share }) => [name, Math.round(share * 37)]))).toEqual({
    cart: 30,
    pay: 7,
  });
  expect((await ask('lines', { query: 'cpu{endpoint="pay"}', name: 'price' })).lines).toEqual([
    { line: 2, self: 14, total: 14 },
  ]);

  const valuesOf = async (query) =>
    Object.fromEntries((await ask('labels', { query })).labels.map(({ name, values }) => [name, values]));
  expect(await valuesOf('cpu')).toMatchObject({ endpoint: ['cart', 'pay'], thread_state: ['io'], span_id: [] });
  expect(await valuesOf('cpu{thread_state="io"}')).toMatchObject({ endpoint: ['pay'] });

  const { body } = await ask('exportProfile', {
    query: 'cpu{version="new"}',
    format: 'pprof',
    threads: true,
    hide: 'main',
  });
  const exported = Array.from(readPprof(gunzipSync(body)).samples(), ({ values, labels }) => [
    values[0],
    Object.fromEntries(labels),
  ]);
  expect(Object.fromEntries(exported)).toEqual({
    30: { thread: 'web', class: 'X', endpoint: 'cart', span_id: spanId(1) },
    7: { endpoint: 'pay', thread_state: 'io' },
  });
  expect((await ask('functions', { query: 'cpu{age="old"}' })).warnings).toEqual([
    'No cpu sample here has the tag age.',
  ]);
});

test('snapshots are averaged within a tag as they are over all', async () => {
  const { write, ask } = await openStore();
  const snapshot = (weight, minute) =>
    windowOf(
      'shop',
      [
        { frames: ['cache'], weight, tags: { age: 'old' } },
        { frames: ['parse'], weight: 5, tags: { age: 'new' } },
      ],
      {
        type: 'live',
        labels: { instance: 'a' },
        startMs: baseMs + minute * MINUTE_MS,
      },
    );
  await write([100, 200, 600].map(snapshot));
  for (const view of ['functions', 'flamegraph', 'timeline'])
    expect((await ask(view, { query: 'live{age="old"}' })).total, view).toBe(300);
  const { functions } = await ask('functions', { query: 'live', by: 'age' });
  expect(functions).toMatchObject([
    { name: 'old', self: 300 },
    { name: 'new', self: 5 },
  ]);
  const range = { to: String(baseMs + 3 * MINUTE_MS) };
  expect((await ask('timeline', { query: 'live', splitBy: 'age', ...range })).series).toMatchObject([
    { name: 'old', total: 300, values: [100, 200, 600] },
    { name: 'new', total: 5, values: [5, 5, 5] },
  ]);
});

test('endpoints past the limit are one rest, and light ones keep their totals and say that they are trimmed', async () => {
  const { write, ask, expireWindows } = await openStore();
  const samples = Array.from({ length: MAX_NEW_ENDPOINTS + 20 }, (_, index) => ({
    frames: ['main', `handle${index}`],
    weight: 1000 - index,
    tags: { endpoint: `GET /${index}` },
  }));
  await write([windowOf('shop', samples.slice(0, 300))]);
  await write([windowOf('shop', samples.slice(300))]);
  await expireWindows();
  const { functions, functionCount } = await ask('functions', { by: 'endpoint' });
  expect(functionCount).toBe(MAX_NEW_ENDPOINTS + 1);
  expect(functions[0]).toMatchObject({ name: '[other]', self: sum(samples.slice(-20).map(({ weight }) => weight)) });
  expect(await ask('functions', { query: 'cpu{endpoint="GET /3"}' })).toMatchObject({
    trimmed: 0,
    functions: [{ name: 'handle3', self: 997 }, { name: 'main' }],
  });
  const weight = 1000 - DETAILED_CELLS;
  for (const view of ['functions', 'flamegraph']) {
    const light = await ask(view, { query: `cpu{endpoint="GET /${DETAILED_CELLS}"}` });
    expect(light).toMatchObject({ total: weight, trimmed: weight });
    expect(light.warnings).toContainEqual(expect.stringContaining('[trimmed]'));
  }
});

test('a trace is found in any service and however it is written, and an answer says why it is not', async () => {
  const { store, write, ask } = await openStore();
  const request = (number) => ({
    frames: ['handle'],
    weight: number,
    tags: { trace_id: traceId(number), span_id: spanId(number) },
  });
  const numbers = Array.from({ length: 300 }, (_, index) => index + 1);
  await write([
    ...numbers.map((number) =>
      windowOf('shop', [request(number), request(number + 1000)], { startMs: baseMs + number * 9000 }),
    ),
    windowOf('shop', [request(5000)], { type: 'wall' }),
    windowOf('shop', [request(6000)], { startMs: baseMs - 3 * DAY_MS }),
    windowOf('bank', [request(7)]),
    windowOf('mail', [request(8)]),
  ]);
  for (const written of [traceId(7), traceId(7).toUpperCase(), `00-${traceId(7)}-${spanId(99)}-01`]) {
    const { services } = await ask('services', { query: `cpu{trace_id="${written}"}` });
    expect(Object.fromEntries(services.map(({ name, total }) => [name, total]))).toEqual({ bank: 7, shop: 7 });
  }
  const many = await ask('functions', {
    query: `cpu{service_name="shop",span_id=~"${[...numbers, 9999].map(spanId).join('|')}"}`,
  });
  expect(many.total).toBe(sum(numbers));
  expect(many.warnings[0]).toContain('1 of the 301 spans were not kept');

  const warningOf = async (number, range) =>
    (await ask('flamegraph', { query: `cpu{trace_id="${traceId(number)}"}`, ...range })).warnings[0];
  expect(await warningOf(9999)).toContain('was not kept');
  expect(await warningOf(5000)).toContain('was kept, but with no cpu samples');
  expect(await warningOf(6000, { from: String(baseMs - 4 * DAY_MS) })).toContain('have expired');
  await expect(ask('functions', { query: 'cpu{trace_id="my-trace"}' })).rejects.toThrow('32 hex digits');

  await expire(store.sql, baseMs + DAY_MS);
  expect(await store.sql`select from segment_ids`).not.toHaveLength(0);
  await expire(store.sql, baseMs + 4 * DAY_MS);
  expect(await store.sql`select from segment_ids`).toHaveLength(0);
  expect((await ask('functions', { query: 'cpu{service_name="bank"}' })).total).toBe(7);
});

test("a request's span stands for its child spans, and a child for itself", async () => {
  const { write, ask } = await openStore();
  const inChild = { frames: ['query'], weight: 10, tags: { span_id: spanId(2), root_span_id: spanId(1) } };
  const others = [
    { frames: ['render'], weight: 1, tags: { span_id: spanId(1) } },
    { frames: ['collect'], weight: 100, tags: {} },
  ];
  await write([windowOf('shop', [inChild]), windowOf('shop', [...others, inChild], { startMs: baseMs + HOUR_MS })]);
  const totals = {
    [`="${spanId(1)}"`]: 21,
    [`="${spanId(2)}"`]: 20,
    [`!="${spanId(1)}"`]: 100,
    '=""': 100,
    '=~".*1"': 21,
  };
  for (const [condition, total] of Object.entries(totals))
    expect((await ask('functions', { query: `cpu{span_id${condition}}` })).total, condition).toBe(total);
});

test("where an endpoint's functions pass a summary's budget, none reads low by more than the answer says", async () => {
  const { write, ask, expireWindows } = await openStore();
  const samples = Array.from({ length: 6000 }, (_, index) => ({
    frames: ['main', `step${index % 50}`, `leaf${index}`],
    weight: 1 + (index % 997),
    tags: { endpoint: index % 3 === 0 ? 'light' : 'heavy' },
  }));
  await write([windowOf('shop', samples)]);
  const parameters = { query: 'cpu{endpoint="heavy"}', limit: 10_000 };
  const exact = await ask('functions', parameters);
  await expireWindows();
  const { functions, total, trimmed, warnings } = await ask('functions', parameters);
  const rows = new Map(functions.map((row) => [row.name, row]));
  expect([total, sum(functions.map(({ self }) => self))]).toEqual([exact.total, exact.total]);
  expect(rows.get('[trimmed]').self).toBe(trimmed);
  expect(warnings).toContainEqual(expect.stringContaining('[trimmed]'));
  const missing = exact.functions.filter(({ name }) => !rows.has(name));
  expect(sum(missing.map(({ self }) => self))).toBe(trimmed);
  expect(exact.functions.filter(({ name }) => rows.has(name))).toEqual(
    functions.filter(({ name }) => name !== '[trimmed]'),
  );
  expect((await ask('flamegraph', parameters)).total).toBe(exact.total);
});
