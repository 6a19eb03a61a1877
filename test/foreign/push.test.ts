import { gzipSync } from 'node:zlib';
import { fromJson, toBinary } from '@bufbuild/protobuf';
import { compressionAlgorithms, status } from '@grpc/grpc-js';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { ExportRequestSchema } from '../../proto/gen/outside/otlp_pb.ts';
import { packagePath } from '../../runtime/package.ts';
import { jfrChunk } from '../support/jfr-writer.ts';
import { Process } from '../support/process.ts';
import { message } from '../support/protobuf.ts';
import { type Server, startOnPostgres } from '../support/server.ts';
import { form, otlpJson, pprof, pushRequest } from './bodies.ts';
import { exportOverGrpc, labelsOf, post, weightOf } from './calls.ts';

const PUSH = '/push.v1.PusherService/Push';
const OTLP = '/v1development/profiles';
const [PROTO, OTLP_PROTO, BYTES] = ['application/proto', 'application/x-protobuf', 'application/octet-stream'];
const from = Math.floor(Date.now() / 1000) - 300;
const CPU = pprof(['cpu/nanoseconds'], [['app/Main.run;app/Main.work', [5e7]]]);
const BOMB = Buffer.concat(Array(200).fill(gzipSync(Buffer.alloc(1 << 20))));
const otlpProto = (json) =>
  Buffer.from(toBinary(ExportRequestSchema, fromJson(ExportRequestSchema, json, { ignoreUnknownFields: true })));

let server: Server;
const ingest = (parameters, body, contentType = BYTES) =>
  post(server, `/ingest?${new URLSearchParams(parameters)}`, body, contentType);
const of = (service, type = 'cpu', more = '') => `${type}{service_name="${service}",${more}}`;
const exported = async (query) =>
  (await (await fetch(`${server.url}/api/v1/export?${new URLSearchParams({ query })}`)).text())
    .trim()
    .split('\n')
    .sort();

beforeAll(async () => {
  server = await startOnPostgres();
});
afterAll(async () => expect(await server.stop()).toBe(0));

test('folded text takes its type from the name, and its time and rate from the parameters', async () => {
  const response = await ingest(
    { name: 'com.shop.itimer{env=prod, pod = p-1,}', from, until: from + 10, sampleRate: 50 },
    'a;b 3\r\n',
  );
  expect([response.status, await response.text()]).toEqual([200, '']);
  expect((await server.get('functions', { query: of('com.shop'), from, to: from + 1 })).total).toBe(6e7);
  expect(await labelsOf(server, of('com.shop'))).toEqual({
    env: ['prod'],
    pod: ['p-1'],
    instance: ['p-1'],
    service_name: ['com.shop'],
  });
  await ingest({ name: 'com.shop.alloc_space', sampleRate: 100 }, 'a;b 4096\n');
  await ingest({ name: 'com.lines', format: 'lines' }, 'a;b\na;b\n\na');
  expect(await weightOf(server, of('com.shop', 'alloc'))).toBe(4096);
  expect(await exported(of('com.lines'))).toEqual(['a 10000000', 'a;b 20000000']);
});

test('a retry counts once, though its form has a new boundary; the same profile from another time counts', async () => {
  for (const seconds of [from, from, from + 10]) {
    const { body, contentType } = await form({ profile: gzipSync(CPU), sample_type_config: '{}' });
    expect((await ingest({ name: 'retried{}', from: `${seconds}000000000` }, body, contentType)).status).toBe(200);
  }
  expect(await exported(of('retried'))).toEqual(['app.Main.run;app.Main.work 100000000']);
  expect(await server.metric('fleetflame_ingest_pushes_total', 'outcome="duplicate"')).toBe(1);
});

test('a JFR recording is the same pushed as imported', async () => {
  const events = [1, 2, 3].map((at) => ({ type: 'jdk.ExecutionSample', at, frames: [`Recorded step${at % 2}`] }));
  const recording = jfrChunk({ startMs: from * 1000, seconds: 10, events });
  const { body, contentType } = await form({ jfr: gzipSync(recording) });
  expect((await ingest({ name: 'pushed', format: 'jfr', sampleRate: 100, from }, body, contentType)).status).toBe(200);
  await server.import(recording, { service: 'imported', rate: 100 });
  expect(await weightOf(server, of('pushed'), 'Recorded.step1')).toBe(2e7);
  expect(await exported(of('pushed'))).toEqual(await exported(of('imported')));
});

