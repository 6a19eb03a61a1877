import { create } from '@bufbuild/protobuf';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { NumbersSchema } from '../../../proto/gen/fleetflame/v1/ingest_pb.ts';
import { CachedNumbers, FingerprintCache } from './fingerprints.ts';
import { Numberings } from './numberings.ts';

const numbersOfDay = (day: bigint, stackRuns: number[] = []) =>
  create(NumbersSchema, { numbering: day, fromUnixMs: 10n * day, toUnixMs: 10n * day + 10n, stackRuns });

test('runs of numbers go on from one message to the next, and stop where the messages end', () => {
  const numberings = new Numberings(1024);
  const sent = [[1, 2, 3], [], [4, 5, 6]].map((highs) => ({
    functions: new Int32Array(),
    frames: Int32Array.from(highs.flatMap((high) => [high << 4, high])),
  }));
  numberings.learn('a', numbersOfDay(1n, [1, 50, 3, 1, -40, 2 ** 30]), sent);
  const { numbers } = numberings.find('a', 10);
  expect([1, 2, 3, 4, 5, 6].map((high) => numbers.get(high << 4, high))).toEqual([0, 50, 51, 52, 0, 13]);
});

test('a numbering serves its own service and time, and only the latest few are kept', () => {
  const numberings = new Numberings(4);
  for (const day of [1n, 2n, 3n, 4n, 1n, 5n]) numberings.learn('a', numbersOfDay(day), []);
  numberings.forget('a', 4n);
  const found = [9, 10, 19, 20, 30, 40, 59, 60].map((startMs) => numberings.find('a', startMs)?.id ?? 0n);
  expect(found).toEqual([0n, 1n, 1n, 0n, 3n, 0n, 5n, 0n]);
  expect(numberings.find('b', 10)).toBeUndefined();
  for (let service = 0; service < 5000; service++) numberings.learn(`s${service}`, numbersOfDay(1n), []);
  expect([numberings.find('a', 10)?.id, numberings.find('s4999', 10)?.id]).toEqual([undefined, 1n]);
});

test('a full cache gives the last number that was set or none, and never that of another scope', () => {
  const steps = fc.array(fc.tuple(fc.nat(2), fc.integer({ min: -4, max: 4 }), fc.boolean()), { size: 'large' });
  const property = fc.property(steps, (list) => {
    const cache = new FingerprintCache(8);
    const scopes = [0, 1, 2].map(() => ({ cached: new CachedNumbers(cache), all: new Map<number, number>() }));
    for (const [step, [scope, key, isSet]] of list.entries()) {
      const { cached, all } = scopes[scope];
      if (isSet) {
        cached.set(key * 8, key, step + 1);
        all.set(key, step + 1);
      }
      expect(isSet ? [step + 1] : [0, all.get(key)]).toContain(cached.get(key * 8, key));
    }
  });
  fc.assert(property, { seed: 1, numRuns: 30 });
});
