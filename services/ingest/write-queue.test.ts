import { expect, test } from 'vitest';
import type { WindowWriter } from '../../store/write/window-writer.ts';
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
