import { gunzipSync } from 'node:zlib';
import { fromBinary } from '@bufbuild/protobuf';
import fc from 'fast-check';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { CallTree } from '../../profile/call-tree.ts';
import { sum } from '../../profile/model.ts';
import { DAY_MS, floorTo, HOUR_MS, MINUTE_MS } from '../../profile/time.ts';
import { ProfileSchema } from '../../proto/gen/outside/pprof_pb.ts';
import { expire } from '../../services/worker/expire.ts';
import { decodeTree, encodeTree } from '../../store/codecs/tree-blob.ts';
import { connect } from '../../store/database.ts';
import { MAX_SERIES } from '../../store/selection/match.ts';
import { Caches, Reader } from '../../store/selection/reader.ts';
import { namedStack, narrowings, plainlyNarrowed } from '../support/narrowing.ts';
import { Postgres } from '../support/postgres.ts';
import { plainTotals, SEEDED } from '../support/stacks.ts';
import { Store } from './store.ts';
import { views } from './views.ts';

const postgres = await Postgres.start();
afterAll(() => postgres.stop());

test('the top of a table over services, found with no names, is the top of the whole table', async () => {
  const store = await Store.create(postgres);
  const startMs = Date.now() - HOUR_MS / 2;
  const frames = fc.array(fc.constantFrom(...'abcdefghijklmnop'), { minLength: 1, maxLength: 4 });
  const stack = fc.tuple(frames, fc.integer({ min: 1, max: 3 }));
  for (const [index, stacks] of fc.sample(fc.array(stack, { minLength: 5 }), { seed: 2, numRuns: 6 }).entries()) {
    const tagged = stacks.map(([names, weight]) => [['[thread: pool]', ...names], weight]);
    await store.write([{ service: `service${index % 3}`, labels: {}, startMs, stacks: tagged }]);
    if (index === 3) await store.work(Date.now());
  }
  const ask = (sort, limit) =>
    views.functions(store.reader(), { query: 'cpu', from: 'now-1h', to: 'now', sort, limit });
  const whole = await ask('name', 100);
  expect(whole.functionCount).toBeGreaterThan(10);

  for (const [by, then] of [
    ['self', 'total'],
    ['total', 'self'],
  ]) {
    const sorted = whole.functions.toSorted((a, b) => b[by] - a[by] || b[then] - a[then]);
    for (let limit = 1; limit <= 17; limit++) {
      const { total, functionCount } = whole;
      expect(await ask(by, limit)).toMatchObject({ total, functionCount, functions: sorted.slice(0, limit) });
    }
  }
  await store.sql.end();
});

test("a function's lines are those that its stacks give, however many share a callee or a tag", async () => {
  const store = await Store.create(postgres);
  const frames = fc.array(fc.constantFrom('f:1', 'f:2', 'f:3', 'g:1', 'h:2'), { minLength: 1, maxLength: 4 });
  const tagged = fc.tuple(frames, fc.subarray(['[class: String]'])).map((parts) => parts.flat());
  const stacks = fc.sample(fc.tuple(tagged, fc.integer({ min: 1, max: 9 })), { seed: 3, numRuns: 60 });
  await store.write([{ service: 'shop', labels: {}, startMs: Date.now() - HOUR_MS / 2, stacks }]);
  const weightWhere = (holds) => stacks.reduce((total, [names, weight]) => total + (holds(names) ? weight : 0), 0);
  const { lines } = await views.lines(store.reader(), { query: 'cpu', from: 'now-1h', to: 'now', name: 'f' });
  expect(lines).toEqual(
    [1, 2, 3].map((line) => ({
      line,
      self: weightWhere((names) => names.findLast((name) => !name.startsWith('[')) === `f:${line}`),
      total: weightWhere((names) => names.includes(`f:${line}`)),
    })),
  );
  await store.sql.end();
});

const baseMs = floorTo(Date.now(), DAY_MS) - DAY_MS;
const firstHour = { from: String(baseMs), to: String(baseMs + HOUR_MS) };
const SIZES = { limit: 1000, points: 6, maxNodes: 1000, sort: 'self', threads: true, groupBy: 'package', warmUp: '0s' };

