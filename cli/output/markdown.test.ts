import { expect, test } from 'vitest';
import { markdownCode, markdownText } from './markdown.ts';

test('names and sentences can leave neither their cell nor plain text', () => {
  expect(markdownCode('a`|\n@b')).toBe("`a'\u2223\ufffd@b`");
  expect(markdownText('[x](http://y) <b> @all #1')).toBe('\\[x\\](http\\://y) \\<b\\> @\u200ball \\#1');
});
