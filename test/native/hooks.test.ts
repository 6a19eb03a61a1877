import { join } from 'node:path';
import { expect, test } from 'vitest';
import { compileWorkloads, defaultJdk } from '../support/jvm.ts';
import { readApplied } from './control.ts';
import { expectTrueExceptions } from './exceptions.ts';
import { expectTrueNativeBytes } from './native-memory.ts';
import { profile } from './profiled-run.ts';

test('exceptions are counted where they are made, and are as they would be with no agent', async () => {
  await expectTrueExceptions(defaultJdk(), false);
});

test('live_native has what buffers, Unsafe, zlib and a later library keep, and nothing that is freed', async () => {
  await expectTrueNativeBytes(defaultJdk());
});

test('live_native declines an allocator that it does not know', async () => {
  const env = { LD_PRELOAD: join(await compileWorkloads(), 'liballocator.so') };
  const run = await profile({ agent: 'types=cpu+live_native', env, command: ['Scenes', 'sleep=1'] });
  expect(readApplied(run.folder)).toMatchObject({
    types: ['cpu'],
    problems: [expect.stringMatching(/glibc or jemalloc, and this JVM's is in liballocator.so/)],
  });
});
