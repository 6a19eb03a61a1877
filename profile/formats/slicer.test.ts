import { expect, test } from 'vitest';
import { sum } from '../model.ts';
import { DAY_MS, MINUTE_MS } from '../time.ts';
import { Slicer } from './slicer.ts';

const table = { functions: [], stacks: [[], [], []] };

test('a very long recording gets wider steps, and every sample stays in the one that holds its time', () => {
  const slicer = new Slicer(5 * DAY_MS);
  for (let offsetMs = 0; offsetMs < 5 * DAY_MS; offsetMs += 5000) slicer.add(offsetMs, 0, 2, 1, offsetMs);
  const { profile, slices } = slicer.finish(table, [{}]);
  expect([profile.counts, slices.length]).toEqual([[(5 * DAY_MS) / 5000], 5 * 24 * 60]);
  for (const { offsetMs, durationMs, counts, weights } of slices)
    expect([durationMs, sum(weights) / sum(counts)]).toEqual([MINUTE_MS, offsetMs + 27_500]);
});

test('a moment more than a step makes no slice of its own', () => {
  const slicer = new Slicer(10_050);
  for (const offsetMs of [0, 10_040]) slicer.add(offsetMs, 0, 0, 1, 1);
  expect(slicer.finish(table, [{}]).slices).toMatchObject([{ offsetMs: 0, durationMs: 10_050 }]);
});

test('endless label sets are refused', () => {
  const slicer = new Slicer(60_000);
  expect(() => {
    for (let labelSet = 0; labelSet < 20_000; labelSet++) slicer.add(0, labelSet, 0, 1, 1);
  }).toThrow('too many sets of labels');
});
