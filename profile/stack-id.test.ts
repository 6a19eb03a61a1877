import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { ProfileBuilder } from './builder.ts';
import { FRAME_KINDS } from './model.ts';
import { stackIds } from './stack-id.ts';

test('ids match the golden vectors, which another implementation made', () => {
  const vectors = JSON.parse(readFileSync(new URL('../proto/stack-id-vectors.json', import.meta.url), 'utf8'));
  const builder = new ProfileBuilder();
  for (const { frames } of vectors) {
    builder.add(
      frames.flatMap((frame) => [builder.functionIndex({ ...frame, kind: FRAME_KINDS[frame.kind] }), frame.line]),
      1,
      1,
    );
  }
  expect(Buffer.from(stackIds(builder.profile)).toString('hex')).toBe(vectors.map(({ id }) => id).join(''));
});
