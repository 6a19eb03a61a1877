import fc from 'fast-check';
import { expect, test } from 'vitest';
import { MAX_SIGNAL_VALUE, SIGNAL_NAMES, SignalTotals } from '../../profile/signals.ts';
import { SEEDED } from '../../test/support/stacks.ts';
import { decodeDirectories, encodeDirectory } from './directory.ts';
import { addStoredSignals, addWindowSignals, encodeSignals, mergedSignals } from './signal-columns.ts';

const valuesOf = (value) =>
  fc.record(Object.fromEntries(SIGNAL_NAMES.map((name) => [name, value])), { requiredKeys: [] });
const pages = fc.nat(1000).map((count) => count * 4096);
const SEGMENT = { day: 20_000, serial: 9, firstMs: 1000, dictionary: 1, dictionarySize: 3 };
const WINDOW = { seriesId: 4, groupId: 2, startMs: 1001, durationMs: 1, samples: 5, failedSamples: 0, weight: 50 };

test("a directory keeps each window's signals, and which of them are unknown", () => {
  const value = fc.oneof(pages, fc.integer({ min: 0, max: MAX_SIGNAL_VALUE }));
  const property = fc.property(fc.array(valuesOf(value), { maxLength: 4 }), (all) => {
    const windows = all.map((values) => ({ ...WINDOW, bytes: 6, signals: encodeSignals(values) }));
    const read = [];
    decodeDirectories(Buffer.from(encodeDirectory(SEGMENT, windows)), (window) => {
      const totals = new SignalTotals();
      addWindowSignals(totals, window);
      read.push(SIGNAL_NAMES.map((name) => totals.get(name)?.value));
    });
    expect(read).toEqual(all.map((values) => SIGNAL_NAMES.map((name) => values[name])));
  });
  fc.assert(property, SEEDED);
});

test('totals are the same however their windows were grouped', () => {
  const window = fc.record({
    durationMs: fc.nat(60_000),
    signals: valuesOf(fc.oneof(pages, fc.nat())).map(encodeSignals),
  });
  const property = fc.property(fc.array(fc.array(window, { maxLength: 4 }), { maxLength: 4 }), (groups) => {
    const direct = new SignalTotals();
    for (const one of groups.flat()) addWindowSignals(direct, one);
    const stored = new SignalTotals();
    const parts = groups.slice(1).map((windows) => ({ signals: mergedSignals([], windows) }));
    addStoredSignals(stored, { signals: mergedSignals(parts, groups[0]) });
    expect(stored).toEqual(direct);
  });
  fc.assert(property, SEEDED);
});

test('the stored layouts and the places of signals stay as they are', () => {
  const signals = encodeSignals({ gc_pause: 5, heap_after_gc: 8192, code_cache_limit: 1 });
  const hex = (bytes) => Buffer.from(bytes).toString('hex');
  expect([hex(signals), hex(mergedSignals([], [{ signals, durationMs: 10_000 }]))]).toEqual([
    '8181010a0502',
    '0101904e818101000a0a000500000200',
  ]);
});
