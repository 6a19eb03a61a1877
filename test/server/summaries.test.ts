import fc from 'fast-check';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { matchesAll, parseQuery } from '../../profile/selector.ts';
import { DAY_MS, floorTo, HOUR_MS, MINUTE_MS, TEN_MINUTES_MS } from '../../profile/time.ts';
import { expire } from '../../services/worker/expire.ts';
import { summarise, total } from '../../services/worker/jobs.ts';
import { MINUTE_NODES } from '../../services/worker/summarise.ts';
import { select } from '../../store/selection/selection.ts';
import { readSources } from '../../store/selection/sources.ts';
import { readSums } from '../../store/selection/sums.ts';
import { Postgres } from '../support/postgres.ts';
import { folded, plainTotals } from '../support/stacks.ts';
import { Store } from './store.ts';
import { views } from './views.ts';

let postgres: Postgres;
beforeAll(async () => {
  postgres = await Postgres.start();
});
afterAll(() => postgres.stop());

const baseMs = floorTo(Date.now(), DAY_MS) - 5 * DAY_MS;
const weightOf = (windows) => windows.flatMap(({ stacks }) => stacks).reduce((sum, [, weight]) => sum + weight, 0);

/** Times crowd around the edges of minutes, hours and days, where a mistake would show. */
const time = fc
  .tuple(
    fc.nat(3),
    fc.constantFrom(0, 0, 1, 23),
    fc.constantFrom(0, 0, 1, 9, 10, 37, 59),
    fc.constantFrom(0, 0, 1, 30_000, 59_999),
  )
  .map(([day, hour, minute, ms]) => baseMs + day * DAY_MS + hour * HOUR_MS + minute * MINUTE_MS + ms);
const stack = fc
  .tuple(
    fc.constantFrom('[thread: web]', '[thread: jobs]'),
    fc.array(fc.constantFrom('a', 'b', 'c', 'd'), { minLength: 1, maxLength: 5 }),
  )
  .map(([thread, frames]) => [thread, ...frames]);
const weight = fc.oneof(fc.constant(1e7), fc.integer({ min: 1, max: 1e12 }));
/** Some summaries stay bare, and others get blobs at once or with a later window. */
const samples = fc.constantFrom(1, 1, 1, 1, 15_000, 70_000);
const window = fc.record({
  service: fc.constantFrom('cart', 'search'),
  labels: fc.record({ env: fc.constantFrom('prod', 'test'), pod: fc.constantFrom('p1', 'p2', '') }),
  startMs: time,
  stacks: fc.array(fc.tuple(stack, weight, samples), { maxLength: 4 }),
});
const step = fc.oneof(
  { weight: 12, arbitrary: window },
  { weight: 1, arbitrary: fc.record({ workMs: time, jobs: fc.subarray([summarise, total], { minLength: 1 }) }) },
);
const question = fc.record({
  query: fc.constantFrom(
    'cpu',
    'cpu{env="prod"}',
    'cpu{service_name="cart"}',
    'cpu{pod="p1"}',
    'cpu{pod!="p1",env=~"t.*"}',
  ),
  range: fc
    .tuple(time, time)
    .map(([a, b]) => ({ from: String(Math.min(a, b)), to: String(Math.max(a, b) + (a === b ? 1 : 0)) })),
});

