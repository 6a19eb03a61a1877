import { expect, test } from 'vitest';
import { DigestCache } from './digest-cache.ts';

test('no first letter makes a function pass for one of another kind', () => {
  const digest = new Int32Array(4);
  const taken = [];
  for (let kind = 0; kind < 8; kind++) {
    for (const letter of 'abcdefg') {
      const cache = new DigestCache(Buffer.from(`${letter}stat`), 0);
      cache.begin(kind);
      cache.addText(0, 5);
      if (cache.load(digest, 0)) taken.push([kind, letter]);
      cache.store(digest, 0);
    }
  }
  expect(taken).toEqual([]);
});
