import { gunzipSync, gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { DAY_MS, floorTo, MINUTE_MS } from '../../profile/time.ts';
import { Postgres } from '../support/postgres.ts';
import { waitUntil } from '../support/process.ts';
import { type Server, startServer } from '../support/server.ts';
import { folded } from '../support/stacks.ts';

const CART = `[thread: web];main;handle;price;price;round 30
[thread: web];main;handle;price 10
[thread: web];main;handle;render 20
[thread: jobs];main;report;price 40
`;
const atMs = floorTo(Date.now(), MINUTE_MS) - 10 * MINUTE_MS;
const cart = { query: 'cpu{service_name="cart"}' };
const inSamples = (weight) => weight / 1e7;

function stacksOf({ names, nodes }) {
  const pathOf = (node) => (node === 0 ? [] : [...pathOf(nodes.parent[node]), names[nodes.name[node]]]);
  return folded(nodes.self.flatMap((self, node) => (self > 0 ? [[pathOf(node), inSamples(self)]] : [])));
}

describe.each(['embedded', 'server'])('on %s Postgres', (kind) => {
  let postgres: Postgres;
  let server: Server;
  beforeAll(async () => {
    postgres = kind === 'server' ? await Postgres.start() : undefined;
    server = await startServer({
      databaseUrl: await postgres?.createDatabase(),
      args: ['--summary-interval', '500ms'],
    });
    await server.import(CART, { service: 'cart', label: ['env=prod', 'instance=a'], at: atMs });
    await server.import('main;price 50', {
      service: 'search',
      label: ['env=test', 'instance=b'],
      at: atMs + MINUTE_MS,
    });
    await waitUntil('summaries', async () =>
      (await server.get('storage')).services.every((s) => s.pendingWindows === 0),
    );
  });
  afterAll(async () => {
    expect(await server.stop()).toBe(0);
    await postgres?.stop();
  });

  test('services, labels and timelines describe the selection', async () => {
    const { services } = await server.get('services');
    expect(services.map(({ name, total, jvms }) => [name, inSamples(total), jvms])).toEqual([
      ['cart', 100, 1],
      ['search', 50, 1],
    ]);
    const { labels } = await server.get('labels', { query: 'cpu{env="prod"}' });
    expect(labels.map(({ name, values }) => `${name}=${values}`)).toEqual([
      'env=prod',
      'instance=a',
      'service_name=cart',
    ]);
    const { series, other, edgesMs } = await server.get('timeline', {
      splitBy: 'instance',
      limit: 1,
      from: atMs,
      to: atMs + 2 * MINUTE_MS,
      points: 2,
    });
    expect([series[0].values, other.values, edgesMs.length]).toEqual([[1e9, 0], [0, 5e8], 3]);
  });

  test('a window belongs to the range that holds its start', async () => {
    const totalIn = async (from, to) => inSamples((await server.get('functions', { ...cart, from, to })).total);
    expect([await totalIn(atMs, atMs + 1), await totalIn(atMs - DAY_MS, atMs), await totalIn(atMs + 1, 'now')]).toEqual(
      [100, 0, 0],
    );
  });

  test('the function table merges services by name, counts recursion once and leaves out threads', async () => {
    const rows = async (parameters) =>
      (await server.get('functions', parameters)).functions.map(
        (f) => `${f.name} ${inSamples(f.self)}/${inSamples(f.total)}`,
      );
    expect(await rows({ query: 'cpu' })).toEqual([
      'price 100/130',
      'round 30/30',
      'render 20/20',
      'main 0/150',
      'handle 0/60',
      'report 0/40',
    ]);
    expect(await rows({ ...cart, pool: 'jobs', search: 'R', sort: 'name' })).toEqual(['price 40/40', 'report 0/40']);
  });

  test.each([
    [{ pool: 'jobs' }, { '[thread: jobs];main;report;price': 40 }],
    [{ focus: 'price' }, { 'price;price;round': 30, price: 50 }],
    [
      { focus: 'price', foldRecursion: true },
      { 'price;round': 30, price: 50 },
    ],
    [
      { focus: 'price', invert: true },
      { 'price;handle;main': 40, 'price;report;main': 40 },
    ],
    [
      { threads: false, hide: '^(main|handle|price|round)$' },
      { '[hidden]': 40, render: 20, report: 40 },
    ],
    [{ threads: false, zoom: ['main', 'report'] }, { 'main;report;price': 40 }],
  ])('the flame graph with %j', async (filters, expected) => {
    expect(stacksOf(await server.get('flamegraph', { ...cart, ...filters }))).toEqual(expected);
  });

  test('search counts stacks that the node budget leaves out', async () => {
    const { matched, nodes, warnings } = await server.get('flamegraph', { ...cart, search: 'PRICE', maxNodes: 2 });
    expect([inSamples(matched), nodes.total.map(inSamples)]).toEqual([80, [100, 60]]);
    expect(warnings).toEqual([expect.stringContaining('Only 100 samples')]);
  });

  test('one function has callers, callees and services', async () => {
    const { callers, callees, services, trimmed } = await server.get('function', { name: 'price' });
    const brief = (rows) => Object.fromEntries(rows.map(({ name, total }) => [name, inSamples(total)]));
    expect([brief(callers), brief(callees), brief(services), trimmed]).toEqual([
      { main: 50, handle: 40, report: 40 },
      { round: 30 },
      { cart: 80, search: 50 },
      0,
    ]);
  });

  test('an import counts once, however it is saved, and comes back whole as pprof', async () => {
    const saved = gzipSync(`\ufeff${CART.replaceAll('\n', ' \r\n\r\n')}`);
    const answers = await Promise.all([1, 2, 3].map(() => server.import(saved, { service: 'twice' })));
    expect(answers.map(({ duplicate }) => duplicate).sort()).toEqual([false, true, true]);
    expect(new Set(answers.map(({ fromMs }) => fromMs)).size).toBe(1);

    const pprof = await fetch(`${server.url}/api/v1/export?format=pprof&query=cpu{service_name="twice"}`);
    await server.import(new Uint8Array(await pprof.arrayBuffer()), { service: 'again', at: 'now-1m' });
    expect(stacksOf(await server.get('flamegraph', { query: 'cpu{service_name="again"}' }))).toEqual(
      stacksOf(await server.get('flamegraph', cart)),
    );
    for (const name of ['twice', 'again'])
      expect((await server.fetch(`services/${name}`, { method: 'DELETE' })).status).toBe(204);
  });

  test('an export that is large enough to be compressed in transit arrives as the file that it is', async () => {
    // "hb" is a valid start of a zlib stream.
    const text = Array.from({ length: 1000 }, (_, i) => `hbase;f${(i * 7919).toString(36)} ${i + 1}\n`).join('');
    await server.import(text, { service: 'large', type: 'alloc' });
    const exported = (format) => fetch(`${server.url}/api/v1/export?format=${format}&query=alloc`);
    const pprof = await (await exported('pprof')).arrayBuffer();
    expect([pprof.byteLength > 2000, gunzipSync(pprof).includes('hbase')]).toEqual([true, true]);
    const collapsed = await exported('collapsed');
    expect(collapsed.headers.get('content-encoding')).toBe('gzip');
    expect((await collapsed.text()).split('\n').sort()).toEqual(text.split('\n').sort());
  });

  test('a file older than retention ends now', async () => {
    const answer = await server.import('main 1', { service: 'old', at: '2001-01-01T00:00:00Z', type: 'wall' });
    expect(answer.moved).toBe(true);
    expect((await server.get('functions', { query: 'wall' })).total).toBe(1e7);
  });

  test.each([
    ['GET', 'functions?query=cpu{env=prod}', undefined, 400, 'expected a value in quotes at "prod}"'],
    ['GET', 'functions?query=cpuu', undefined, 400, 'no profile type "cpuu"'],
    ['GET', 'timeline?from=yesterday', undefined, 400, 'The time "yesterday" in "from"'],
    ['GET', 'export?format=svg', undefined, 400, 'collapsed, pprof, speedscope'],
    ['GET', 'flamegraph?hide=(', undefined, 400, 'The regular expression "("'],
    ['GET', 'function', undefined, 400, 'The parameter "name" is missing'],
    ['GET', 'flame', undefined, 404, 'There is no route'],
    ['POST', 'import', 'main 1', 400, 'The parameter "service" is missing'],
    ['POST', 'import?service=bad', '', 400, 'holds no samples'],
    ['POST', 'import?service=bad', 'main 1\nmain;work\n', 400, 'line 2 ends in "main;work"'],
    ['POST', 'import?service=bad', Buffer.from('main 1', 'utf16le'), 400, 'neither collapsed text in UTF-8'],
    ['POST', 'import?service=bad', gzipSync(CART).subarray(0, 40), 400, 'cut off or damaged'],
    ['POST', 'import?service=bad&label=env', 'main 1', 400, 'KEY=VALUE'],
    ['POST', 'import?service=bad', 'main;a 10main;b 5', 400, 'line breaks seem to be missing'],
    ['POST', 'import?service=bad', 'main;a 10 20\nmain 1 2', 400, 'two counts'],
    ['POST', 'import?service=bad&labels=env=a', 'main 1', 400, 'no parameter "labels"'],
    ['POST', 'import?service=bad&at=noon', 'main 1', 400, 'The time "noon" in "at"'],
    ['PUT', 'services/cart/retention', { windowDays: 8 }, 400, 'windowDays may be at most 7'],
    ['DELETE', 'services/nothing', undefined, 404, 'no service "nothing"'],
  ])('%s %s is refused with its cause, and stores nothing', async (method, route, body, status, cause) => {
    const content =
      method === 'PUT' ? { body: JSON.stringify(body), headers: { 'content-type': 'application/json' } } : { body };
    const response = await server.fetch(route, { method, ...content });
    expect([response.status, response.headers.get('content-type')]).toEqual([
      status,
      expect.stringContaining('application/problem+json'),
    ]);
    expect((await response.json()).detail).toContain(cause);
    expect((await server.get('storage')).services.map(({ name }) => name)).not.toContain('bad');
  });

  test('a shorter retention for one service shortens its finer levels too', async () => {
    const headers = { 'content-type': 'application/json' };
    const response = await server.fetch('services/search/retention', {
      method: 'PUT',
      headers,
      body: '{"dayDays":30}',
    });
    expect(await response.json()).toEqual({ windowDays: 7, hourDays: 30, dayDays: 30 });
  });
});