async function checkAnswers(store, written, { query, range }, spansRead) {
  const parameters = { query, ...range };
  const { matchers } = parseQuery(query);
  const selected = written.filter(
    (w) =>
      w.startMs >= range.from && w.startMs < range.to && matchesAll(matchers, { ...w.labels, service_name: w.service }),
  );
  const stacks = selected.flatMap((w) => w.stacks);

  const table = await views.functions(store.reader(), { ...parameters, limit: 100, sort: 'self' });
  expect([table.fromMs, table.toMs, table.total]).toEqual([Number(range.from), Number(range.to), weightOf(selected)]);
  expect(new Map(table.functions.map(({ name, self, total }) => [name, { self, total }]))).toEqual(
    plainTotals(stacks.map(([frames, weight]) => [frames.slice(1), weight])),
  );

  const selection = await select(store.reader(), parameters);
  for (const windowsOnly of [false, true]) {
    const { tree } = await selection.merger.merged(selection, { windowsOnly, treeBytes: 1 << 20 });
    const paths = Array.from(tree.stacks(), ([path, weight]) => [
      path.reverse().map((key) => selection.merger.table.frames[key].name),
      weight,
    ]);
    expect(folded(paths)).toEqual(folded(stacks));
  }
  for (const service of selection.services) {
    for (const { spanMs } of (await readSources(store.reader(), service, selection.range, {})).summaries)
      spansRead.add(spanMs);
    const { ofGroups, ofSeries } = await readSums(store.reader(), service, selection.range, {
      stepMs: DAY_MS,
      useTotals: true,
    });
    const weight = [...ofGroups, ...ofSeries].reduce((sum, row) => sum + row.weight, 0);
    expect(weight).toBe(weightOf(selected.filter((w) => w.service === service.service.name)));
  }

  const timelines = [
    [{ splitBy: 'pod' }, (w) => [[w.labels.pod, weightOf([w])]]],
    [
      { splitBy: '__pool__' },
      (w) => w.stacks.map(([[thread], weight]) => [thread.slice('[thread: '.length, -1), weight]),
    ],
    [
      { splitBy: 'env', function: 'b' },
      (w) => w.stacks.filter(([frames]) => frames.includes('b')).map(([, weight]) => [w.labels.env, weight]),
    ],
  ];
  for (const [options, partsOf] of timelines) {
    const { series, edgesMs } = await views.timeline(store.reader(), {
      ...parameters,
      ...options,
      points: 40,
      limit: 10,
    });
    const points = series.flatMap(({ name, values }) =>
      values.flatMap((value, i) => (value > 0 ? [[[name, i], value]] : [])),
    );
    const bucketOf = (w) => edgesMs.findLastIndex((edgeMs) => edgeMs <= w.startMs);
    const expected = selected.flatMap((w) => partsOf(w).map(([name, weight]) => [[name, bucketOf(w)], weight]));
    expect(folded(points)).toEqual(folded(expected.filter(([, weight]) => weight > 0)));
  }
}

test('summaries, totals and windows give the plain answer for any range and selector, however late windows come', async () => {
  const spansRead = new Set();
  const steps = fc.array(step, { minLength: 70, maxLength: 90 });
  await fc.assert(
    fc.asyncProperty(steps, fc.array(question, { minLength: 12, maxLength: 12 }), async (history, questions) => {
      const store = await Store.create(postgres);
      for (const next of history)
        await ('workMs' in next ? store.work(next.workMs + DAY_MS / 2, next.jobs) : store.write([next]));
      const written = history.filter((next) => 'stacks' in next);
      for (const asked of questions) await checkAnswers(store, written, asked, spansRead);
      await store.sql.end();
    }),
    { seed: 20260101, numRuns: 6, endOnFailure: true },
  );
  expect(spansRead).toEqual(new Set([MINUTE_MS, TEN_MINUTES_MS, HOUR_MS, DAY_MS]));
});

test('two workers that race add each window once', async () => {
  const store = await Store.create(postgres);
  await store.write(
    Array.from({ length: 30 }, (_, i) => ({
      service: 'cart',
      labels: { pod: 'p' },
      startMs: baseMs + i * 20 * MINUTE_MS,
      stacks: [[['a'], 1]],
    })),
  );
  await Promise.all([1, 2, 3].map(() => store.work(Date.now())));
  await store.work(Date.now());
  const sums = await store.sql`
    select sum(weight) from summaries group by span_ms union all select sum(weight) from instance_totals`;
  expect(sums.map(({ sum }) => sum)).toEqual([30, 30, 30, 30, 30]);
  await store.sql.end();
});

