import fc from 'fast-check';
import { expect, test } from 'vitest';
import { meanNanos, parseBucketName, percentileNanos } from './call-latency.ts';
import { sum } from './model.ts';

/** Sixteen buckets for each power of two, as the agent has. */
function bucketOf(nanos) {
  const width = 2 ** Math.max(0, nanos.toString(2).length - 5);
  const fromNanos = nanos - (nanos % width);
  return { fromNanos, toNanos: fromNanos + width, calls: 1 };
}

test('percentiles are within 3.2% of the true ones, and the mean is exact', () => {
  const duration = fc.oneof(fc.integer({ min: 1, max: 2000 }), fc.integer({ min: 1, max: 2 ** 40 }));
  fc.assert(
    fc.property(fc.array(duration, { minLength: 1, maxLength: 300, size: 'max' }), (durations) => {
      const buckets = durations.sort((a, b) => a - b).map(bucketOf);
      for (const percent of [50, 99]) {
        const truth = durations[Math.ceil((durations.length * percent) / 100) - 1];
        expect(Math.abs(percentileNanos(buckets, percent) / truth - 1)).toBeLessThan(0.032);
      }
      expect(meanNanos(buckets, sum(durations))).toBe(sum(durations) / durations.length);
    }),
    { seed: 20260101, numRuns: 200 },
  );
});

test('a total that is a window behind or ahead of its buckets does not skew the mean', () => {
  const buckets = [{ fromNanos: 1024, toNanos: 1088, calls: 10 }];
  expect([meanNanos(buckets, 0), meanNanos(buckets, 21_000)]).toEqual([1024, 1087]);
});

test("a bucket's method is normalised as its frame is", () => {
  expect(parseBucketName('[32-34 ns in shop.Cart$$SpringCGLIB$$0.add]')).toEqual({
    method: 'shop.Cart$$SpringCGLIB.add',
    fromNanos: 32,
    toNanos: 34,
  });
  expect(parseBucketName('[over quota]')).toBeUndefined();
});