test.each([
  ['none', () => ({})],
  ["the recording's start", (count) => ({ from, until: from + 10 * count })],
  ['the last push', (count) => ({ from: from + 10 * (count - 1), until: from + 10 * count })],
])('dumps of a running recording count each chunk once, at its time, if `from` is %s', async (name, timesOf) => {
  const chunks = [0, 1, 2].map((n) => {
    const events = [{ type: 'jdk.ExecutionSample', at: 1, frames: [`Dumped phase${n}`] }];
    return jfrChunk({ startMs: (from + 10 * n) * 1000, seconds: 10, events });
  });
  const push = (count, times = timesOf(count)) =>
    ingest({ name, sampleRate: 1, ...times }, Buffer.concat(chunks.slice(0, count)));
  for (const count of [1, 2, 2, 3]) expect((await push(count)).status).toBe(200);
  await push(2, {});
  for (const n of [0, 1, 2]) {
    const table = await server.get('functions', { query: of(name), from: from + 10 * n, to: from + 10 * (n + 1) });
    expect(table.functions).toMatchObject([{ name: `Dumped.phase${n}`, self: 1e9 }]);
  }
  await push(1, { from: from + 100 });
  expect(await weightOf(server, of(name))).toBe(4e9);
});

test('a push whose last service cannot be stored stores no other', async () => {
  const inUnit = (service_name, unit) => [{ service_name }, pprof([`queue/${unit}`], [['work', [5]]])];
  await post(server, PUSH, pushRequest(inUnit('whole-b', 'count')), PROTO);
  const response = await post(server, PUSH, pushRequest(inUnit('whole-a', 'bytes'), inUnit('whole-b', 'bytes')), PROTO);
  expect([response.status, await weightOf(server, of('whole-a', 'queue'))]).toEqual([400, 0]);
  const names = (await server.get('storage')).services.map(({ name }) => name);
  expect(names.filter((name) => name.startsWith('whole'))).toEqual(['whole-b']);
  expect((await post(server, PUSH, pushRequest(inUnit('whole-a', 'bytes')), PROTO)).status).toBe(200);
  expect(await weightOf(server, of('whole-a', 'queue'))).toBe(5);
});

test('snapshots are averaged though the labels of their samples come and go', async () => {
  for (const [index, tenant] of ['a', 'b', 'c'].entries())
    await ingest(
      { name: 'tagged', from: from + 15 * index },
      pprof(['goroutine/count'], [['serve', [10], { tenant }]]),
    );
  expect(await weightOf(server, of('tagged', 'goroutine'))).toBe(10);
});

test('text is in the same unit pushed as imported', async () => {
  await ingest({ name: 'sized.inuse_space' }, 'a 4096\n');
  const { types } = await server.import('a 4096\n', { service: 'sized', type: 'inuse_space' });
  expect(types).toMatchObject([{ type: 'inuse_space', unit: 'bytes' }]);
});

test('labels of samples make series, but ids of spans and traces never do, and no weight is lost', async () => {
  const ids = (n) => ({ span_id: `s${n}`, trace_id: `t${n}`, profile_id: `p${n}`, 'local root span id': `r${n}` });
  const samples = Array.from({ length: 300 }, (_, n) => ['work', [1e7], { ...ids(n), 'http-route': `/${n % 2}` }]);
  await ingest(
    { name: 'traced{__session_id__=run1,service.version=7,span_id=1}' },
    pprof(['cpu/nanoseconds'], samples),
  );
  expect(await labelsOf(server, of('traced'))).toEqual({
    http_route: ['/0', '/1'],
    instance: ['run1'],
    'service.version': ['7'],
    service_name: ['traced'],
    version: ['7'],
  });
  expect(await weightOf(server, of('traced', 'cpu', 'http_route="/1"'))).toBe(150e7);
  expect((await server.get('services', { query: of('traced') })).services[0].jvms).toBe(1);

  await ingest(
    { name: 'varied' },
    pprof(
      ['cpu/nanoseconds'],
      samples.map((_, n) => ['work', [1e7], { user: `u${n}` }]),
    ),
  );
  expect(await weightOf(server, of('varied'))).toBe(300e7);
  expect(await weightOf(server, of('varied', 'cpu', 'labels_dropped="true"'))).toBe(44e7);
});

test('a label of samples keeps to 1,000 values across pushes, other labels stay, and answers say so', async () => {
  const push = (numbers) => {
    const samples = numbers.map((n) => ['work', [1e7], { user_id: `u${n}`, tier: 'gold' }]);
    return ingest({ name: 'users{pod=p}' }, pprof(['cpu/nanoseconds'], samples));
  };
  for (let first = 0; first < 1250; first += 250) await push(Array.from({ length: 250 }, (_, n) => first + n));
  await push([7]);
  const answer = (more) => server.get('functions', { query: of('users', 'cpu', more), to: 'now+1m' });
  expect(await answer('user_id=""')).toMatchObject({ total: 250e7 });
  const [kept, dropped, whole] = await Promise.all(
    ['user_id="u7"', 'user_id="u1200"', 'tier="gold",pod="p"'].map(answer),
  );
  expect([kept.total, dropped.total, whole.total]).toEqual([2e7, 0, 1251e7]);
  expect(dropped.warnings.join()).toMatch(/"users".*lost labels/);
  expect(whole.warnings.join()).not.toMatch(/lost labels/);
});

