import { expect, test } from 'vitest';
import { jfrChunk } from '../../../test/support/jfr-writer.ts';
import { importJfr } from './import.ts';

const sample = { type: 'jdk.ExecutionSample', frames: ['shop/Main main'] };
const read = (events) => importJfr(jfrChunk({ startMs: 1.9e12, seconds: 30, events }));
const event = (name, at, fields) => ({ type: `jdk.${name}`, at, fields });

test('sums fall in their steps, levels hold until the next, and steps with no sample have signals too', () => {
  const file = read([
    sample,
    event('GarbageCollection', 12, { name: 'G1New' }),
    event('GarbageCollection', 13, { name: 'G1Full' }),
    event('GCPhasePause', 12, { duration: 4000 }),
    event('GCHeapSummary', 13, { when: 'After GC', heapUsed: 70 }),
    event('GCHeapSummary', 12, { when: 'After GC', heapUsed: 90 }),
    event('GCHeapSummary', 14, { when: 'Before GC', heapUsed: 500 }),
    event('GCHeapConfiguration', 29, { maxSize: 1000 }),
    event('ContainerConfiguration', 0, { memoryLimit: -1n }),
    event('ContainerCPUThrottling', 10, { cpuThrottledTime: 100 }),
    event('ContainerCPUThrottling', 30, { cpuThrottledTime: 700 }),
  ]);
  const quiet = { gc_pause: 0, gc_collections: 0, gc_old_collections: 0, heap_limit: 1000 };
  expect(file.profiles[0].slices.map(({ signals }) => signals)).toEqual([
    quiet,
    { gc_pause: 2000, gc_collections: 2, gc_old_collections: 1, heap_limit: 1000, heap_after_gc: 70, throttled: 300 },
    { ...quiet, heap_after_gc: 70, throttled: 300 },
  ]);
  expect(file.skipped).toEqual([]);
});

test('a recording with no such events gives no signal, and one with no cpu sample says why it gives none', () => {
  expect(read([sample]).profiles[0].slices.map(({ signals }) => signals)).toEqual([undefined]);
  expect(read([event('GarbageCollection', 1, {})]).skipped[0].reason).toContain('Signals are kept with cpu samples');
});
