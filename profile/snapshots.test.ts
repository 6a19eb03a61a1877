import fc from 'fast-check';
import { expect, test } from 'vitest';
import { SEEDED } from '../test/support/stacks.ts';
import { sum } from './model.ts';
import { roundKeepingSum, snapshotScales } from './snapshots.ts';
import { MINUTE_MS } from './time.ts';

test.each([
  ['one process', [[0, 60, 240]], [1]],
  [
    'two side by side, at different rates',
    [
      [0, 60, 240],
      [0, 60, 60],
    ],
    [1, 1],
  ],
  [
    'two that report every five minutes, out of step',
    [
      [0, 11, 3],
      [2, 13, 3],
    ],
    [1, 1],
  ],
  [
    'one that replaces another',
    [
      [0, 15, 60],
      [15, 60, 180],
    ],
    [0.25, 0.75],
  ],
  [
    'one that joins halfway',
    [
      [0, 60, 60],
      [30, 60, 30],
    ],
    [1, 0.5],
  ],
  [
    'lone snapshots taken together',
    [
      [0, 1, 1],
      [3, 4, 1],
    ],
    [1, 1],
  ],
  [
    'lone snapshots a day apart',
    [
      [0, 1, 1],
      [1440, 1441, 1],
    ],
    [0.5, 0.5],
  ],
])('how much the mean of each process counts: %s', (_, lives, shares) => {
  const reporters = lives.map(([from, to, snapshots]) => ({
    fromMs: from * MINUTE_MS,
    toMs: to * MINUTE_MS,
    snapshots,
  }));
  const counted = snapshotScales(reporters).map((scale, index) => scale * reporters[index].snapshots);
  expect(counted).toEqual(shares.map((share) => expect.closeTo(share, 9)));
});

test('rounding keeps the sum, and moves no weight by more than one', () => {
  fc.assert(
    fc.property(fc.array(fc.nat(1000).map((sevenths) => sevenths / 7)), (weights) => {
      const rounded = roundKeepingSum([...weights]);
      expect(sum(rounded)).toBe(Math.round(sum(weights)));
      expect(rounded.every((weight, i) => Number.isInteger(weight) && Math.abs(weight - weights[i]) <= 1)).toBe(true);
    }),
    SEEDED,
  );
});
