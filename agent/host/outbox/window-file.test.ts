import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decodeWindow, encodeWindow } from './window-file.ts';

const files = fc.tuple(fc.string({ unit: 'binary' }), fc.uint8Array({ size: 'large' })).map(([service, pprof]) => {
  const names = { runId: 'ab', type: 'cpu', service, labels: { a: 'b' } };
  const numbers = {
    sequence: 1,
    runStartMs: 2,
    startMs: 3,
    durationMs: 4,
    period: 5,
    failedSamples: 6,
    droppedSamples: 7,
  };
  return {
    header: { ...names, ...numbers },
    settings: { exactThreadNames: true, ownerUid: 8 },
    pprof: Buffer.from(pprof),
  };
});

test('a window comes back as it was', () => {
  const property = fc.property(files, fc.boolean(), (file, compress) => {
    expect(decodeWindow(Buffer.concat(encodeWindow(file, compress)))).toEqual(file);
  });
  fc.assert(property, { seed: 1 });
});

test('a flipped bit is noticed', () => {
  const property = fc.property(files, fc.nat(), (file, place) => {
    const bytes = Buffer.concat(encodeWindow(file, false));
    bytes[place % bytes.length] ^= 1;
    expect(() => decodeWindow(bytes)).toThrow();
  });
  fc.assert(property, { seed: 1 });
});