async function openStore() {
  const store = await Store.create(postgres);
  onTestFinished(() => store.sql.end());
  const ask = (view, parameters = {}) =>
    views[view](store.reader(), { query: 'cpu', ...firstHour, ...SIZES, ...parameters });
  return { store, ask };
}

const EXPORT_TOTALS = {
  collapsed: (body) =>
    sum(
      Array.from(
        Buffer.from(body)
          .toString()
          .matchAll(/ (\d+)$/gm),
        ([, weight]) => Number(weight),
      ),
    ),
  csv: (body) => {
    const [header, ...rows] = Buffer.from(body)
      .toString()
      .trim()
      .split(/\r?\n/)
      .map((row) => row.split(','));
    return sum(rows.map((row) => Number(row[header.findIndex((title) => title.startsWith('self'))])));
  },
  html: (body) => {
    const { graph, table } = JSON.parse(/id="profile">(.*?)<\/script>/s.exec(Buffer.from(body).toString())[1]);
    const totals = [graph.total, sum(graph.nodes.self), table.total, sum(table.functions.map(({ self }) => self))];
    expect(new Set(totals).size).toBe(1);
    return graph.total;
  },
  speedscope: (body) => sum(JSON.parse(Buffer.from(body).toString()).profiles.flatMap(({ weights }) => weights)),
  pprof: (body) => sum(fromBinary(ProfileSchema, gunzipSync(body)).sample.map(({ value }) => Number(value.at(-1)))),
};

/** By view: what its parts add up to, the total that it states, and the trimmed weight that it owns up to. */
async function totalsOfViews(ask, parameters, groupings) {
  const totals = {};
  const add = (name, { total, trimmed }, parts) => {
    totals[name] = { parts: sum(parts), total, trimmed };
  };
  for (const invert of [false, true]) {
    const graph = await ask('flamegraph', { ...parameters, invert, maxNodes: 100_000 });
    add(`graph, inverted ${invert}`, graph, graph.nodes.self);
  }
  for (const splitBy of ['pod', '__pool__'].slice(groupings.includes('line') ? 0 : 1)) {
    const timeline = await ask('timeline', { ...parameters, splitBy });
    add(
      `timeline by ${splitBy}`,
      timeline,
      timeline.series.flatMap(({ values }) => values),
    );
  }
  for (const by of groupings) {
    const table = await ask('functions', { ...parameters, by, limit: 1e6 });
    add(
      `table by ${by}`,
      table,
      table.functions.map(({ self }) => self),
    );
  }
  const [by] = groupings;
  const { query, functions } = await ask('diff', { ...parameters, by, base: parameters.query, limit: 1e6 });
  add(`comparison by ${by}`, query, [Math.round(sum(functions.map(({ share }) => share)) * query.total)]);
  const services = await ask('services', parameters);
  add(
    'services',
    services,
    services.services.map(({ total }) => total),
  );
  const code = await ask('code', { ...parameters, own: String(parameters.own === true) });
  add(
    'code',
    code,
    code.origins.map(({ self }) => self),
  );
  const one = await ask('oneFunction', { ...parameters, name: 'com.shop.Cart.add' });
  add('one function', { ...one, total: one.narrowedTotal }, [one.narrowedTotal]);
  for (const [format, totalOf] of Object.entries(EXPORT_TOTALS)) {
    const file = await ask('exportProfile', { ...parameters, format });
    add(`export as ${format}`, file, [totalOf(file.body)]);
  }
  return totals;
}

