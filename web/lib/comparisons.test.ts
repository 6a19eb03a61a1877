import { expect, test } from 'vitest';
import { completeBase } from './comparisons.ts';

const selection = { query: 'cpu', from: '2026-03-01T10:00:00Z', to: '2026-03-01T10:15:00Z' };

test("what a base leaves empty is the query's", () => {
  const query = 'cpu{version="1"}';
  expect(completeBase(selection, { base: query, baseFrom: '' })).toEqual({ ...selection, query });
  expect(completeBase(selection, { baseFrom: 'now-1d' })).toEqual({ ...selection, from: 'now-1d' });
});

test('a base with an end alone is as long as the query', () => {
  const to = '2026-03-01T09:00:00Z';
  expect(completeBase(selection, { baseTo: to })).toEqual({ query: 'cpu', from: '2026-03-01T08:45:00.000Z', to });
});
