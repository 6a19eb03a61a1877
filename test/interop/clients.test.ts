import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { floorTo, MINUTE_MS } from '../../profile/time.ts';
import { packagePath } from '../../runtime/package.ts';
import { pprof } from '../foreign/bodies.ts';
import { CPU_ID, exportOverGrpc, labelsOf, post, weightOf } from '../foreign/calls.ts';
import { stacksOfLevels } from '../foreign/levels.ts';
import { asyncProfilerArg, mavenJar } from '../support/jdks.ts';
import { compileFolder, execute, startJvm } from '../support/jvm.ts';
import { Process, temporaryFolder } from '../support/process.ts';
import { type Server, startOnPostgres } from '../support/server.ts';
import { buildGoClients } from './clients/go-build.ts';

let server: Server;
const of = (service, type = 'cpu', more = '') => `${type}{service_name="${service}",${more}}`;

beforeAll(async () => {
  server = await startOnPostgres();
});
afterAll(async () => {
  expect(await server.metric('fleetflame_ingest_pushes_total', 'outcome="refused"')).toBe(0);
  await server.stop();
});

describe('in Go', () => {
  let programs: string;
  beforeAll(async () => {
    programs = await buildGoClients();
  });
  const call = async (method, request) =>
    JSON.parse((await execute(join(programs, 'grafana'), [server.url, method, JSON.stringify(request)])).stdout);

  test("Grafana's client reads what Alloy's client pushed", async () => {
    expect(await call('ProfileTypes', { start: 1000, end: 4000 })).toEqual({});
    const seriesOf = (version, stack, nanos) => ({
      labels: Object.entries({ service_name: 'alloy', __name__: 'process_cpu', version }).map(([name, value]) => ({
        name,
        value,
      })),
      samples: [{ rawProfile: pprof(['cpu/nanoseconds'], [[stack, [nanos]]]).toString('base64'), ID: version }],
    });
    const push = { series: [seriesOf('1', 'main;old', 3e9), seriesOf('2', 'main;new', 5e9)] };
    for (let attempt = 0; attempt < 2; attempt++) expect(await call('Push', push)).toEqual({});

    const start = floorTo(Date.now(), MINUTE_MS) - 10 * MINUTE_MS;
    const range = { start, end: start + 20 * MINUTE_MS };
    const choice = (more = '') => ({
      profileTypeID: CPU_ID,
      labelSelector: `{service_name="alloy",${more}}`,
      ...range,
    });
    const matchers = [choice().labelSelector];
    expect((await call('ProfileTypes', range)).profileTypes).toContainEqual({
      ...{ ID: CPU_ID, name: 'process_cpu', sampleType: 'cpu', sampleUnit: 'nanoseconds' },
      ...{ periodType: 'cpu', periodUnit: 'nanoseconds' },
    });
    expect((await call('LabelNames', { matchers, ...range })).names).toContain('version');
    expect(await call('LabelValues', { name: 'version', matchers, ...range })).toEqual({ names: ['1', '2'] });
    expect(await call('Series', { labelNames: ['service_name'], matchers, ...range })).toEqual({
      labelsSet: [{ labels: [{ name: 'service_name', value: 'alloy' }] }],
    });
    expect(await call('GetProfileStats', {})).toMatchObject({ dataIngested: true });
    expect(await call('SelectSeries', { ...choice(), step: 1200, groupBy: ['version'], limit: 1 })).toEqual({
      series: [{ labels: [{ name: 'version', value: '2' }], points: [{ value: 5e9, timestamp: String(range.end) }] }],
    });

    const { flamegraph } = await call('SelectMergeStacktraces', { ...choice(), maxNodes: 100 });
    expect(flamegraph).toMatchObject({ total: '8000000000', maxSelf: '5000000000' });
    expect(stacksOfLevels(flamegraph)).toEqual({ 'main;old': 3e9, 'main;new': 5e9 });
    const diff = await call('Diff', { left: choice('version="1"'), right: choice('version="2"') });
    expect(diff.flamegraph).toMatchObject({ leftTicks: '3000000000', rightTicks: '5000000000' });
    const { sample } = await call('SelectMergeProfile', {
      ...choice(),
      stackTraceSelector: { callSite: [{ name: 'main' }, { name: 'new' }] },
    });
    expect(sample.map(({ value }) => value)).toEqual([['5000000000']]);

    expect((await call('SelectSeries', choice('version=2'))).error).toMatch(/^invalid_argument: .*a value in quotes/);
  });

  test("Grafana's client reaches a span's profile with the trace view's selector", async () => {
    const spanId = 'f0f067aa0ba902b7';
    const samples = [
      ['main;query', [5e8], { span_name: 'GET /cart', span_id: spanId }],
      ['main;collect', [2e8]],
    ];
    const labels = [
      { name: 'service_name', value: 'spans' },
      { name: '__name__', value: 'process_cpu' },
    ];
    const rawProfile = pprof(['cpu/nanoseconds'], samples).toString('base64');
    expect(await call('Push', { series: [{ labels, samples: [{ rawProfile }] }] })).toEqual({});
    const choice = { profileTypeID: CPU_ID, start: Date.now() - MINUTE_MS, end: Date.now() + MINUTE_MS };
    const { flamegraph } = await call('SelectMergeSpanProfile', {
      ...choice,
      labelSelector: '{service_name="spans", service_namespace="shop"}',
      spanSelector: [spanId],
      maxNodes: 16_384,
    });
    expect(stacksOfLevels(flamegraph)).toEqual({ 'main;query': 5e8 });
    const request = {
      ...choice,
      labelSelector: '{service_name="spans"}',
      step: 120,
      exemplarType: 'EXEMPLAR_TYPE_SPAN',
    };
    expect((await call('SelectSeries', request)).series).toMatchObject([
      { points: [{ value: 7e8, exemplars: [{ spanId, value: '500000000' }] }] },
    ]);
  });

  test('pyroscope-go pushes its heap, goroutines and waits', async () => {
    const client = new Process(join(programs, 'pusher'), [server.url]);
    await expect
      .poll(() => weightOf(server, of('gopher', 'block_delay', 'env="test"'), 'main.awaitTick'))
      .toBeGreaterThan(2.5e9);
    await expect.poll(() => weightOf(server, of('gopher', 'inuse_space'), 'main.hold')).toBeCloseTo(64 << 20, -3);
    await client.stop('SIGKILL');
    expect(await weightOf(server, of('gopher', 'alloc'), 'main.hold')).toBe(64 << 20);
    expect(await weightOf(server, of('gopher', 'goroutine'), 'main.idle')).toBeCloseTo(20);
    expect(await weightOf(server, of('gopher', 'lock'))).toBe(0);
    expect((await labelsOf(server, of('gopher', 'alloc'))).instance).toHaveLength(1);
  });
});

