import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { readPprof } from '../../profile/formats/pprof-read.ts';
import { sum } from '../../profile/model.ts';
import { floorTo, HOUR_MS, MINUTE_MS } from '../../profile/time.ts';
import { packagePath } from '../../runtime/package.ts';
import { waitUntil } from '../support/process.ts';
import { message } from '../support/protobuf.ts';
import { type Server, startOnPostgres } from '../support/server.ts';
import { pprof } from './bodies.ts';
import { CPU_ID, post } from './calls.ts';
import { stacksOfLevels } from './levels.ts';

const QUERIER = '/querier.v1.QuerierService';
const HEAP_ID = 'memory:inuse_space:bytes:space:bytes';
const start = floorTo(Date.now(), MINUTE_MS) - 10 * MINUTE_MS;
const end = start + 4 * MINUTE_MS;
const cpu = (labelSelector, more = {}) => ({ profileTypeID: CPU_ID, labelSelector, start, end, ...more });
const byFrame = (frameFilter, callSite = []) => ({ stackTraceSelector: { frameFilter, callSite } });
const OLD = { 'main;price': 3e8, 'main;render': 1e8 };
const NEW = { 'main;price': 3e8, 'main;price;round': 5e8 };

let server: Server;
const call = async (method, request) => (await post(server, `${QUERIER}/${method}`, JSON.stringify(request))).json();
const pairs = ({ labels = [] }) => labels.map(({ name, value }) => `${name}=${value}`).join();
const totals = ({ series = [] }) => series.map((one) => [pairs(one), sum(one.points.map(({ value }) => value))]);

beforeAll(async () => {
  server = await startOnPostgres({ args: ['--summary-interval', '500ms'] });
  expect(await call('GetProfileStats', {})).toEqual({});
  const cart = (at, ...label) => ({ service: 'cart', at, label });
  await server.import(
    '[thread: web];main;price 30\nmain;render 10',
    cart(start, 'version=1', 'instance=a', 'k8s.zone=x'),
  );
  await server.import('main;price 30\nmain;price;round 50', cart(start + MINUTE_MS, 'version=2', 'instance=b'));
  await server.import('main;find 7\n', { service: 'search', at: start });
  await server.import('main;grow;[class: byte[]] 4096\n', { ...cart(start), type: 'alloc' });
  for (const [offsetMs, bytes] of [
    [0, 1000],
    [20_000, 3000],
  ]) {
    await server.import(pprof(['inuse_space/bytes'], [['main;cache', [bytes]]]), cart(start + offsetMs));
  }
  await waitUntil('summaries', async () => (await server.get('storage')).services.every((s) => s.pendingWindows === 0));
});
afterAll(async () => expect(await server.stop()).toBe(0));

test('the health check, which asks for types in 1970, gets an empty message', async () => {
  const response = await post(server, `${QUERIER}/ProfileTypes`, message([1, 1000], [2, 4000]), 'application/proto');
  expect([response.status, response.headers.get('content-type'), await response.text()]).toEqual([
    200,
    'application/proto',
    '',
  ]);
});

test('types, labels and values are those of the range and the selector', async () => {
  const { profileTypes } = await call('ProfileTypes', { start, end });
  expect(profileTypes.map(({ ID }) => ID)).toEqual(['memory:alloc_space:bytes:space:bytes', CPU_ID, HEAP_ID]);
  const { names } = await call('LabelNames', { matchers: [`{__profile_type__="${CPU_ID}", service_name="cart"}`] });
  expect(names.filter((name) => !name.startsWith('__'))).toEqual(['instance', 'k8s.zone', 'service_name', 'version']);
  const values = async (name, ...matchers) => (await call('LabelValues', { name, matchers, start, end })).names;
  expect(await values('service_name', '')).toEqual(['cart', 'search']);
  expect(await values('service_name', `${HEAP_ID}{}`)).toEqual(['cart']);
  expect(await values('instance', '{}')).toEqual(['a', 'b']);
  expect(await values('version', '{instance!="a"}', '{service_name=~"c.*"}')).toEqual(['2']);
  expect(await values('instance', '{"k8s.zone"="x"}')).toEqual(['a']);
  expect(await call('LabelValues', { name: 'version', start: start + MINUTE_MS, end })).toEqual({ names: ['2'] });
});

test("Drilldown's list of services, and what it asks for at its start", async () => {
  const { labelsSet } = await call('Series', {
    labelNames: ['service_name', '__profile_type__'],
    matchers: [],
    start,
    end,
  });
  expect(labelsSet.map(pairs).filter((text) => text.includes(CPU_ID))).toEqual(
    ['cart', 'search'].map((name) => `__profile_type__=${CPU_ID},service_name=${name}`),
  );
  expect(labelsSet).toHaveLength(4);
  expect(await call('GetProfileStats', {})).toMatchObject({ dataIngested: true, oldestProfileTime: String(start) });
  expect(await (await post(server, '/settings.v1.SettingsService/Get', '{}')).json()).toEqual({});
});