test('trimming is like detail past maxNodes until it can show, tables stay exact, and zooms read windows', async () => {
  const store = await Store.create(postgres);
  const stacks = Array.from({ length: MINUTE_NODES + 4000 }, (_, i) => [['main', `leaf${i}`], 1e7]);
  const empty = Array.from({ length: 1000 }, () => ({ service: 'cart', labels: {}, startMs: baseMs, stacks: [] }));
  await store.write([{ service: 'cart', labels: {}, startMs: baseMs, stacks }, ...empty]);
  await store.work(Date.now(), [summarise]);
  const parameters = { query: 'cpu', from: String(baseMs), to: String(baseMs + HOUR_MS), threads: true, maxNodes: 100 };
  const graph = (more) => views.flamegraph(store.reader(), { ...parameters, ...more });

  const overview = await graph({});
  expect(overview).toMatchObject({ total: stacks.length * 1e7, trimmed: 0, maxMissing: 1e7, warnings: [] });
  expect(overview.names).not.toContain('[trimmed]');
  const close = await graph({ zoom: ['main'], maxNodes: 50_000 });
  expect([close.trimmed, close.maxMissing, close.nodes.total.length]).toEqual([0, undefined, stacks.length + 2]);
  expect((await views.functions(store.reader(), { ...parameters, limit: 1, sort: 'self' })).functionCount).toBe(
    stacks.length + 1,
  );

  const zoomed = { ...parameters, zoom: ['main'] };
  await expect(views.flamegraph(store.reader(300_000), zoomed)).rejects.toThrow(
    /--query-memory allows. Shorten the range/,
  );
  await expect(
    views.flamegraph(
      store.reader(undefined, () => true),
      zoomed,
    ),
  ).rejects.toThrow('The client left');

  // With no windows left, light branches that a view joins or magnifies can show.
  await store.work(baseMs + 9 * DAY_MS);
  await expire(store.sql, baseMs + 9 * DAY_MS);
  for (const more of [{ hide: 'leaf' }, { search: 'leaf' }, { zoom: ['main', 'leaf1'] }]) {
    const { trimmed, warnings } = await graph(more);
    expect([trimmed, warnings.join()]).toEqual([4001 * 1e7, expect.stringContaining('19.6% of the weight')]);
  }
  await store.sql.end();
});

test('a branch that is trimmed in each of many pools is owned up to once they are merged', async () => {
  const store = await Store.create(postgres);
  const heavy = Array.from({ length: MINUTE_NODES }, (_, i) => [['[thread: main]', `f${i}`], 2]);
  const light = Array.from({ length: 100 }, (_, i) => [[`[thread: ${'p'.repeat(i + 1)}]`, 'shared'], 1]);
  const empty = Array.from({ length: 1000 }, () => ({ service: 'cart', labels: {}, startMs: baseMs, stacks: [] }));
  await store.write([{ service: 'cart', labels: {}, startMs: baseMs, stacks: [...heavy, ...light] }, ...empty]);
  await store.work(Date.now(), [summarise]);
  const parameters = { query: 'cpu', from: String(baseMs), to: String(baseMs + HOUR_MS), maxNodes: 10 };
  expect((await views.flamegraph(store.reader(), { ...parameters, threads: true })).trimmed).toBe(0);
  const merged = await views.flamegraph(store.reader(), { ...parameters, threads: false });
  expect([merged.trimmed, merged.names]).toEqual([102, expect.arrayContaining(['[trimmed]'])]);
  await store.sql.end();
});

test('lines count a recursive call once, and a class leaf leaves self weight to its function', async () => {
  const store = await Store.create(postgres);
  const stacks = [
    [['walk:3', 'walk:3', 'walk:5'], 1],
    [['walk:3', 'read:9'], 10],
    [['walk:7', '[class: byte[]]'], 100],
    [['read:3'], 1000],
  ];
  await store.write([{ service: 'cart', labels: {}, startMs: baseMs, stacks }]);
  const { self, total, lines } = await views.lines(store.reader(), {
    query: 'cpu',
    from: String(baseMs),
    name: 'walk',
  });
  expect([self, total, lines.map((row) => [row.line, row.self, row.total])]).toEqual([
    101,
    111,
    [
      [3, 0, 11],
      [5, 1, 1],
      [7, 100, 100],
    ],
  ]);
  await store.sql.end();
});

test('lines of many windows are estimated from a subset that favours no JVM, and the answer says so', async () => {
  const store = await Store.create(postgres);
  const windowAt = (i) => ({
    service: 'cart',
    labels: { pod: `p${i % 2}` },
    startMs: baseMs + i,
    stacks: [[[`work:${10 + (i % 2)}`], 1e7]],
  });
  await store.write(Array.from({ length: 6000 }, (_, i) => windowAt(i)));
  const answer = await views.lines(store.reader(), { query: 'cpu', from: String(baseMs), name: 'work' });
  expect([answer.total, answer.subset.windows]).toEqual([6e10, 6000]);
  expect(answer.lines.map(({ line, self }) => [line, Math.round(self / 1e9)])).toEqual([
    [10, 30],
    [11, 30],
  ]);
  expect(answer.warnings.join()).toMatch(/Estimated from \d+ of 6000 windows/);
  await store.sql.end();
});
