import { expect, test } from 'vitest';
import { stacksOf } from '../../../test/support/imported.ts';
import { jfrChunk, type MadeUpEvent } from '../../../test/support/jfr-writer.ts';
import { sum } from '../../model.ts';
import { importJfr } from './import.ts';

const startMs = 1.9e12;
const MB = 1 << 20;
const frames = ['shop/Cart keep'];
const snapshotsOf = ({ profiles }) =>
  profiles[0].slices.map(({ offsetMs, durationMs, weights }) => [offsetMs, durationMs, sum(weights)]);

const old = (at: number, lastKnownHeapUsage: number, stack = frames): MadeUpEvent => ({
  type: 'jdk.OldObjectSample',
  at,
  frames: stack,
  fields: { lastKnownHeapUsage },
});
const ofDatadog = (age: number, weight: number): MadeUpEvent => ({
  type: 'datadog.HeapLiveObject',
  at: -100,
  frames,
  fields: { age, size: 100, weight },
});

test("the JDK's old objects share the heap of their dump, and two dumps are two snapshots", () => {
  const events = [old(2, 10), old(2, 90), old(2, 50, ['shop/Tax load']), old(4, 600)];
  const file = importJfr(jfrChunk({ startMs, seconds: 5, events }));
  expect(snapshotsOf(file)).toEqual([
    [0, 2000, 90],
    [2000, 2000, 600],
  ]);
  expect([...file.profiles[0].slices[0].weights]).toEqual([60, 30]);
  expect(file.warnings).toEqual([expect.stringContaining('shares are rough')]);
});

test("async-profiler's objects are scaled by their chance of being sampled, and a full table is reported", () => {
  const object = (allocationSize: number): MadeUpEvent => ({
    type: 'profiler.LiveObject',
    frames,
    fields: { objectClass: allocationSize > MB ? '[B' : 'shop/Line', allocationSize },
  });
  const read = (events: MadeUpEvent[]) => {
    const settings = [['profiler.LiveObject', 'alloc', String(MB)]] as [string, string, string][];
    return importJfr(jfrChunk({ startMs, seconds: 5, events, settings, types: { 'profiler.Log': [] } }));
  };
  const file = read([object(16), object(64 * MB)]);
  expect(stacksOf(file, 'live')).toEqual({
    'shop.Cart.keep;[class: shop.Line]': MB + 8,
    'shop.Cart.keep;[class: byte[]]': 64 * MB,
  });
  expect(file.warnings).toHaveLength(1);
  expect(read(Array(1000).fill(object(16))).warnings[1]).toContain('was full');
});

test("Datadog's survivors are a snapshot for each chunk, and the JDK's are then left out", () => {
  const chunks = [
    jfrChunk({ startMs, seconds: 60, events: [ofDatadog(1, 5), ofDatadog(0, 1000), old(1, 999)] }),
    jfrChunk({ startMs: startMs + 60_000, seconds: 60, events: [ofDatadog(3, 5), ofDatadog(1, 7)] }),
  ];
  expect(snapshotsOf(importJfr(Buffer.concat(chunks)))).toEqual([
    [0, 60_000, 500],
    [60_000, 60_000, 1200],
  ]);
});
