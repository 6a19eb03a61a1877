import fc from 'fast-check';
import { expect } from 'vitest';
import { UserError } from '../../profile/errors.ts';
import type { ImportedFile } from '../../profile/formats/imported.ts';
import { sum } from '../../profile/model.ts';
import { folded, SEEDED } from './stacks.ts';

/** One type of a file, as the weight, or the samples, of each `root;…;leaf`. */
export function stacksOf({ profiles }: ImportedFile, type: string, column: 'weights' | 'counts' = 'weights') {
  const { profile } = profiles.find((typed) => typed.type === type);
  const namesOf = (stack) =>
    Array.from(stack).flatMap((index: number, i) => (i % 2 ? [] : profile.functions[index].name));
  return folded(profile.stacks.map((stack, index) => [namesOf(stack), profile[column][index]]));
}

/** Damages a file in seeded ways. Each result must be refused or hold sound numbers. Returns how many were refused. */
export function fuzz(sound: Uint8Array, read: (bytes: Uint8Array) => ImportedFile, numRuns: number): number {
  // Plain integers would favour the ends of the file.
  const position = fc.noBias(fc.nat(sound.length - 1));
  const byte = fc.oneof(fc.constantFrom(0, 1, 127, 128, 255), fc.nat(255));
  const changes = fc.array(fc.tuple(position, byte, fc.constantFrom(1, 1, 1, 9)), { minLength: 1, maxLength: 4 });
  let refusals = 0;
  fc.assert(
    fc.property(changes, fc.oneof({ weight: 9, arbitrary: fc.constant(sound.length) }, position), (damage, length) => {
      const bytes = Uint8Array.from(sound);
      for (const [start, value, count] of damage) bytes.fill(value, start, start + count);
      let file: ImportedFile;
      try {
        file = read(bytes.subarray(0, length));
      } catch (error) {
        if (!(error instanceof UserError)) throw error;
        refusals++;
        return;
      }
      for (const { profile, slices } of file.profiles) {
        expect([...profile.weights, ...profile.counts].every((value) => value >= 0 && !(value % 1 > 0))).toBe(true);
        if (slices && sum(profile.weights) < 2 ** 53)
          expect(sum(slices.map(({ weights }) => sum(weights)))).toBe(sum(profile.weights));
      }
    }),
    { ...SEEDED, numRuns },
  );
  return refusals;
}
