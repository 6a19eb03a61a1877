import { expect, test } from 'vitest';
import { formatShare, formatWeight, rateOf } from './format.ts';

test.each([
  [10e6, 'nanoseconds', '10.0 ms'],
  [90e9, 'nanoseconds', '1.50 min'],
  [7200e12, 'nanoseconds', '2,000 h'],
  [512, 'bytes', '512 B'],
  [1536 * 1024, 'bytes', '1.50 MiB'],
  [12_345, 'count', '12.3k'],
  [7, 'objects', '7 objects'],
])('%d %s reads as %s', (weight, unit, text) => {
  expect(formatWeight(weight, unit)).toBe(text);
});

test('a part is never rounded to none or to all', () => {
  expect([0, 1, 5000, 999_999, 1e6].map((part) => formatShare(part, 1e6))).toEqual([
    '0%',
    '<0.01%',
    '0.50%',
    '>99.9%',
    '100%',
  ]);
});

test.each([
  ['cpu', 'nanoseconds', 25e9, '2.50 cores'],
  ['wall', 'nanoseconds', 400e9, '40.0 threads'],
  ['alloc', 'bytes', 10 * 2 ** 20, '1.00 MiB/s'],
  ['calls', 'count', 25_000, '2.50k/s'],
  ['inuse_space', 'bytes', 10 * 2 ** 20, '10.0 MiB'],
])('%s over ten seconds is a rate in its own unit', (type, unit, weight, text) => {
  const rate = rateOf(type, unit);
  expect(rate.format(rate.of(weight, 10_000))).toBe(text);
});

test('ticks of bytes are round', () => {
  const { formatTick, isBinary } = rateOf('alloc', 'bytes');
  expect([isBinary, ...[512 * 1024, 4 * 2 ** 20, 1.5 * 2 ** 20].map(formatTick)]).toEqual([
    true,
    '512 KiB/s',
    '4 MiB/s',
    '1.5 MiB/s',
  ]);
});
