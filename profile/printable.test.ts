import { expect, test } from 'vitest';
import { printable, printableJson, printableLines } from './printable.ts';

const HOSTILE = 'a\u001b[2J\u009b2J\u202egnp\u2067\n\u007fü🔥';

test('replaces controls and marks of direction, and keeps letters', () => {
  expect(printable(HOSTILE)).toBe('a\ufffd[2J\ufffd2J\ufffdgnp\ufffd\ufffd\ufffdü🔥');
});

test("keeps a CSV file's lines, but no carriage return that would overwrite one", () => {
  expect(printableLines('name,self\r\na\rb,1\r\n')).toBe('name,self\na\ufffdb,1\n');
});

test('escapes them in JSON, which parses to the same value', () => {
  const json = printableJson({ name: HOSTILE });
  expect(json).toBe('{\n  "name": "a\\u001b[2J\\u009b2J\\u202egnp\\u2067\\n\\u007fü🔥"\n}');
  expect(JSON.parse(json)).toEqual({ name: HOSTILE });
});
