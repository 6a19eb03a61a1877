import fc from 'fast-check';
import { expect, test } from 'vitest';
import { JfrInput } from './input.ts';
import { KeyCache } from './key-cache.ts';

function varint(value: bigint): number[] {
  const bytes: number[] = [];
  let rest = value;
  for (; rest > 127n && bytes.length < 8; rest >>= 7n) bytes.push(Number(rest & 127n) | 128);
  return [...bytes, Number(rest)];
}

const numbers = fc.integer({ min: 1, max: 64 }).chain((bits) => fc.bigInt(0n, 2n ** BigInt(bits) - 1n));

test('numbers of every length are read and skipped alike, and never past the end', () => {
  const property = fc.property(fc.array(numbers, { minLength: 1, maxLength: 30 }), (values) => {
    const bytes = Buffer.from([...values.flatMap(varint), 0, 0, 0, 0]);
    const end = bytes.length - 4;
    const exact = (read: number[]): number[] => read.map((value) => Math.min(value, 2 ** 53));
    const together = new Float64Array(values.length);
    const singly: number[] = [];
    const ways = [
      (input: JfrInput) => input.skipVarints(values.length),
      (input: JfrInput) => input.readVarints(together),
      (input: JfrInput) => singly.push(...values.map(() => input.varint())),
    ];
    for (const pass of ways) {
      expect(() => pass(new JfrInput(bytes, 0, end - 1))).toThrow('damaged');
      const input = new JfrInput(bytes, 0, end);
      pass(input);
      expect(input.position).toBe(end);
    }
    expect(exact([...together])).toEqual(exact(values.map(Number)));
    expect(exact(singly)).toEqual(exact(values.map(Number)));
  });
  fc.assert(property, { seed: 1 });
});

test('a cache of keys may forget, but never mixes keys up', () => {
  const cache = new KeyCache(2);
  expect(cache.get(0, 0, 0)).toBe(-1);
  const keys = Array.from({ length: 20 }, (_, index) => 7 + index * 2 ** 32);
  for (const [index, key] of keys.entries()) cache.set(key, 1, 2, index);
  expect(keys.map((key) => cache.get(key, 1, 2))).toEqual([...Array(19).fill(-1), 19]);
  cache.set(2 ** 53, 0, 0, 5);
  expect(cache.get(2 ** 53, 0, 0)).toBe(-1);
});
