import { fromJson, toBinary } from '@bufbuild/protobuf';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { UserError } from '../../../profile/errors.ts';
import { decodeMessage } from '../../../profile/formats/messages.ts';
import { checkLabels } from '../../../profile/labels.ts';
import { ExportRequestSchema } from '../../../proto/gen/outside/otlp_pb.ts';
import { LabelsSnapshotSchema } from '../../../proto/gen/outside/push_pb.ts';
import { form, otlpJson, pprof, pushRequest } from '../../../test/foreign/bodies.ts';
import { message } from '../../../test/support/protobuf.ts';
import { SEEDED } from '../../../test/support/stacks.ts';
import { decodeIngest } from './ingest.ts';
import { processLabels, SampleLabels } from './labels.ts';
import { decodeOtlp } from './otlp.ts';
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
    { ...SEEDED, numRuns: 1000, timeout: 20_000 },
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