test('a flame graph has the functions of our own, with no tags', async () => {
  const graphOf = async (request) => stacksOfLevels((await call('SelectMergeStacktraces', request)).flamegraph);
  expect(await graphOf(cpu('{version="1"}'))).toEqual(OLD);
  expect(await graphOf(cpu(`{instance="b",__profile_type__="${CPU_ID}"}`))).toEqual(NEW);
  expect(await graphOf(cpu('{}', { maxNodes: 3 }))).toEqual({
    'main;other': 17e7,
    'main;price': 6e8,
    'main;price;other': 5e8,
  });
  const stackTraceSelector = { call_site: [{ name: 'main' }, { name: 'render' }] };
  expect(await graphOf(cpu('{}', { stackTraceSelector }))).toEqual({ 'main;render': 1e8 });
  const profileTypeID = 'memory:alloc_in_new_tlab_bytes:bytes:space:bytes';
  expect(await graphOf(cpu('{}', { profileTypeID }))).toEqual({ 'main;grow': 4096 });
  for (const unknown of ['wall:wall:nanoseconds:wall:nanoseconds', 'x:cpu:count::', 'X:Y Z:count::']) {
    expect(await graphOf(cpu('{}', { profileTypeID: unknown }))).toEqual({});
  }
});

test('series add up to the total at any step, and split by any labels', async () => {
  for (const step of [1, 15, 37.5, 60, 3600]) {
    expect(totals(await call('SelectSeries', cpu('{}', { step })))).toEqual([['', 127e7]]);
  }
  expect((await call('SelectSeries', cpu('{service_name="cart"}', { step: 60 }))).series[0].points).toEqual([
    { value: 4e8, timestamp: String(start + MINUTE_MS) },
    { value: 8e8, timestamp: String(start + 2 * MINUTE_MS) },
  ]);
  expect(
    totals(await call('SelectSeries', cpu('{}', { step: 15, groupBy: ['service_name', 'instance'], limit: 2 }))),
  ).toEqual([
    ['instance=b,service_name=cart', 8e8],
    ['instance=a,service_name=cart', 4e8],
  ]);
});

test.each([
  [byFrame({ includeFunctionNames: ['price'] }), NEW],
  [byFrame({ includeFunctionNames: ['pri'] }), {}],
  [byFrame({ excludeFunctionNames: ['round'] }), { 'main;price': 3e8 }],
  [byFrame({ includeFunctionNames: ['price'], includeFunctionNameRegexes: ['oun'] }), { 'main;price;round': 5e8 }],
  [byFrame({ excludeFunctionNameRegexes: ['^x', 'nd$'] }, [{ name: 'main' }]), { 'main;price': 3e8 }],
  [byFrame({}, [{ name: 'price' }]), {}],
])('a filter by frame picks the same whole stacks in graphs, series and pprof: %j', async (filter, stacks) => {
  const request = cpu('{version="2"}', { ...filter, step: 60 });
  const weight = sum(Object.values(stacks));
  expect(stacksOfLevels((await call('SelectMergeStacktraces', request)).flamegraph)).toEqual(stacks);
  expect(totals(await call('SelectSeries', request))).toEqual(weight > 0 ? [['', weight]] : []);
  const { sample = [] } = await call('SelectMergeProfile', request);
  expect(sum(sample.map(({ value }) => Number(value[0])))).toBe(weight);
});

test('in protobuf, the filter by frame is field 3 of the selector, and a field past it is refused', async () => {
  const ask = (selector) =>
    post(
      server,
      `${QUERIER}/SelectMergeProfile`,
      message([1, CPU_ID], [3, start], [4, end], [6, selector]),
      'application/proto',
    );
  const filtered = await ask(message([3, message([1, 'main'], [2, 'price'], [3, 'n'], [4, 'find'])]));
  const profile = readPprof(new Uint8Array(await filtered.arrayBuffer()));
  expect(Array.from(profile.samples(), ({ values }) => values[0])).toEqual([1e8]);
  for (const selector of [message([4, 'x']), message([3, message([5, 'x'])])]) {
    expect((await (await ask(selector)).json()).message).toContain('is not known here');
  }
});

