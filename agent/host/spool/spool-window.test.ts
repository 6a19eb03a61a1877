import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ProfileBuilder } from '../../../profile/builder.ts';
import { ByteWriter } from '../../../profile/bytes.ts';
import { UserError } from '../../../profile/errors.ts';
import { classTag, type FunctionInfo, threadTag } from '../../../profile/model.ts';
import { normaliseFunctionName, threadPool } from '../../../profile/normalise.ts';
import { sendable } from '../../../test/fleet/windows.ts';
import { windowFile } from '../../../test/host/made-up-run.ts';
import { functionFingerprint } from '../stream/fingerprints.ts';
import type { LazyProfile } from '../stream/window.ts';
import { PprofIndex } from './pprof-index.ts';
import { readSpoolWindow, type SpoolWindow } from './spool-window.ts';

const SETTINGS = { exactThreadNames: false, ownerUid: 0 };
const START_MS = 1_900_000_000_123;

const name = fc.oneof(
  fc.constantFrom('a.B$$Lambda$1.run', 'a.B$$Lambda$2.run', 'x', 'x\0', 'é'.repeat(3000)),
  fc.string({ unit: 'binary', minLength: 1 }),
);
const sample = fc.record({
  frames: fc.array(name, { maxLength: 4 }),
  thread: fc.constantFrom('io-1', 'io-2', 'main'),
  count: fc.integer({ min: 1, max: 1e6 }),
  weight: fc.nat(),
});

function contentOf({ counts, weights, stacks, functions, tags, stackFingerprints }: LazyProfile) {
  const frames = counts.map((_, index) =>
    Array.from(stacks.at(index) ?? [], (value, i) => (i % 2 === 0 ? functions.at(value) : value)),
  );
  return { counts, weights, frames, tags, fingerprints: [...stackFingerprints.subarray(0, 2 * counts.length)] };
}

/** The content that a window must have, to judge by the frames that the daemon would send. */
function contentOfFrames({ profile }: SpoolWindow) {
  const functions: FunctionInfo[] = [];
  const stacks = contentOf(profile).frames.map((frames) =>
    frames.map((value) => (typeof value === 'number' ? value : functions.push(value) - 1)),
  );
  return contentOf(sendable({ ...profile, functions, stacks }));
}

test('a window is the profile that is built the plain way, with its functions cached or not', () => {
  const property = fc.property(fc.array(sample, { size: 'medium' }), (samples) => {
    const builder = new ProfileBuilder();
    for (const { frames, thread, count, weight } of samples) {
      const code = frames.flatMap((frame) => [
        builder.functionIndex({ name: normaliseFunctionName(frame), file: 'Source.java', kind: 'java' }),
        frame.length,
      ]);
      builder.add([builder.functionIndex(threadTag(threadPool(thread))), 0, ...code], count, weight);
    }
    const file = windowFile(samples, START_MS);
    for (const window of [readSpoolWindow(file, SETTINGS), readSpoolWindow(file, SETTINGS)]) {
      expect(window.startMs).toBe(START_MS);
      expect(contentOf(window.profile)).toEqual(contentOf(sendable(builder.profile)));
    }
  });
  fc.assert(property, { seed: 1, numRuns: 50 });
});

test('labels become tags, and only samples with the same tags are added up', () => {
  const labels = [
    { endpoint: 'GET /cart', thread_state: 'io' },
    { thread_state: 'io', endpoint: 'GET /cart', other: 'ignored' },
    { endpoint: 'GET /cart', span_id: 'AB' },
    { endpoint: '', span_id: 'no id', trace_id: '0'.repeat(32) },
    {},
  ];
  const samples = labels.map((ofSample) => ({ frames: ['a.B.c'], count: 1, labels: ofSample }));
  const { counts, tags } = readSpoolWindow(windowFile(samples, START_MS), SETTINGS).profile;
  const columns = tags
    .slice(2)
    .map(({ tag, values, places }) => [tag.name, Array.from(places, (at) => values[at - 1])]);
  expect(counts).toEqual([2, 1, 2]);
  expect(Object.fromEntries(columns)).toEqual({
    endpoint: ['GET /cart', 'GET /cart', undefined],
    thread_state: ['io', undefined, undefined],
    span_id: [undefined, '00000000000000ab', undefined],
  });
});

test('locations whose ids take one, two and three bytes are told apart', () => {
  const samples = Array.from({ length: 170 }, (_, i) => ({
    frames: Array.from({ length: 100 }, (_, depth) => `a.B.f${100 * i + depth}`),
    count: 1,
  }));
  const { frames } = contentOf(readSpoolWindow(windowFile(samples, START_MS), SETTINGS).profile);
  const names = frames.map((stack) => stack.slice(2).flatMap((value) => value.name ?? []));
  expect(names).toEqual(samples.map((one) => one.frames));
});

