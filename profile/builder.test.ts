import { expect, test } from 'vitest';
import { ProfileBuilder, storable } from './builder.ts';

test('names that would be stored as the same text are one function', () => {
  const builder = new ProfileBuilder();
  for (const name of ['a\ud800', 'a\udc01', 'a\0']) builder.functionIndex({ name, file: '', kind: 'java' });
  expect(builder.profile.functions).toEqual([{ name: 'a\ufffd', file: '', kind: 'java' }]);
});

test('a cut shows, and splits no character', () => {
  expect(['abcd', 'abcde', 'ab🔥c', 'a🔥'].map((text) => storable(text, 4))).toEqual(['abcd', 'abc…', 'ab…', 'a🔥']);
});