test('a heatmap counts the profiles of each step by their weight, and has no spans where none were sent', async () => {
  const request = cpu('{}', { step: 60, groupBy: ['service_name'], queryType: 'HEATMAP_QUERY_TYPE_INDIVIDUAL' });
  const { series } = await call('SelectHeatmap', request);
  const cells = series.flatMap((one) =>
    one.slots.flatMap(({ timestamp, yMin, counts }) =>
      counts.flatMap((count, row) => (count > 0 ? [[pairs(one), timestamp - start, row, yMin[row], count]] : [])),
    ),
  );
  // Twenty rows of 3.65e7, from the lightest profile's 7e7 to the heaviest's 8e8.
  expect(cells).toEqual([
    ['service_name=cart', MINUTE_MS, 9, 7e7 + 9 * 3.65e7, 1],
    ['service_name=cart', 2 * MINUTE_MS, 19, 8e8 - 3.65e7, 1],
    ['service_name=search', MINUTE_MS, 0, 7e7, 1],
  ]);
  expect((await call('SelectHeatmap', { ...request, limit: 1 })).series.map(pairs)).toEqual(['service_name=cart']);
  expect(await call('SelectHeatmap', { ...request, queryType: 'HEATMAP_QUERY_TYPE_SPAN' })).toEqual({});
});

test("an id of Pyroscope's Java agent selects its type in a matcher too", async () => {
  const profileTypeID = 'memory:alloc_in_new_tlab_bytes:bytes:space:bytes';
  const selector = `{__profile_type__="${profileTypeID}"}`;
  expect(await call('LabelValues', { name: 'service_name', matchers: [selector] })).toEqual({ names: ['cart'] });
  expect((await call('SelectMergeStacktraces', cpu(selector, { profileTypeID }))).flamegraph.total).toBe('4096');
});

test('a snapshot is averaged, in series and in graphs', async () => {
  const heap = cpu('{}', { profileTypeID: HEAP_ID, step: 60, end: start + MINUTE_MS });
  expect(totals(await call('SelectSeries', heap))).toEqual([['', 2000]]);
  expect((await call('SelectMergeStacktraces', heap)).flamegraph.total).toBe('2000');
});

test("Drilldown's diff view, in its newer call and its older one", async () => {
  const { flamegraph } = await call('Diff', { left: cpu('{version="1"}'), right: cpu('{version="2"}') });
  expect(flamegraph).toMatchObject({ leftTicks: '400000000', rightTicks: '800000000', total: '1200000000' });
  const query = `${CPU_ID}{service_name="cart"}`;
  const middle = start + MINUTE_MS;
  const sides = {
    leftQuery: query,
    leftFrom: start,
    leftUntil: middle,
    rightQuery: query,
    rightFrom: middle,
    rightUntil: end,
  };
  const older = await (await fetch(`${server.url}/pyroscope/render-diff?${new URLSearchParams(sides)}`)).json();
  expect(older).toMatchObject({ leftTicks: 4e8, rightTicks: 8e8, metadata: { format: 'double', sampleRate: 1e9 } });
  for (const graph of [flamegraph, older.flamebearer])
    expect([0, 1].map((side) => stacksOfLevels(graph, side, 2))).toEqual([OLD, NEW]);
  const single = await fetch(
    `${server.url}/pyroscope/render?${new URLSearchParams({ query, from: `${middle}000000` })}`,
  );
  expect(stacksOfLevels((await single.json()).flamebearer)).toEqual(NEW);
});

test('a profile comes as pprof, to a gzipped request', async () => {
  const request = gzipSync(message([1, CPU_ID], [2, '{version="2"}'], [3, start], [4, end]));
  const response = await post(server, `${QUERIER}/SelectMergeProfile`, request, 'application/proto', {
    'content-encoding': 'gzip',
  });
  const profile = readPprof(new Uint8Array(await response.arrayBuffer()));
  expect(Array.from(profile.samples(), ({ values }) => values[0]).sort()).toEqual([3e8, 5e8]);
  expect((await call('SelectMergeProfile', cpu('{version="2"}'))).stringTable).toContain('round');
});

test('each panel of the provisioned dashboard has data', async () => {
  const text = readFileSync(packagePath('deploy/grafana/dashboards/profiles.json'), 'utf8');
  const { panels } = JSON.parse(text.replaceAll('$service', 'cart').replaceAll('$type', CPU_ID));
  expect(panels).toHaveLength(4);
  for (const { queryType, profileTypeId, labelSelector, groupBy, limit } of panels.flatMap(({ targets }) => targets)) {
    const request = cpu(labelSelector, {
      profileTypeID: profileTypeId,
      groupBy,
      limit,
      start: end - HOUR_MS,
      step: 10,
    });
    if (queryType === 'metrics') expect((await call('SelectSeries', request)).series).toHaveLength(2);
    else expect((await call('SelectMergeStacktraces', request)).flamegraph.total).toBe('1200000000');
  }
});