test('every view and export of a selection has one total: exactly over windows, and within `trimmed` over summaries', async () => {
  const { store, ask } = await openStore();
  const windows = fc.sample(fc.array(namedStack, { minLength: 8 }), { seed: 4, numRuns: 24 }).map((stacks, index) => ({
    service: index % 3 === 0 ? 'bank' : 'shop',
    labels: { pod: `p${index % 4}`, instance: `i${index % 4}`, version: `v${index % 2}` },
    startMs: baseMs + index * 2 * MINUTE_MS,
    stacks,
  }));
  for (const service of ['bank', 'shop']) await store.write(windows.filter((window) => window.service === service));
  await store.work(Date.now());
  const selectors = {
    cpu: () => true,
    'cpu{service_name="shop"}': ({ service }) => service === 'shop',
    'cpu{version="v1"}': ({ labels }) => labels.version === 'v1',
    'cpu{pod=~"p[01]"}': ({ labels }) => labels.pod < 'p2',
  };
  const stacksOf = (query, narrowing) =>
    plainlyNarrowed(
      windows.filter(selectors[query]).flatMap(({ stacks }) => stacks),
      narrowing,
    );
  const forSelections = (queries, groupings, numRuns, check) => {
    const orders = fc.shuffledSubarray(groupings, { minLength: groupings.length });
    const property = fc.asyncProperty(
      fc.constantFrom(...queries),
      narrowings,
      orders,
      async (query, narrowing, order) => {
        const stacks = stacksOf(query, narrowing);
        const parameters = { query, ...narrowing };
        for (const [view, found] of Object.entries(await totalsOfViews(ask, parameters, order))) {
          expect(found.parts, view).toBe(found.total);
          check(view, found, sum(stacks.map(([, weight]) => weight)));
        }
        if (!groupings.includes('line')) return;
        const { functions } = await ask('functions', parameters);
        expect(new Map(functions.map(({ name, self, total }) => [name, { self, total }]))).toEqual(plainTotals(stacks));
      },
    );
    return fc.assert(property, { ...SEEDED, numRuns, endOnFailure: true });
  };
  const groupings = ['function', 'package', 'pool', 'class', 'activity'];
  await forSelections(Object.keys(selectors), [...groupings, 'line'], 12, (view, { total, trimmed }, expected) =>
    expect({ total, trimmed }, view).toEqual({ total: expected, trimmed: 0 }),
  );

  // A summary keeps its heaviest nodes. Here it keeps few, so that much of the weight is trimmed.
  await store.work(baseMs + 9 * DAY_MS);
  await expire(store.sql, baseMs + 9 * DAY_MS);
  for (const { service_id, span_ms, start_ms, group_id, tree } of await store.sql`select * from long_summaries`) {
    const whole = new CallTree();
    decodeTree(tree, whole);
    await store.sql`
      update long_summaries set tree = ${encodeTree(whole, 25)}, revision = revision + 1000
      where service_id = ${service_id} and span_ms = ${span_ms} and start_ms = ${start_ms} and group_id = ${group_id}`;
  }
  let readLow = 0;
  await forSelections(Object.keys(selectors).slice(0, 3), groupings, 10, (view, { total, trimmed }, expected) => {
    expect(total, view).toBeLessThanOrEqual(expected);
    expect(total + trimmed, view).toBeGreaterThanOrEqual(expected);
    readLow += Number(total < expected);
  });
  expect(readLow).toBeGreaterThan(0);
}, 60_000);

test('lines that a release has moved are not added up, and are no finding', async () => {
  const { store, ask } = await openStore();
  const linesOf = { old: [10, 20], new: [20, 30] };
  const windows = Object.entries(linesOf).flatMap(([version, [hot, cold]], release) =>
    Array.from({ length: 6 }, (_, jvm) => ({
      service: 'shop',
      labels: { version, instance: `${version}${jvm}` },
      startMs: baseMs + release * MINUTE_MS,
      stacks: [[[`f:${hot}`], 900], [[`f:${cold}`], 100], ...[...'ghijk'].map((name) => [[`${name}:1`], 1000])].flatMap(
        ([frames, samples]) => Array(samples / 10).fill([frames, 1]),
      ),
    })),
  );
  await store.write(windows);
  expect((await ask('lines', { name: 'g' })).lines).toEqual([{ line: 1, self: 1200, total: 1200 }]);
  expect((await ask('lines', { name: 'f' })).lines.map(({ version, line, self }) => [version, line, self])).toEqual([
    ['new', 20, 540],
    ['new', 30, 60],
    ['old', 10, 540],
    ['old', 20, 60],
  ]);
  expect((await ask('functions', { by: 'line', search: 'f:20' })).functions.map(({ name }) => name)).toEqual([
    'f:20 (new)',
    'f:20 (old)',
  ]);
  const { functions } = await ask('diff', {
    by: 'line',
    query: 'cpu{version="new"}',
    base: 'cpu{version="old"}',
    search: 'f:',
  });
  expect(functions.map(({ verdict, caveat }) => [verdict, caveat])).toEqual(Array(3).fill(['noise', 'moved']));
});

