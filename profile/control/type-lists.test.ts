import { expect, test } from 'vitest';
import { checkedSettings } from './rule-checks.ts';
import { joinTypes, splitTypes } from './type-lists.ts';

const checked = (text) => checkedSettings({ selector: '{}', types: splitTypes(text), intervals: {}, probes: [] }).types;

test.each([
  ['wall+cpu', 'cpu+wall'],
  ['CPU, Wall', 'cpu+wall'],
  ['-alloc+wall', '+wall-alloc'],
  ['+Wall, -alloc', '+wall-alloc'],
  ['+wall-wall', '-wall'],
])('%s means %s', (text, meaning) => {
  expect(joinTypes(checked(text))).toBe(meaning);
});

test.each([
  ['+wall,cpu', 'a sign before each'],
  ['cpu-alloc', 'cannot set the type "cpu-alloc"'],
  ['+heap', 'cannot set the type "heap"'],
])('%s is refused', (text, cause) => {
  expect(() => checked(text)).toThrow(cause);
});
