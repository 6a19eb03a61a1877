import { expect, test } from 'vitest';
import { UserError } from '../../../profile/errors.ts';
import type { WindowWriter } from '../../../store/write/window-writer.ts';
import { WriteQueue } from './write-queue.ts';

test('very large windows are committed a few at a time', async () => {
  const sizes: number[] = [];
  const write = async (_: string, windows) => {
    sizes.push(windows.length);
    return windows.map(() => ({ outcome: 'duplicate', startMs: 0 }));
  };
  const queue = new WriteQueue({ write } as WindowWriter);
  const window = { stacks: { size: 0 }, windows: [{ stacks: new Int32Array(100_000), labels: {} }] };
  await Promise.all(Array.from({ length: 8 }, () => queue.write('shop', window)));
  expect(sizes).toEqual([3, 3, 2]);
});

test('a window that can never be stored costs the others a few commits, not one each', async () => {
  let commits = 0;
  const write = async (_: string, batches) => {
    commits++;
    if (batches.some(({ isBad }) => isBad)) throw new UserError('Bad.');
    return batches.map(() => ({ outcome: 'stored' }));
  };
  const queue = new WriteQueue({ write } as WindowWriter);
  const batch = { stacks: { size: 0 }, windows: [{ stacks: [], labels: {} }] };
  const results = await Promise.allSettled(
    Array.from({ length: 256 }, (_, index) => queue.write('shop', { ...batch, isBad: index === 77 })),
  );
  expect(results.flatMap(({ status }, index) => (status === 'rejected' ? index : []))).toEqual([77]);
  expect(commits).toBe(17);
});