test.each([
  ['SelectSeries', cpu('{version=1}'), 400, 'a value in quotes'],
  ['SelectSeries', cpu('{}', { step: 0.001 }), 400, 'The step'],
  ['SelectSeries', cpu('{}', { step: -5 }), 400, 'The step'],
  ['SelectSeries', cpu('{}', { groupBy: Array(41).fill('__name__') }), 400, 'at most 40 labels'],
  ['SelectSeries', cpu('{}', { aggregation: 1 }), 400, 'adds up over time'],
  ['SelectSeries', cpu('{}', { start: end, end: start }), 400, 'is after the end'],
  ['SelectMergeStacktraces', cpu('{}', { profileTypeID: 'cpu' }), 400, 'not a profile type id'],
  ['SelectMergeStacktraces', cpu('{}', { profileIdSelector: ['a'] }), 400, 'not stored'],
  ['SelectMergeSpanProfile', cpu('{}', { spanSelector: ['first'] }), 400, 'Give its hex digits'],
  ['SelectMergeSpanProfile', cpu('{}'), 400, 'at least one span'],
  ['Diff', { left: cpu('{}'), right: cpu('{}', { profileTypeID: HEAP_ID }) }, 400, 'different profile types'],
  ['LabelNames', { start: 'soon' }, 400, 'not a request for LabelNames'],
  ['LabelNames', { matchers: ['x'.repeat(2 << 20)] }, 413, 'larger than 1 MB'],
  ['SelectMergeStacktraces', cpu('{}', { async: { type: 'ASYNC_QUERY_TYPE_FORCE' } }), 400, 'Leave out "async"'],
  ['SelectMergeProfile', cpu('{}', { stackTraceSelector: { goPgo: { keepLocations: 5 } } }), 400, 'Leave out go_pgo'],
  ['SelectSeries', cpu('{}', { stack_trace_selector: { frameFilter: { files: ['a'] } } }), 400, '"files" is unknown'],
  ['SelectSeries', cpu('{}', byFrame({ includeFunctionNameRegexes: ['['] })), 400, 'The regular expression "["'],
  ['SelectSeries', cpu('{}', byFrame({ excludeFunctionNames: Array(31).fill('a') })), 400, 'at most 30 conditions'],
  ['AnalyzeQuery', {}, 501, 'does not offer'],
])('%s refuses in the form of Connect (%#)', async (method, request, status, text) => {
  const response = await post(server, `${QUERIER}/${method}`, JSON.stringify(request));
  expect([response.status, response.headers.get('content-type').split(';')[0]]).toEqual([status, 'application/json']);
  const code = status === 501 ? 'unimplemented' : 'invalid_argument';
  expect(await response.json()).toEqual({ code, message: expect.stringContaining(text) });
});

test("the trace view reaches a span's stacks, and endpoints are like labels", async () => {
  const [slow, quick] = ['00f067aa0ba902b7', 'f0f067aa0ba902b8'];
  const traceId = '4bf92f3577b34da6a3ce929d0e0e4736';
  const samples = [
    ['main;query', [5e8], { span_name: 'GET /cart', span_id: slow, trace_id: traceId }],
    ['main;render', [1e8], { span_name: 'GET /', profile_id: quick }],
    ['main;collect', [2e8]],
  ];
  await server.import(pprof(['cpu/nanoseconds'], samples), {
    service: 'traced',
    at: start,
    label: 'service.namespace=shop',
  });
  const choice = (more) => cpu('{service_name="traced", service_namespace="shop"}', more);
  const stacksOf = async (method, more) => stacksOfLevels((await call(method, choice(more))).flamegraph);
  expect(await stacksOf('SelectMergeSpanProfile', { spanSelector: [quick] })).toEqual({ 'main;render': 1e8 });
  expect(await stacksOf('SelectMergeStacktraces', { traceIdSelector: [traceId] })).toEqual({ 'main;query': 5e8 });
  expect(await stacksOf('SelectMergeStacktraces', { spanSelector: [slow, quick] })).toEqual({
    'main;query': 5e8,
    'main;render': 1e8,
  });

  const named = { matchers: ['{service_name="traced"}'], start, end };
  expect((await call('LabelNames', named)).names).toContain('endpoint');
  expect(await call('LabelValues', { ...named, name: 'endpoint' })).toEqual({ names: ['GET /', 'GET /cart'] });
  expect(totals(await call('SelectSeries', choice({ groupBy: ['endpoint'], step: 240 })))).toEqual([
    ['endpoint=GET /cart', 5e8],
    ['', 2e8],
    ['endpoint=GET /', 1e8],
  ]);
  const exemplars = [{ timestamp: String(start), spanId: slow, value: '500000000' }];
  const { series } = await call('SelectSeries', choice({ step: 240, exemplarType: 'EXEMPLAR_TYPE_SPAN' }));
  expect(series).toMatchObject([{ points: [{ value: 8e8, exemplars }] }]);
  const heatmap = await call('SelectHeatmap', choice({ step: 240, queryType: 'HEATMAP_QUERY_TYPE_SPAN' }));
  expect(heatmap.series).toMatchObject([{ slots: [{ counts: [1, ...Array(18).fill(0), 1], exemplars }] }]);
});
