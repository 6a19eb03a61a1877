import { expect, test } from 'vitest';
import { sendable } from '../../test/fleet/windows.ts';
import { RecordedService, Release } from './model.ts';
import type { Recording } from './recordings.ts';

/** One known stack, and two that are new after the first frame that all share. */
const RECORDING: Recording = {
  name: 'tiny',
  functions: Array.from({ length: 100 }, (_, index) => ({ name: `f${index}`, file: '', kind: 'java' })),
  stacks: [Array.from({ length: 100 }, (_, index) => [index, 1]).flat(), [0, 1, 2, 5], [0, 1, 3, 5]],
  windows: [
    {
      jvm: 0,
      type: 'cpu',
      startMs: 0,
      durationMs: 10_000,
      period: 1,
      gzippedBytes: 0,
      stacks: [0, 1, 2],
      counts: [1, 1, 1],
      weights: [1, 1, 1],
      newFrames: new Map([
        [1, 1],
        [2, 1],
      ]),
    },
  ],
};

function nextStacks(service: RecordedService): number[][] {
  const { counts, weights, stacks, stackFingerprints, functionFingerprints } = service.nextWindow('cpu').profile;
  const copies = counts.map((_, position) => Array.from(stacks.at(position) ?? []));
  const plain = sendable({ functions: RECORDING.functions, stacks: copies, counts, weights }, functionFingerprints);
  expect(stackFingerprints).toEqual(plain.stackFingerprints);
  return copies;
}

test('a replay brings as many new stacks as the recording did, long after it has used every frame', () => {
  const service = new RecordedService('s', new Release(RECORDING));
  const stacks = Array.from({ length: 300 }, () => nextStacks(service)).flat();
  expect(new Set(stacks.map(String)).size).toBe(1 + 2 * 300);
  expect(new Set(stacks.map((stack) => String(stack.slice(0, 2)))).size).toBe(1);
});

test('a release moves some lines, and leaves the functions', () => {
  const service = new RecordedService('s', new Release(RECORDING));
  const [before] = nextStacks(service);
  service.release = new Release(RECORDING, 1);
  const moved = nextStacks(service)[0].flatMap((value, at) => (value === before[at] ? [] : at % 2));
  expect(new Set(moved)).toEqual(new Set([1]));
});