test('push.v1 stores several series once, and leaves running totals out', async () => {
  const heap = pprof(['alloc_space/bytes', 'inuse_space/bytes'], [['grow', [900, 100]]]);
  const waits = pprof(['delay/nanoseconds'], [['wait', [70]]]);
  const request = pushRequest(
    [{ service_name: 'alloy-a', __name__: 'process_cpu' }, gzipSync(CPU)],
    [{ service_name: 'alloy-a', __name__: 'memory', __delta__: 'false' }, heap],
    [
      { service_name: 'alloy-a', __name__: 'memory', jfr_event: 'cpu' },
      pprof(['alloc_outside_tlab_bytes/bytes'], [['grow', [50]]]),
    ],
    [{ service_name: 'alloy-b', __name__: 'memory' }, heap],
    [{ service_name: 'alloy-b', __name__: 'mutex' }, waits],
    [{ service_name: 'alloy-b', __name__: 'block' }, waits],
  );
  for (const body of [request, gzipSync(request)]) {
    const response = await post(server, PUSH, body, PROTO);
    expect([response.status, response.headers.get('content-type')]).toEqual([200, PROTO]);
  }
  const queries = [
    of('alloy-a'),
    of('alloy-a', 'alloc'),
    ...['alloc', 'lock', 'block_delay', 'inuse_space'].map((type) => of('alloy-b', type)),
  ];
  expect(await Promise.all(queries.map((query) => weightOf(server, query)))).toEqual([5e7, 950, 0, 70, 70, 100]);
  await server.process.waitForOutput(/alloy-b.* were left out/);
});

test('OpenTelemetry profiles are the same as JSON, as protobuf and over gRPC, and keep no secrets', async () => {
  const json = (name) =>
    otlpJson({
      'service.name': name,
      'host.name': 'h',
      'process.pid': 42,
      'process.command_line': 'java -Dkey=secret',
      'url.full': 'https://shop.example/?key=secret',
    });
  for (let attempt = 0; attempt < 2; attempt++) {
    expect(await (await post(server, OTLP, JSON.stringify(json('json')))).json()).toEqual({});
    const response = await post(server, OTLP, gzipSync(otlpProto(json('proto'))), OTLP_PROTO, {
      'content-encoding': 'gzip',
    });
    expect([response.status, response.headers.get('content-type')]).toEqual([200, OTLP_PROTO]);
    expect(await exportOverGrpc(server, otlpProto(json('grpc')))).toBeNull();
  }
  for (const service of ['json', 'proto', 'grpc']) {
    expect(await exported(of(service))).toEqual([
      '[thread: web-N];app.Main.run;app.Main.work 50000000',
      'app.Main.run 20000000',
    ]);
    expect(await labelsOf(server, of(service))).toEqual({
      'host.name': ['h'],
      instance: ['h-42'],
      'process.pid': ['42'],
      service_name: [service],
      tenant: ['acme'],
      span_id: [],
      trace_id: [],
    });
  }
});

test('an export over gRPC may be as large as one over HTTP, and a bare pid gets the address of its host', async () => {
  const json = otlpJson({ 'process.executable.name': 'worker', 'process.pid': 7 });
  const padded = Buffer.concat([otlpProto(json), message([9, Buffer.alloc(5 << 20)])]);
  expect(await exportOverGrpc(server, padded)).toBeNull();
  expect((await labelsOf(server, of('unknown_service:worker'))).instance).toEqual(['127.0.0.1-7']);
});

