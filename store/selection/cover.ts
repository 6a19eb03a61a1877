import { ceilTo, floorTo, type TimeRange } from '../../profile/time.ts';
import type { Stretch } from '../summaries.ts';

export interface Cover {
  stretches: Stretch[];
  /** What no summary fits into. */
  edges: TimeRange[];
}

/** Covers a range with the fewest summaries. `levels`, longest span first, say where summaries of each span exist. */
export function cover(range: TimeRange, levels: Stretch[]): Cover {
  if (range.fromMs >= range.toMs) return { stretches: [], edges: [] };
  if (levels.length === 0) return { stretches: [], edges: [range] };
  const [{ spanMs, ...level }, ...finer] = levels;
  const fromMs = ceilTo(Math.max(range.fromMs, level.fromMs), spanMs);
  const toMs = floorTo(Math.min(range.toMs, level.toMs), spanMs);
  if (fromMs >= toMs) return cover(range, finer);
  const before = cover({ fromMs: range.fromMs, toMs: fromMs }, finer);
  const after = cover({ fromMs: toMs, toMs: range.toMs }, finer);
  return {
    stretches: [...before.stretches, { spanMs, fromMs, toMs }, ...after.stretches],
    edges: [...before.edges, ...after.edges],
  };
}
