import fc from 'fast-check';
import { expect, test } from 'vitest';
import { bucketOf, bucketStartNanos, parseRequestMarker, RequestCounts } from './requests.ts';

test('a percentile is within 3.2% of the truth', () => {
  const durations = fc.array(fc.integer({ min: 1, max: 2 ** 45 }), { minLength: 1 });
  fc.assert(
    fc.property(durations, fc.integer({ min: 1, max: 100 }), (all, percent) => {
      const counts = new RequestCounts();
      counts.requests = all.length;
      for (const nanos of all) counts.addToBucket(bucketOf(nanos), 1);
      const truth = all.toSorted((a, b) => a - b)[Math.ceil((all.length * percent) / 100) - 1];
      expect(Math.abs(counts.percentileNanos(percent) / truth - 1)).toBeLessThan(0.032);
    }),
    { seed: 1 },
  );
});

test("markers are read as the spool's page gives them", () => {
  expect(parseRequestMarker('[1024-1088 ns]')).toEqual({ meaning: 'bucket', bucket: bucketOf(1087) });
  expect(bucketStartNanos(bucketOf(1087) + 1)).toBe(1088);
  expect(parseRequestMarker('[kept failed]')).toEqual({ meaning: 'kept', isSlow: false, isFailed: true });
  expect(['[kept end]', '[duration]', '[over quota]'].map((name) => parseRequestMarker(name).meaning)).toEqual([
    'kept end',
    'duration',
    'unknown',
  ]);
});
