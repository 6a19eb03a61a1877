import { PassThrough } from 'node:stream';
import { setImmediate as turn } from 'node:timers/promises';
import { afterEach, expect, test, vi } from 'vitest';
import { BodyMemory } from './uploads.ts';

const MB = 1 << 20;
afterEach(() => vi.useRealTimers());

function startUpload(memory: BodyMemory, declaredBytes: number) {
  const stream = new PassThrough();
  const hold = memory.hold();
  const outcome = memory.read(stream, declaredBytes, 4 * MB, hold).catch(String);
  const send = async (bytes: Buffer): Promise<void> => {
    stream.write(bytes);
    await turn();
  };
  const finish = (bytes = Buffer.alloc(0)) => {
    stream.end(bytes);
    return outcome;
  };
  return { stream, hold, outcome, send, finish };
}

test.each([0, 50_000])('a body that declares %i bytes is read whole, up to the limit', async (declaredBytes) => {
  const memory = new BodyMemory(10 * MB);
  const upload = startUpload(memory, declaredBytes);
  const parts = Array.from({ length: 50 }, (_, index) => Buffer.alloc(1000, index));
  for (const part of parts) await upload.send(part);
  expect(Buffer.concat(parts).equals(await upload.finish())).toBe(true);
  expect(await startUpload(memory, 0).finish(Buffer.alloc(4 * MB + 1))).toContain('larger than 4 MB');
});

test('bodies share a bounded memory, which one that is handled or broken off gives back', async () => {
  const memory = new BodyMemory(5 * MB);
  const another = () => startUpload(memory, 2 * MB).finish(Buffer.alloc(2 * MB));
  const handled = startUpload(memory, 2 * MB);
  const broken = startUpload(memory, 4 * MB);
  await handled.finish(Buffer.alloc(2 * MB));
  await broken.send(Buffer.alloc(2 * MB));
  expect(await another()).toContain('Too many imports');
  broken.stream.destroy(new Error('reset'));
  expect(await broken.outcome).toContain('cut off');
  expect(await another()).toHaveLength(2 * MB);
  handled.hold.release();
  expect(await another()).toHaveLength(2 * MB);
});

test('an upload that only trickles yields its memory when another needs it, and not before', async () => {
  vi.useFakeTimers({ toFake: ['performance'] });
  const memory = new BodyMemory(6 * MB);
  const [live, trickling, spared] = [1, 2, 3].map(() => startUpload(memory, 4 * MB));
  for (const upload of [live, trickling, spared]) await upload.send(Buffer.alloc(MB));
  vi.advanceTimersByTime(6000);
  await live.send(Buffer.alloc(MB));
  for (const upload of [trickling, spared]) await upload.send(Buffer.alloc(1));
  expect(await startUpload(memory, 2 * MB).finish(Buffer.alloc(2 * MB))).toHaveLength(2 * MB);
  expect(await trickling.outcome).toContain('stalled');
  expect([(await live.finish()).length, (await spared.finish()).length]).toEqual([2 * MB, MB + 1]);
});