test("own code by line leads past a library's frames, and a graph's search and self weights hold in both directions", async () => {
  const { store, ask } = await openStore();
  const callees = ['java.util.Arrays.copyOf:3', 'kotlin.text.StringsKt.split:9', 'java.lang.String.substring:5'];
  const stacks = [
    ...callees.map((callee) => [
      ['[thread: cart]', 'com.shop.App.main:1', 'com.shop.Cart.parse:42', callee, '[class: byte[]]'],
      2,
    ]),
    [['[thread: cart]', 'com.shop.App.main:2'], 3],
  ];
  await store.write([{ service: 'shop', labels: {}, startMs: baseMs, stacks }]);
  expect((await ask('functions', { by: 'line', own: true })).functions[0]).toMatchObject({
    name: 'com.shop.Cart.parse:42',
    function: 'com.shop.Cart.parse',
    line: 42,
    self: 6,
  });
  for (const invert of [false, true]) {
    const { matched, nodes } = await ask('flamegraph', { search: 'cart', invert, maxNodes: 1 });
    expect([matched, nodes.matchedBelow]).toEqual([6, [6]]);
  }
  const { names, selfWeights } = await ask('flamegraph', { invert: true, focus: 'com.shop.App.main' });
  expect(selfWeights[names.indexOf('com.shop.App.main')]).toBe(3);
  const { callers } = await ask('oneFunction', { name: 'com.shop.Cart.parse', focus: 'com.shop.Cart.parse' });
  expect(callers).toMatchObject([{ name: 'com.shop.App.main', total: 6 }]);
});

test('a class is sighted however it is written, and not in native code of a like name', async () => {
  const { store, ask } = await openStore();
  const stacks = [
    [['com.shop.Cart$Item.price'], 1],
    [['BitMap::clear_range'], 1],
  ];
  await store.write([{ service: 'shop', labels: {}, startMs: baseMs, stacks }]);
  const sighted = async (name) =>
    (await ask('sightings', { name })).services.flatMap(({ functions }) => functions.map((row) => row.name));
  for (const name of [
    '\tat com.shop.Cart$Item.price(Cart.java:12) ~[classes/:na]',
    'at app//com.shop.Cart$Item.price(Cart.java:12)',
    'at shop.core@1.2/com.shop.Cart$Item.price(Unknown Source)',
    'BOOT-INF/classes/com/shop/Cart$Item.class',
    'lib/shop.jar!/com/shop/Cart.class',
    'src/main/java/com/shop/Cart.java',
    'com/shop/Cart$Item.price',
    'Cart.Item',
    'cart.item#price',
    'Item::price',
    'com.shop.*',
  ])
    expect(await sighted(name), name).toEqual(['com.shop.Cart$Item.price']);
  expect([await sighted('Bitmap'), await sighted('BitMap::clear')]).toEqual([[], ['BitMap::clear_range']]);
});

test('one pod is found among more series than a query may list, and a new minute leaves their index alone', async () => {
  const { store, ask } = await openStore();
  await store.write([{ service: 'shop', labels: { pod: 'wanted' }, startMs: baseMs, stacks: [[['work'], 5]] }]);
  const { sql } = store;
  await sql`
    insert into series (service_id, key, group_id, labels, first_ms, last_ms)
    select service_id, int4send(n), group_id, jsonb_build_object('pod', 'p' || n), first_ms, last_ms
    from series, generate_series(1, ${MAX_SERIES}::int) n`;
  for (const matcher of ['pod="wanted"', 'pod=~"w.*|p199999"'])
    expect((await ask('functions', { query: `cpu{${matcher}}` })).total).toBe(5);
  await expect(ask('functions', { query: 'cpu{pod!=""}' })).rejects.toThrow('more than 200000 series');
  const [{ count }] = await sql.begin(async (transaction) => {
    await transaction`update series set last_ms = last_ms + 60000 where labels ->> 'pod' = 'wanted'`;
    return transaction`
      select pg_stat_get_xact_tuples_hot_updated(tableoid) as count from series where labels ->> 'pod' = 'wanted'`;
  });
  expect(count).toBe(1);
}, 60_000);