test('damaged, cut-off and oversized pushes are refused with their cause, and store nothing', async () => {
  const name = 'refused';
  const countRefused = () => server.metric('fleetflame_ingest_pushes_total', 'outcome="refused"');
  const refusedBefore = await countRefused();
  const inForm = async (parts, cut = 0) => {
    const { body, contentType } = await form(parts);
    return ingest({ name }, body.subarray(0, body.length - cut), contentType);
  };
  const sound = [{ service_name: name }, CPU];
  const otlp = otlpJson({ 'service.name': name });
  const tooLarge = Buffer.alloc(33 << 20);
  const nothings = Buffer.alloc(4e6, Buffer.from([10, 0]));
  const labels = Array.from({ length: 41 }, (_, n) => `l${n}=1`).join();
  const cases = [
    [() => ingest({}, 'a 1\n'), 400, 'name.* is missing'],
    [() => ingest({ name: 'refused{a=1' }, 'a 1\n'), 400, 'does not end in'],
    [() => ingest({ name: `refused{${labels}}` }, 'a 1\n'), 400, '41 labels'],
    [() => ingest({ name, from: 'then' }, 'a 1\n'), 400, 'The time'],
    [() => ingest({ name, format: 'trie' }, 'a 1\n'), 400, 'is not read'],
    [() => ingest({ name }, 'a 1\na;b'), 400, 'line 2'],
    [() => ingest({ name }, ''), 400, 'no profile'],
    [() => ingest({ name, format: 'pprof' }, CPU.subarray(0, -3)), 400, 'cut off'],
    [() => ingest({ name, format: 'jfr' }, 'FLR\0\0\x02\0\0'), 400, 'JFR recording cannot be read'],
    [() => ingest({ name }, gzipSync(CPU).subarray(0, -9)), 400, 'cut off'],
    [() => inForm({ profile: CPU }, 30), 400, 'cut off'],
    [() => inForm({ profile: CPU, prev_profile: CPU }), 400, 'running totals'],
    [() => inForm({ jfr: BOMB }), 413, 'unzips to more'],
    [() => ingest({ name }, tooLarge), 413, 'larger than 32 MB'],
    [
      () => post(server, PUSH, pushRequest(sound, [sound[0], CPU.subarray(0, -3)]), PROTO),
      400,
      'invalid_argument.*cut off',
    ],
    [() => post(server, PUSH, pushRequest(sound, [{}, CPU]), PROTO), 400, 'no label service_name'],
    [() => post(server, PUSH, pushRequest(sound, [{ service_name: '\n' }, CPU]), PROTO), 400, 'service name'],
    [() => post(server, PUSH, pushRequest(sound).subarray(0, -3), PROTO), 400, 'cut off'],
    [() => post(server, PUSH, pushRequest(sound, [sound[0], BOMB]), PROTO), 413, 'unzips to more'],
    [() => post(server, PUSH, nothings, PROTO), 413, '1,000,000 messages'],
    [() => post(server, PUSH, tooLarge, PROTO), 413, 'invalid_argument.*larger than 32 MB'],
    [() => post(server, OTLP, otlpProto(otlp).subarray(0, -3), OTLP_PROTO), 400, '^\b\x03.*cut off'],
    [() => post(server, OTLP, JSON.stringify({ ...otlp, dictionary: {} })), 400, '1.10 or later.*does not hold'],
    [() => post(server, OTLP, JSON.stringify(otlp).slice(0, -9)), 400, '"code":3'],
    [() => post(server, OTLP, `{"resourceProfiles":[${'{},'.repeat(2e6)}{}]}`), 413, '1,000,000 messages'],
    [() => post(server, OTLP, BOMB, OTLP_PROTO, { 'content-encoding': 'gzip' }), 413, 'unzips to more'],
    [() => post(server, OTLP, tooLarge, OTLP_PROTO), 413, 'larger than 32 MB'],
    [() => post(server, OTLP, 'a 1', 'text/plain'), 400, 'content type'],
  ];
  for (const [send, code, cause] of cases) {
    const response = await send();
    expect(response.headers.get('connection')).toBe('keep-alive');
    expect([response.status, await response.text()], String(send)).toEqual([
      code,
      expect.stringMatching(new RegExp(cause, 's')),
    ]);
  }
  expect(await countRefused()).toBe(refusedBefore + cases.length);
  expect(await exportOverGrpc(server, otlpProto(otlp).subarray(0, -3))).toMatchObject({
    code: status.INVALID_ARGUMENT,
  });
  for (const algorithm of [compressionAlgorithms.identity, compressionAlgorithms.gzip]) {
    const options = { 'grpc.default_compression_algorithm': algorithm };
    expect(await exportOverGrpc(server, tooLarge, options)).toMatchObject({
      code: status.RESOURCE_EXHAUSTED,
    });
  }
  expect((await server.get('storage')).services.map((service) => service.name)).not.toContain(name);
});

test('@pyroscope/nodejs pushes wall time and its heap', async () => {
  const client = new Process(process.execPath, [packagePath('test/foreign/node-client.js'), server.url]);
  await expect.poll(() => weightOf(server, of('node', 'wall', 'env="test",job="spin"'), 'spin')).toBeGreaterThan(1e8);
  await expect.poll(() => weightOf(server, of('node', 'inuse_space'), 'hold')).toBeGreaterThan(4e6);
  await client.stop('SIGKILL');
  expect(await weightOf(server, of('node', 'inuse_space'), 'hold')).toBeLessThan(16e6);
  expect(client.stderr).toBe('');
});
