import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { fixedUnit, outsideNames, profileType, SAMPLERS, wordsOf } from './profile-types.ts';

test("the sampled types and their units are the agent's own, in its order", () => {
  const header = readFileSync(new URL('../agent/native/settings.h', import.meta.url), 'utf8');
  const declared = Array.from(header.matchAll(/\{"(\w+)", "(\w+)"\}/g), ([, name, unit]) => ({ name, unit }));
  expect(SAMPLERS).toMatchObject(declared);
});

test.each(['pprof', 'pprofSpare', 'otlp', 'folded', 'grafana'] as const)('a %s name means one type', (format) => {
  const names = outsideNames(format).map(([outside]) => outside);
  expect(names).toEqual([...new Set(names)]);
});

test('a type that is not in the table is described by its name, and has no fixed unit', () => {
  expect(profileType('inuse_handles')).toMatchObject({ source: 'import', isSnapshot: true });
  expect(profileType('constructor')).toMatchObject({ name: 'constructor', source: 'import', isSnapshot: false });
  expect(wordsOf('io_wait', 'nanoseconds').rateUnit).toBe('threads');
  expect(['alloc', 'inuse_space', 'io_wait'].map(fixedUnit)).toEqual(['bytes', undefined, undefined]);
});
