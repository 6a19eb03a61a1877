import { expect, test } from 'vitest';
import { NumberCache } from './number-cache.ts';

test('an id is known only in its scope, and only by all of its bits', () => {
  const known = new NumberCache(128);
  const [today, tomorrow] = [known.newScope(), known.newScope()];
  known.set(today, 0, 0, 7);
  expect([known.get(today, 0, 0), known.get(tomorrow, 0, 0), known.get(today, 0, 1)]).toEqual([7, 0, 0]);
});

test('a stack that recurs outlasts any number that are seen once', () => {
  const known = new NumberCache(128);
  const scope = known.newScope();
  known.set(scope, -1, -1, 7);
  for (let id = 1; id < 100; id++) {
    known.set(scope, id, 0, id);
    expect(known.get(scope, -1, -1)).toBe(7);
  }
  expect([known.get(scope, 1, 0), known.get(scope, 99, 0)]).toEqual([0, 99]);
});

test('it keeps nearly all that it has as it grows, and never gives a wrong number', () => {
  const known = new NumberCache(16 << 20);
  const scope = known.newScope();
  const numbers = Array.from({ length: 100_000 }, (_, index) => index + 1);
  for (const number of numbers) known.set(scope, number, 5, number);
  const found = numbers.map((number) => known.get(scope, number, 5));
  expect(found.filter((number, index) => number !== 0 && number !== index + 1)).toEqual([]);
  expect(found.filter((number) => number === 0).length).toBeLessThan(200);
});

test('a node is found by its parent and frame, within a run, at its start, and across pages', () => {
  const { nodes } = new NumberCache(1 << 20);
  const parents = Int32Array.from({ length: 3000 }, (_, index) => (index % 7 === 3 ? index >> 1 : index));
  const frames = parents.map((_, index) => index + 1);
  nodes.add(1, { first: 1, parents: parents.subarray(0, 1500), frames: frames.subarray(0, 1500) });
  nodes.add(1, { first: 1501, parents: parents.subarray(1500), frames: frames.subarray(1500) });
  expect(parents.map((parent, index) => nodes.get(1, parent, frames[index]))).toEqual(frames);
  expect([nodes.get(2, 0, 1), nodes.get(1, 0, 2), nodes.get(1, 3, 4), nodes.get(1, 3000, 0)]).toEqual([0, 0, 0, 0]);
});

test('pages of nodes make way for newer ones', () => {
  const { nodes } = new NumberCache(128);
  for (const scope of [1, 2]) nodes.add(scope, { first: 1, parents: Int32Array.of(0), frames: Int32Array.of(5) });
  expect([nodes.get(1, 0, 5), nodes.get(2, 0, 5)]).toEqual([0, 1]);
});
