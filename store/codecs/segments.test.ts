import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ByteReader, ByteWriter } from '../../profile/bytes.ts';
import { FRAME_KINDS } from '../../profile/model.ts';
import { TAGS } from '../../profile/tags.ts';
import { SEEDED } from '../../test/support/stacks.ts';
import { decodeDirectories, encodeDirectory } from './directory.ts';
import { decodeEntries, encodeEntries, FIRST_OWN_STACK } from './entries.ts';
import { decodeNames, encodeNames } from './name-blob.ts';
import { decodeNewStacks, encodeNewStacks } from './stack-blob.ts';

const PERIOD = 10_000_000;
const text = fc.string({ unit: 'binary' }).filter((value) => !value.includes('\0'));
const many = (item) => fc.array(item, { maxLength: 60, size: 'max' });

/** Each node hangs from the one before, from an earlier one, or from an older stack. */
function nodesFrom(first: number) {
  return many(fc.tuple(fc.nat(2), fc.nat(), fc.integer({ min: 1, max: 40 }))).map((rows) => ({
    first,
    parents: Int32Array.from(rows, ([way, any], i) =>
      i === 0 || way === 0 ? any % first : first + (way === 1 ? i - 1 : any % i),
    ),
    frames: Int32Array.from(rows, ([, , frame]) => frame),
  }));
}

test('a varint holds any whole double, also past 2^64', () => {
  const whole = fc.oneof(fc.nat(), fc.maxSafeNat(), fc.double({ min: 0, max: 1e30, noNaN: true }).map(Math.floor));
  fc.assert(
    fc.property(whole, (value) => {
      expect(new ByteReader(new ByteWriter().varint(value).finish()).varint()).toBe(value);
    }),
    SEEDED,
  );
});

test('new stacks read back the same', () => {
  const added = fc.tuple(many(fc.tuple(fc.nat(), fc.nat())), nodesFrom(500)).map(([frames, nodes]) => ({
    firstFrame: 20,
    functions: Int32Array.from(frames, ([number]) => number),
    lines: Int32Array.from(frames, ([, line]) => line),
    nodes,
  }));
  fc.assert(
    fc.property(added, (stacks) => void expect(decodeNewStacks(encodeNewStacks(stacks))).toEqual(stacks)),
    SEEDED,
  );
});

test("entries keep each one's stack, count, weight and tags", () => {
  const valuesOf = ({ kind }) => (kind ? [7, 300] : ['4bf92f3577b34da6', 'é']);
  const entry = fc.record({ stack: fc.nat(), count: fc.nat(3), odd: fc.option(fc.maxSafeNat()), place: fc.nat(2) });
  const property = fc.property(many(entry), nodesFrom(FIRST_OWN_STACK), fc.subarray([...TAGS]), (rows, own, tags) => {
    const columnsOf = (entries) => ({
      period: PERIOD,
      stacks: Int32Array.from(entries, ({ stack }) => stack),
      counts: Float64Array.from(entries, ({ count }) => count),
      weights: Float64Array.from(entries, ({ count, odd }) => odd ?? count * PERIOD),
      tags: tags.map((tag) => ({ tag, values: valuesOf(tag), places: Int32Array.from(entries, ({ place }) => place) })),
      own,
    });
    expect(decodeEntries(encodeEntries(columnsOf(rows)))).toEqual(
      columnsOf(rows.toSorted((a, b) => a.stack - b.stack)),
    );
  });
  fc.assert(property, SEEDED);
});

test('names keep their kinds and files', () => {
  const name = fc.oneof(text, fc.constantFrom('shop.Cart$Line.total', 'Cart.add', '.', '\ufeffa'));
  const info = fc.record({
    name,
    file: fc.oneof(text, fc.constant('Cart.java')),
    kind: fc.constantFrom(...FRAME_KINDS),
  });
  fc.assert(
    fc.property(many(info), (functions) => void expect(decodeNames(encodeNames(functions))).toEqual(functions)),
    SEEDED,
  );
});

const SEGMENT = { day: 20_000, serial: 9, firstMs: 1000, dictionary: 1, dictionarySize: 3 };
const WINDOW = {
  seriesId: 4,
  groupId: 2,
  startMs: 1001,
  durationMs: 10,
  samples: 5,
  failedSamples: 1,
  weight: 50,
  bytes: 6,
};

test('directories that lie end to end give each window its serial and its place', () => {
  const windows = [];
  const directories = [
    encodeDirectory(SEGMENT, [WINDOW, WINDOW]),
    encodeDirectory({ ...SEGMENT, serial: 10 }, [WINDOW]),
  ];
  decodeDirectories(Buffer.concat(directories), (window) => windows.push(window));
  expect(windows).toMatchObject([
    { ...WINDOW, segment: SEGMENT, serial: 8, offset: 0 },
    { ...WINDOW, serial: 9, offset: 6 },
    { ...WINDOW, serial: 10, offset: 0 },
  ]);
});

test('the stored layouts stay as they are', () => {
  const hex = (bytes) => Buffer.from(bytes).toString('hex');
  const nodes = { first: 3, parents: Int32Array.of(1, 3, 3), frames: Int32Array.of(5, 2, 6) };
  const tags = [{ tag: TAGS[1], values: [9], places: [0, 1] }];
  const own = { first: FIRST_OWN_STACK, parents: Int32Array.of(2), frames: Int32Array.of(4) };
  const entries = {
    period: 10,
    stacks: Int32Array.of(FIRST_OWN_STACK, 2),
    counts: [1, 3],
    weights: [7, 30],
    tags,
    own,
  };
  expect([
    hex(encodeNewStacks({ firstFrame: 5, functions: Int32Array.of(3, 2), lines: Int32Array.of(12, 0), nodes })),
    hex(encodeEntries(entries)),
    hex(encodeNames([{ name: 'A.b', file: 'A.java', kind: 'java' }])),
    hex(encodeDirectory(SEGMENT, [WINDOW])),
  ]).toEqual([
    '0205030206010c00030204050201000600',
    '020a0201010108010502feffffff03030100080101090100',
    '0261412e620000',
    '01a09c0109e8070103010402010a05013206',
  ]);
  expect(() => decodeNames(Uint8Array.of(4))).toThrow('version 2');
});
