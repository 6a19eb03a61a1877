import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ProfileBuilder } from '../../../profile/builder.ts';
import { FRAME_KINDS } from '../../../profile/model.ts';
import { stackIds } from '../../../profile/stack-id.ts';
import { decodeWindow, encodeWindow } from './window-file.ts';

const frame = fc.record({
  name: fc.string({ unit: 'binary' }),
  file: fc.string(),
  kind: fc.constantFrom(...FRAME_KINDS),
  line: fc.nat(),
});
const windows = fc.array(fc.tuple(fc.array(frame), fc.nat(), fc.maxSafeNat())).map((samples) => {
  const builder = new ProfileBuilder();
  for (const [frames, count, weight] of samples) {
    builder.add(
      frames.flatMap((info) => [builder.functionIndex(info), info.line]),
      count,
      weight,
    );
  }
  const header = { runId: 'ab', sequence: 1, type: 'cpu', service: 's', labels: { a: 'b' }, runStartMs: 2, startMs: 3 };
  const numbers = { durationMs: 4, period: 5, failedSamples: 6, droppedSamples: 7 };
  return { ...header, ...numbers, profile: builder.profile, ids: Buffer.from(stackIds(builder.profile)) };
});

test('a window comes back as it was', () => {
  const property = fc.property(windows, fc.boolean(), (window, compress) => {
    expect(decodeWindow(encodeWindow(window, compress))).toEqual(window);
  });
  fc.assert(property, { seed: 1 });
});

test('a flipped bit in the content is noticed', () => {
  const GZIP_FRAMING_BYTES = 15;
  const property = fc.property(windows, fc.nat(), (window, place) => {
    const file = encodeWindow(window, false);
    file[GZIP_FRAMING_BYTES + (place % (file.length - GZIP_FRAMING_BYTES))] ^= 1;
    expect(() => decodeWindow(file)).toThrow();
  });
  fc.assert(property, { seed: 1 });
});
