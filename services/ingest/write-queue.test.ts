import { expect, test } from 'vitest';
import type { NewWindow } from '../../store/write/new-window.ts';
import type { WindowWriter } from '../../store/write/window-writer.ts';
import { WriteQueue } from './write-queue.ts';

test('very large windows are looked up a few at a time', async () => {
  const sizes: number[] = [];
  const write = async (_: string, windows: NewWindow[]) => {
    sizes.push(windows.length);
    return windows.map(() => ({ outcome: 'duplicate', startMs: 0 }));
  };
  const queue = new WriteQueue({ write } as WindowWriter);
  const window = { stackIds: new BigInt64Array(100_000), supplied: new Map() } as NewWindow;
  await Promise.all(Array.from({ length: 8 }, () => queue.write('shop', window)));
  expect(sizes).toEqual([1, 3, 3, 1]);
});
