import { expect, test } from 'vitest';
import { fitLabel } from './fit-label.ts';

test.each([
  ['java.util.HashMap.resize', 'java', 40, 'HashMap.resize java.util'],
  ['java.util.HashMap.resize', 'java', 20, 'HashMap.resize'],
  ['java.util.HashMap.resize', 'java', 10, 'Has…resize'],
  ['java.util.HashMap.resize', 'java', 6, 'resize'],
  ['java.util.HashMap.resize', 'java', 4, 'res…'],
  ['PhaseChaitin::Split', 'jvm', 11, 'Phase…Split'],
  ['[thread: http-exec-N]', 'thread', 12, 'http-exec-N'],
])('%s, of kind %s, in room for %d letters is %s', (name, kind, room, expected) => {
  const { text, after } = fitLabel(name, kind, room, ({ length }) => length);
  expect(after ? `${text} ${after.text}` : text).toBe(expected);
});
