import fc from 'fast-check';
import { expect, test } from 'vitest';
import { FrameTable } from '../../../profile/frame-table.ts';
import { sum } from '../../../profile/model.ts';
import { stacksOfLevels } from '../../../test/foreign/levels.ts';
import { folded, keyedStacks, SEEDED, treeOf } from '../../../test/support/stacks.ts';
import { levelsByStep, sumsByStep } from './grafana-steps.ts';
import { parseProfileTypeId, profileTypeId } from './grafana-types.ts';
import { levelsOf, overlay, pruned } from './levels.ts';

const NAMES = ['[trimmed]', 'a', 'b', 'c', 'd', 'e', 'f'];

function named(stacks) {
  const table = new FrameTable();
  for (const name of NAMES) table.keyOf({ name, file: '', kind: 'java' });
  return { tree: treeOf(stacks), table };
}

function graph(sides, maxNodes = 1000) {
  const { names, levels, totals } = levelsOf(pruned(overlay(sides.map(named)), maxNodes));
  return { names, levels: levels.map((values) => values.map(Number)), totals: totals.map(Number) };
}

test('a gap runs from the node before, and self weight takes the left edge', () => {
  const stacks = Object.entries({ 1: 1, 12: 3, 13: 2, 4: 4 }).map(([keys, weight]) => [[...keys].map(Number), weight]);
  expect(graph([stacks])).toEqual({
    names: ['total', 'a', 'd', 'b', 'c'],
    levels: [
      [0, 10, 0, 0],
      [0, 6, 1, 1, 0, 4, 4, 2],
      [1, 3, 3, 3, 0, 2, 2, 4],
    ],
    totals: [10],
  });
});

test('each side of a graph can be read back from where its nodes lie', () => {
  fc.assert(
    fc.property(fc.array(keyedStacks, { minLength: 1, maxLength: 2 }), (sides) => {
      for (const [side, stacks] of sides.entries()) {
        const expected = folded(stacks.map(([keys, weight]) => [keys.map((key) => NAMES[key]), weight]));
        expect(stacksOfLevels(graph(sides), side, sides.length)).toEqual(expected);
      }
    }),
    SEEDED,
  );
});

test('a limit on nodes moves weight to "other", and loses none', () => {
  fc.assert(
    fc.property(keyedStacks, keyedStacks, fc.integer({ min: 1, max: 12 }), (left, right, maxNodes) => {
      const diff = graph([left, right], maxNodes);
      const nodeNames = diff.levels.flat().flatMap((value, index) => (index % 7 === 6 ? diff.names[value] : []));
      expect(nodeNames.filter((name) => name !== 'other').length).toBeLessThanOrEqual(maxNodes);
      for (const [side, stacks] of [left, right].entries()) {
        expect(sum(Object.values(stacksOfLevels(diff, side, 2)))).toBe(sum(stacks.map(([, weight]) => weight)));
      }
    }),
    SEEDED,
  );
});

test('averages become whole numbers with the same sum', () => {
  expect(graph([[1, 2, 3, 4, 5].map((key) => [[key], 0.4])]).totals).toEqual([2]);
});

test('a total past 64 bits is refused rather than wrapped', () => {
  expect(() => graph([[[[1], 2 ** 63]]])).toThrow('past the 64 bits');
});

test('every type comes back from its id', () => {
  for (const type of ['cpu', 'wall', 'alloc', 'lock', 'contentions', 'inuse_space', 'goroutine', 'delay', 'calls']) {
    for (const unit of ['nanoseconds', 'bytes', 'count']) {
      expect(parseProfileTypeId(profileTypeId({ type, unit }))).toEqual({ type, unit });
    }
  }
});

test('a steady load is level in steps that cut across windows', () => {
  const buckets = { edgesMs: [0, 10, 20, 30, 40, 50, 60], values: [6, 6, 6, 6, 6, 6] };
  expect(sumsByStep(buckets, [0, 15, 30, 45, 60])).toEqual([9, 9, 9, 9]);
  expect(levelsByStep({ ...buckets, values: [6, 0, 0, 3, 9, 0] }, [0, 15, 30, 45, 60])).toEqual([6, 0, 5, 9]);
});

test('steps keep the sum of buckets', () => {
  const sizes = fc.integer({ min: 1, max: 90 });
  fc.assert(
    fc.property(fc.array(fc.nat(), { minLength: 1 }), sizes, sizes, (values, bucketMs, stepMs) => {
      const edges = (count, lengthMs) => Array.from({ length: count + 1 }, (_, index) => index * lengthMs);
      const stepEdgesMs = edges(Math.ceil((values.length * bucketMs) / stepMs), stepMs);
      expect(sum(sumsByStep({ edgesMs: edges(values.length, bucketMs), values }, stepEdgesMs))).toBe(sum(values));
    }),
    SEEDED,
  );
});