test('no first letter makes a function pass for one of another kind, nor a pool for an exact thread', () => {
  const java = windowFile(
    [...'abcdefg'].map((letter) => ({ frames: [`${letter}stat`], count: 1, thread: 'io-7' })),
    START_MS,
  );
  for (const kind of ['java', 'native', 'jvm', 'kernel', 'marker', 'other']) {
    const mapping = `${String.fromCharCode(kind.length + 2)}[${kind}]`;
    const file = Buffer.from(java.toString('latin1').replace('\x06[java]', mapping), 'latin1');
    for (const exactThreadNames of [false, true]) {
      const { profile } = readSpoolWindow(file, { ...SETTINGS, exactThreadNames });
      for (const index of profile.counts.flatMap((_, entry) =>
        Array.from(profile.stacks.at(entry) ?? []).filter((_, i) => i % 2 === 0),
      )) {
        const fingerprint = [...profile.functionFingerprints.subarray(2 * index, 2 * index + 2)];
        expect(fingerprint).toEqual(functionFingerprint(profile.functions.at(index)));
      }
    }
  }
});

test("a stub's or an unpacked library's name is the same on every processor and in every run", () => {
  const frames = ['libcodec7301946628105537214.so', 'jbyte_disjoint_arraycopy_avx3'];
  const java = windowFile([{ frames, count: 1 }], START_MS).toString('latin1');
  const { profile } = readSpoolWindow(Buffer.from(java.replace('\x06[java]', '\x05[jvm]'), 'latin1'), SETTINGS);
  const [, , library, , stub] = Array.from(profile.stacks.at(0) ?? []);
  expect([library, stub].map((index) => profile.functions.at(index)?.name)).toEqual([
    'libcodec.so',
    'jbyte_disjoint_arraycopy',
  ]);
});

test.each([
  ['byte[]', 'byte[]'],
  ['shop.Item2$Key[][]', 'shop.Item2$Key[][]'],
  ['shop.Cart$$Lambda$14.0x0000000800c01234', 'shop.Cart$$Lambda'],
  ['java.lang.invoke.LambdaForm$MH.0x0000000800c01234[]', 'java.lang.invoke.LambdaForm$MH[]'],
])('the label class=%s becomes the leaf tag %s', (className, shown) => {
  const file = windowFile([{ frames: ['a.B.c'], count: 1 }], START_MS);
  const key = new PprofIndex(file).strings.size;
  const field = (number: number, ...content: number[]) =>
    new ByteWriter()
      .varint(number * 8 + 2)
      .varint(content.length)
      .bytes(Uint8Array.from(content))
      .finish();
  const label = field(3, 8, key, 16, key + 1);
  const labelled = [field(2, ...field(1, 1), ...field(2, 2, 64), ...label), field(2, ...field(2, 3, 96), ...label)];
  const strings = ['class', className].map((text) => field(6, ...Buffer.from(text)));
  const window = readSpoolWindow(Buffer.concat([file, ...labelled, ...strings]), SETTINGS);
  const namesOf = (index: number) =>
    Array.from(window.profile.stacks.at(index) ?? [])
      .filter((_, i) => i % 2 === 0)
      .map((value) => window.profile.functions.at(value)?.name);
  expect([0, 1, 2].map(namesOf)).toEqual([
    ['[thread: main]', 'a.B.c'],
    ['a.B.c', classTag(shown).name],
    ['[no frames]', classTag(shown).name],
  ]);
  expect(window.profile.weights.slice(1)).toEqual([64, 96]);
  expect(contentOf(window.profile)).toEqual(contentOfFrames(window));
});

test('a damaged file is either refused with a cause, or gives stacks that match their fingerprints', () => {
  const whole = windowFile(
    [
      { frames: ['a.B.c', 'a.B.d'], count: 2 },
      { frames: [], count: 1 },
    ],
    START_MS,
    ['mode=async'],
  );
  const property = fc.property(fc.nat(whole.length - 1), fc.nat(255), (place, byte) => {
    let window: SpoolWindow;
    try {
      window = readSpoolWindow(Buffer.from(whole).fill(byte, place, place + 1), SETTINGS);
    } catch (error) {
      return error instanceof UserError;
    }
    expect(contentOf(window.profile)).toEqual(contentOfFrames(window));
  });
  fc.assert(property, { seed: 1, numRuns: 3000 });
});

test('a file cut off anywhere is refused', () => {
  const whole = windowFile([{ frames: ['a.B.c'], count: 2 }], START_MS, ['mode=async']);
  for (let length = 0; length < whole.length; length++) {
    expect(() => readSpoolWindow(whole.subarray(0, length), SETTINGS)).toThrow(UserError);
  }
});
