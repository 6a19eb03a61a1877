import { fromJson, toBinary } from '@bufbuild/protobuf';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { UserError } from '../../../profile/errors.ts';
import { decodeMessage } from '../../../profile/formats/protobuf-messages.ts';
import { checkLabels } from '../../../profile/labels.ts';
import { ExportRequestSchema } from '../../../proto/gen/outside/otlp_pb.ts';
import { LabelsSnapshotSchema } from '../../../proto/gen/outside/push_pb.ts';
import { form, otlpJson, pprof, pushRequest } from '../../../test/foreign/bodies.ts';
import { stacksOf } from '../../../test/support/imported.ts';
import { message } from '../../../test/support/protobuf.ts';
import { SEEDED } from '../../../test/support/stacks.ts';
import { readUpload } from '../read-upload.ts';
import { decodeIngest } from './ingest-form.ts';
import { decodeOtlp } from './otlp.ts';
import { processLabels, SampleLabels } from './push-labels.ts';
import { decodePusher } from './pusher.ts';

const PROFILE = pprof(
  ['cpu/nanoseconds'],
  [
    ['a;b', [5], { route: '/' }],
    ['a', [2]],
  ],
);
const OTLP = otlpJson({ 'service.name': 'shop', 'process.pid': 42 });
const FORM = await form({ profile: PROFILE, sample_type_config: '{}' });

function damaged(sound) {
  const change = fc.tuple(fc.nat(sound.length - 1), fc.nat(2), fc.uint8Array({ maxLength: 2 }));
  return fc
    .tuple(fc.array(change, { minLength: 1, maxLength: 3 }), fc.option(fc.nat(sound.length), { freq: 2 }))
    .map(([changes, cut]) => {
      const bytes = [...sound];
      for (const [at, removed, added] of changes) bytes.splice(at, removed, ...added);
      return Uint8Array.from(bytes.slice(0, cut ?? undefined));
    });
}

const DECODERS = {
  'OTLP as protobuf': [
    toBinary(ExportRequestSchema, fromJson(ExportRequestSchema, OTLP, { ignoreUnknownFields: true })),
    (body) => decodeOtlp({ body, encoding: 'proto' }),
  ],
  'OTLP as JSON': [Buffer.from(JSON.stringify(OTLP)), (body) => decodeOtlp({ body, encoding: 'json' })],
  'push.v1': [pushRequest([{ service_name: 'shop' }, PROFILE]), (body) => decodePusher({ body, encoding: 'proto' })],
  // With a fixed boundary, so that the seed decides all.
  'a form': [
    Buffer.from(FORM.body.toString('latin1').replaceAll(FORM.contentType.split('=')[1], 'edge'), 'latin1'),
    (body) => decodeIngest({ body, contentType: 'multipart/form-data; boundary=edge', parameters: { name: 'shop' } }),
  ],
  'a name': [
    Buffer.from('shop.cpu{env=prod,a.b=c d}'),
    (name) =>
      decodeIngest({ body: Buffer.from('a 1\n'), contentType: '', parameters: { name: Buffer.from(name).toString() } }),
  ],
  "the Java agent's labels": [
    message([1, message([1, 1], [2, message([1, message([1, 1], [2, 2])])])], [2, message([1, 1], [2, 'route'])]),
    (body) => decodeMessage(LabelsSnapshotSchema, body, 'proto'),
  ],
};

test.each(Object.keys(DECODERS))('damage to %s is read or refused, and never crashes or hangs', async (name) => {
  const [sound, decode] = DECODERS[name];
  await decode(sound);
  const outcomes = new Set();
  await fc.assert(
    fc.asyncProperty(damaged(sound), async (body) => {
      try {
        await decode(body);
        outcomes.add('read');
      } catch (error) {
        if (!(error instanceof UserError)) throw error;
        outcomes.add('refused');
      }
    }),
    { ...SEEDED, numRuns: 500, timeout: 20_000 },
  );
  expect(outcomes).toEqual(new Set(['read', 'refused']));
});

test('any labels are mended into ones that can be stored', () => {
  const text = fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.string({ minLength: 1020, maxLength: 1030 }),
    fc.constantFrom('__proto__', '\ud800'),
  );
  const pairs = fc.array(fc.tuple(text, text), { maxLength: 10 });
  fc.assert(
    fc.property(pairs, pairs, (ofProcess, ofSample) => {
      const labels = processLabels(new Map(ofProcess));
      const all = { ...new SampleLabels(labels).of(ofSample), ...labels };
      checkLabels(all);
      expect(Object.values(all).every((value) => value.isWellFormed())).toBe(true);
    }),
    SEEDED,
  );
});