describe("Pyroscope's Java agent", () => {
  async function whilePushing(service, env, check) {
    const agent = await mavenJar('io.pyroscope:agent:2.9.2');
    const jvm = await startJvm({
      command: ['Pushing'],
      classPath: [agent, await compileFolder(packagePath('test/interop/clients/java'), [agent])],
      env: {
        PYROSCOPE_SERVER_ADDRESS: server.url,
        PYROSCOPE_APPLICATION_NAME: service,
        PYROSCOPE_PROFILER_EVENT: 'ctimer',
        PYROSCOPE_FORMAT: 'jfr',
        PYROSCOPE_LABELS: 'pod=cart-1',
        PYROSCOPE_UPLOAD_INTERVAL: '2s',
        ...env,
      },
    });
    try {
      await jvm.printed('done');
      await check();
      expect(jvm.stderr).not.toContain('Error uploading');
    } finally {
      await jvm.stop();
    }
  }

  test('on async-profiler gives CPU by label and by span, and allocations', () =>
    whilePushing('async', { PYROSCOPE_PROFILER_ALLOC: '512k' }, async () => {
      await expect.poll(() => weightOf(server, of('async', 'alloc'), 'Pushing.allocate')).toBeGreaterThan(5e7);
      const nanos = await weightOf(server, of('async', 'cpu', 'route="/cart"'), 'Pushing.spin');
      expect(nanos / 2e9).toBeGreaterThan(0.7);
      expect(nanos / 2e9).toBeLessThan(1.2);
      const labels = await labelsOf(server, of('async'));
      expect([labels.instance, labels.pyroscope_spy, labels.endpoint]).toEqual([
        ['cart-1'],
        ['javaspy'],
        ['GET /cart'],
      ]);
      for (const matcher of [
        'endpoint="GET /cart"',
        'span_id="f0f067aa0ba902b7"',
        'trace_id="4bf92f3577b34da6a3ce929d0e0e4736"',
      ])
        expect((await weightOf(server, of('async', 'cpu', matcher), 'Pushing.spin')) / nanos, matcher).toBeCloseTo(
          1,
          1,
        );
    }));

  test('in its OTLP mode is named by its address', () =>
    whilePushing('unsent', { PYROSCOPE_FORMAT: 'otlp', PYROSCOPE_SERVER_ADDRESS: `${server.url}?service=named` }, () =>
      expect.poll(() => weightOf(server, of('named'), 'Pushing.spin')).toBeGreaterThan(1e9),
    ));

  test("on the JDK's recorder gives CPU at the rate that it states", () =>
    whilePushing(
      'recorder',
      { PYROSCOPE_PROFILER_TYPE: 'JFR', PYROSCOPE_PROFILER_EVENT: 'cpu', PYROSCOPE_PROFILING_INTERVAL: '50ms' },
      async () => {
        await expect.poll(() => weightOf(server, of('recorder'), 'Pushing.spin')).toBeGreaterThan(5e8);
        const { total, samples } = await server.get('functions', { query: of('recorder') });
        expect(total / samples).toBe(5e7);
      },
    ));
});

describe("async-profiler's OTLP output", () => {
  async function record(command, options, event = 'ctimer') {
    const file = join(temporaryFolder(), 'profile.otlp');
    const agent = (await asyncProfilerArg(`${options},otlp,file=${file}`)).replace('event=ctimer', `event=${event}`);
    const jvm = await startJvm({ command, jvmArgs: [agent] });
    expect(await jvm.exited).toBe(0);
    return readFileSync(file);
  }
  const send = async (service, body) =>
    expect(
      (await post(server, `/v1development/profiles?service=${service}`, body, 'application/x-protobuf')).status,
    ).toBe(200);

  test('gives CPU over HTTP and gRPC', async () => {
    const body = await record(['Split', '2'], 'interval=10ms,threads');
    await send('otlp', body);
    expect(await exportOverGrpc(server, body)).toBeNull();
    for (const service of ['otlp', 'unknown_service']) {
      const nanos = await weightOf(server, of(service), 'Split.main');
      expect(nanos / 2e9).toBeGreaterThan(0.8);
      expect(nanos / 2e9).toBeLessThan(1.5);
    }
    expect(
      (await server.get('flamegraph', { query: of('otlp') })).names.filter((name) => name.includes('tid=')),
    ).toEqual([]);
  });

  test('gives allocations in bytes, with their classes as tags', async () => {
    await send('strings', await record(['Strings', '0.5'], 'total', 'alloc'));
    const { names, unit } = await server.get('flamegraph', { query: of('strings', 'alloc') });
    expect(unit).toBe('bytes');
    expect(names).toEqual(expect.arrayContaining(['Strings.main', '[class: byte[]]']));
  });
});
