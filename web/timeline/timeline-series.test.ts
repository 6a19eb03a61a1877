import { expect, test } from 'vitest';
import { rateOf } from '../lib/format.ts';
import { drawnBuckets, ratesOf, wholeBuckets } from './timeline-series.ts';

const edgesMs = [9000, 10_000, 20_000, 30_000, 40_000, 44_000];

test('a window that starts in a sliver at the edge of the range is no spike', () => {
  expect(ratesOf([20e9, 20e9, 20e9, 20e9, 20e9], edgesMs, rateOf('cpu', 'nanoseconds'))).toEqual([2, 2, 2, 2, 2]);
});

test('buckets that are cut or still await windows are not whole', () => {
  expect([99_000, 35_000, 0].map((untilMs) => wholeBuckets(edgesMs, untilMs))).toEqual([
    [1, 4],
    [1, 3],
    [0, 0],
  ]);
});

test('a bucket that is not whole is drawn only if that makes no false drop', () => {
  const drawn = (rates) => drawnBuckets(edgesMs, 99_000, [{ rates }]);
  expect(drawn([0, 2, 2, 2, 0])).toEqual([1, 4]);
  expect(drawn([2, 2, 2, 2, 5])).toEqual([0, 5]);
  expect(drawn([0, 0, 0, 0, 1])).toEqual([0, 5]);
});
