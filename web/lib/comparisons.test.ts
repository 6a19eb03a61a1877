import { expect, test } from 'vitest';
import { againstEarlier, baseFollowing, completeBase } from './comparisons.ts';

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

test.each([
  ['now-15m', undefined, 'now-30m', 'now-15m'],
  ['now-1h', undefined, 'now-2h', 'now-1h'],
  ['now-6h', 86_400_000, 'now-30h', 'now-1d'],
])('%s, shifted by %s, has a base that can be read', (from, shiftMs, baseFrom, baseTo) => {
  expect(againstEarlier({ query: 'cpu', from, to: 'now' }, shiftMs)).toMatchObject({ baseFrom, baseTo });
});

const shop = { query: 'cpu{service_name="shop", version="2"}', from: 'now-15m', to: 'now' };
const previous = { base: 'cpu{service_name="shop", version="1"}' };
const counts = { requests: '10', baseRequests: '20' };
const justBefore = { baseFrom: 'now-30m', baseTo: 'now-15m' };
const fixed = { baseFrom: 'now-50m', baseTo: 'now-40m' };

test.each([
  ['the range before, on a longer range', justBefore, { from: 'now-1h' }, { baseFrom: 'now-2h', baseTo: 'now-1h' }],
  ['the range before, on a shorter one', justBefore, { from: 'now-5m' }, { baseFrom: 'now-10m', baseTo: 'now-5m' }],
  [
    'a day earlier',
    { baseFrom: 'now-1455m', baseTo: 'now-1d' },
    { from: 'now-1h' },
    { baseFrom: 'now-25h', baseTo: 'now-1d' },
  ],
  [
    'a day earlier, on a week',
    { baseFrom: 'now-1455m', baseTo: 'now-1d' },
    { from: 'now-7d' },
    { baseFrom: 'now-14d', baseTo: 'now-7d' },
  ],
  ['a base of its own length', fixed, { from: 'now-5m' }, fixed],
  ['one that the range comes to cover', fixed, { from: 'now-1h' }, {}],
  ['a release, on another range', previous, { from: 'now-5m' }, previous],
  ['a release, on another service', previous, { query: 'cpu{service_name="search", version="2"}' }, {}],
  ['an earlier time, on another service', justBefore, { query: 'cpu{service_name="search"}' }, justBefore],
  [
    'a release, on another type',
    previous,
    { query: 'alloc{service_name="shop", version="2"}' },
    { base: 'alloc{service_name="shop", version="1"}', ...counts },
  ],
  [
    'a release, on one host',
    previous,
    { query: 'cpu{service_name="shop", version="2", host="a"}' },
    { base: 'cpu{service_name="shop", host="a", version="1"}' },
  ],
])('the base follows the selection: %s', (_name, base, changes, expected) => {
  const parameters = { ...base, ...counts };
  expect({ ...parameters, ...baseFollowing(parameters, shop, { ...shop, ...changes }) }).toEqual(expected);
});
