import { expect, test } from 'vitest';
import { IdNumbers } from './id-numbers.ts';

test('an id is known only in its scope, and only by all of its bits', () => {
  const known = new IdNumbers(64);
  const [today, tomorrow] = [known.newScope(), known.newScope()];
  known.set(today, 0, 0, 7);
  expect([known.get(today, 0, 0), known.get(tomorrow, 0, 0), known.get(today, 0, 1)]).toEqual([7, -1, -1]);
});

test('a stack that recurs outlasts any number that are seen once', () => {
  const known = new IdNumbers(64);
  const scope = known.newScope();
  known.set(scope, -1, -1, 7);
  for (let id = 0; id < 100; id++) {
    known.set(scope, id, 0, id);
    expect(known.get(scope, -1, -1)).toBe(7);
  }
  expect([known.get(scope, 0, 0), known.get(scope, 99, 0)]).toEqual([-1, 99]);
});