test('a small body cannot stand for an endless profile', () => {
  const otlp = otlpJson({});
  otlp.dictionary.locationTable[1].lines = Array(1000).fill({ functionIndex: 1 });
  otlp.dictionary.stackTable[1].locationIndices = Array(100_000).fill(1);
  expect(() => decodeOtlp({ body: Buffer.from(JSON.stringify(otlp)), encoding: 'json' })).toThrow('50,000,000 frames');
});

const pushText = async (parameters, body = Buffer.from('a;b 4\n')) =>
  decodeIngest({ body, contentType: '', parameters: { name: 'shop', ...parameters } });

test("attributes of requests are dropped from a process and its samples, and a program's own labels stay", () => {
  const ofRequests = ['url.full', 'url_query', 'http.target', 'db.statement', 'db.query.parameter.0', 'user.email'];
  ofRequests.push('http.request.header.x-api-key', 'client.address', 'process.context.label.db.query.text');
  ofRequests.push('parentSpanId', 'traceIdHi', 'trace_id_lo');
  const own = { 'http.route': '/cart', 'db.system': 'h2', user_id: '7', url_group: 'api', spanName: 'get' };
  const given = new Map([...ofRequests.map((name) => [name, 'private']), ...Object.entries(own)]);
  expect([processLabels(given), new SampleLabels({}).of(given)]).toEqual([own, own]);
  expect(new SampleLabels({}).of([['span_name', 'GET /cart?user=ann']])).toEqual({ span_name: 'GET /cart' });
});

test('a push from a clock that was never set is not refused', async () => {
  const { recordings } = await pushText({ from: '259200', until: '259210' });
  expect(recordings).toMatchObject([{ startMs: 259_200_000, durationMs: 10_000 }]);
});

test('stray space in a push makes no second service or label', () => {
  const body = pushRequest([{ service_name: ' shop\n', 'env ': ' prod ' }, PROFILE]);
  const { service, labels } = decodePusher({ body, encoding: 'proto' }).recordings[1];
  expect([service, labels]).toEqual(['shop', { env: 'prod' }]);
});

test("the eBPF profiler's processes are told apart by their executable and their host", () => {
  const senderOf = (attributes, more) => {
    const body = Buffer.from(JSON.stringify(otlpJson({ 'process.pid': 42, ...attributes })));
    const [{ service, labels }] = decodeOtlp({ body, encoding: 'json', ...more }).recordings;
    return `${service} ${labels.instance}`;
  };
  const java = { 'process.executable.name': 'java' };
  expect(senderOf(java, { address: '::ffff:127.0.0.2' })).toBe('unknown_service:java 127.0.0.2-42');
  expect(senderOf({ ...java, 'host.id': 'h' }, { address: '127.0.0.2', service: 'shop' })).toBe('shop h-42');
});

test.each([
  [{ units: 'bytes', aggregationType: 'average' }, 'inuse_space', 4],
  [{ units: 'bytes', aggregationType: 'sum' }, 'alloc', 4],
  [{ units: 'lock_nanoseconds', sampleRate: '100' }, 'lock', 4],
  [{ units: 'nanoseconds', sampleRate: '100' }, 'cpu', 4],
  [{ units: 'samples', sampleRate: '50' }, 'cpu', 8e7],
  [{ name: 'shop.inuse_space', units: 'bytes' }, 'inuse_space', 4],
])('text that is pushed with %j is of the type %s', async (parameters, type, weight) => {
  expect(stacksOf((await pushText(parameters)).recordings[0], type)).toEqual({ 'a;b': weight });
});

test('equal text of what is allocated and of what is in use is no retry', async () => {
  const [sum, average] = await Promise.all(
    ['sum', 'average'].map((aggregationType) => pushText({ units: 'bytes', aggregationType })),
  );
  expect(sum.identity).not.toEqual(average.identity);
});

test('pushed text whose unit is in doubt is refused, and a line that is left out is logged', async () => {
  await expect(pushText({ name: 'shop.cpu', units: 'bytes' })).rejects.toThrow('its name says cpu');
  await expect(pushText({ units: 'joules' })).rejects.toThrow('are not known');
  await expect(pushText({}, Buffer.from('a 50000000\n'))).rejects.toThrow('Set sampleRate to');
  expect((await pushText({}, Buffer.from('Profiling started\na;b 1\n'))).notice).toContain('Line 1');
});

test("text in the JVM's form of UTF-8 keeps its characters, pushed or imported", async () => {
  // U+1F600 as two surrogates of three bytes each.
  const body = Buffer.from('a/B.c\xed\xa0\xbd\xed\xb8\x80_[j] 1\n', 'latin1');
  for (const file of [(await pushText({}, body)).recordings[0], readUpload(body, {})])
    expect(stacksOf(file, 'cpu')).toEqual({ 'a.B.c\u{1f600}': 1e7 });
});
