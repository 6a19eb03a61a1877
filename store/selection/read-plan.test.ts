import fc from 'fast-check';
import { expect, test } from 'vitest';
import { SEEDED } from '../../test/support/stacks.ts';
import { cover } from './read-plan.ts';

const levelsUntil = (untilMs) => [100, 10].map((spanMs, index) => ({ spanMs, fromMs: 0, toMs: untilMs[index] }));

test('summaries and edges tile the range, with no summary that is missing', () => {
  fc.assert(
    fc.property(fc.nat(1000), fc.nat(1000), fc.tuple(fc.nat(2000), fc.nat(2000)), (fromMs, lengthMs, untilMs) => {
      const { stretches, edges } = cover({ fromMs, toMs: fromMs + lengthMs }, levelsUntil(untilMs));
      let reachedMs = fromMs;
      for (const piece of [...stretches, ...edges].sort((a, b) => a.fromMs - b.fromMs)) {
        expect(piece.fromMs).toBe(reachedMs);
        reachedMs = piece.toMs;
      }
      expect(reachedMs).toBe(fromMs + lengthMs);
      for (const { spanMs, ...stretch } of stretches) {
        expect([stretch.fromMs % spanMs, stretch.toMs % spanMs]).toEqual([0, 0]);
        expect(stretch.toMs).toBeLessThanOrEqual(untilMs[spanMs === 100 ? 0 : 1]);
      }
    }),
    SEEDED,
  );
});

test('the longest summaries that fit are used', () => {
  expect(cover({ fromMs: 75, toMs: 423 }, levelsUntil([300, 1000]))).toEqual({
    stretches: [
      { spanMs: 10, fromMs: 80, toMs: 100 },
      { spanMs: 100, fromMs: 100, toMs: 300 },
      { spanMs: 10, fromMs: 300, toMs: 420 },
    ],
    edges: [
      { fromMs: 75, toMs: 80 },
      { fromMs: 420, toMs: 423 },
    ],
  });
});