test('counts and summaries of many services take no more statements than those of a few', async () => {
  const url = await postgres.createDatabase();
  const store = await Store.create({ createDatabase: async () => url });
  let statements = 0;
  const sql = connect({ url }, 1);
  sql.options.debug = () => statements++;
  onTestFinished(() => Promise.all([store.sql.end(), sql.end()]));
  const add = (service, minute) =>
    store.write([{ service, labels: { pod: 'p' }, startMs: baseMs + minute * MINUTE_MS, stacks: [[['work'], 1]] }]);
  const names = Array.from({ length: 24 }, (_, index) => `s${index}`);
  for (const name of names) for (const minute of [0.2, 5]) await add(name, minute);
  await store.work(Date.now());
  for (const name of names) await add(name, 7);

  const caches = new Caches(sql, 64 << 20);
  const statementsFor = async (view, selector, count) => {
    statements = 0;
    const query = `cpu{${selector}service_name=~"${names.slice(0, count).join('|')}"}`;
    const parameters = { query, from: String(baseMs + 1000), to: firstHour.to, ...SIZES };
    const { total } = await views[view](new Reader(sql, caches, 1 << 28, () => false), parameters);
    expect(total).toBe(3 * count);
    return statements;
  };
  await statementsFor('services', '', 1);
  for (const [view, selector] of [
    ['services', ''],
    ['timeline', ''],
    ['timeline', 'pod="p",'],
  ]) {
    const few = await statementsFor(view, selector, 2);
    expect([few > 5, await statementsFor(view, selector, 24)]).toEqual([true, few]);
  }
  // A table reads samples, which are each service's own: one statement for its windows of each day.
  await statementsFor('functions', '', 24);
  expect((await statementsFor('functions', '', 24)) - (await statementsFor('functions', '', 2))).toBeLessThan(30);
});

test('an answer says that a file has no duration, and that history is not yet converted', async () => {
  const { store, ask } = await openStore();
  const window = { labels: {}, startMs: baseMs, stacks: [[['work'], 1]] };
  await store.write([{ ...window, service: 'file', durationMs: 1 }]);
  await store.write([{ ...window, service: 'timed' }]);
  const timeline = (service) => ask('timeline', { query: `cpu{service_name="${service}"}` });
  expect([(await timeline('file')).isUntimed, (await timeline('timed')).isUntimed]).toEqual([true, undefined]);

  await store.sql`update services set unconverted_serial = 1, unconverted_until_ms = ${baseMs + 1} where name = 'file'`;
  expect((await timeline('file')).warnings.join()).toMatch(/"file" from before .* is not yet converted/);
  expect((await timeline('timed')).warnings.join()).not.toMatch(/converted/);
});

test('the packages of own code are the same in the table and on /code, in either parameter', async () => {
  const { store, ask } = await openStore();
  const stacks = [[['kafka.Server.run', 'com.shop.Plugin.call'], 3]];
  await store.write([{ service: 'broker', labels: {}, startMs: baseMs, stacks }]);
  const ownWeight = async (parameters) =>
    (await ask('code', parameters)).origins.find(({ origin }) => origin === 'own').self;
  expect([
    await ownWeight({}),
    await ownWeight({ own: 'kafka' }),
    await ownWeight({ own: 'true', ownPackages: 'kafka' }),
  ]).toEqual([3, 0, 3]);
  const { warnings } = await ask('functions', { own: true, ownPackages: 'org.acme' });
  expect(warnings.join()).toContain('ownPackages');
});
