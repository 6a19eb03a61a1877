import { randomBytes } from 'node:crypto';
import { type Batch, BatchStacks, type Window } from '../../profile/batch.ts';
import { ProfileBuilder } from '../../profile/builder.ts';
import { importedFunction } from '../../profile/formats/frame-names.ts';
import { fixedUnit } from '../../profile/profile-types.ts';

/** Root first. A frame is a name, or `name:line`. */
export type PlainStack = [frames: string[], weight: number, count?: number];

/** One `cpu` window of a run of its own, unless `header` says otherwise. */
export function batchOf(plain: PlainStack[], header: Partial<Window> & Pick<Window, 'startMs'>): Batch {
  const builder = new ProfileBuilder();
  for (const [frames, weight, count = 1] of plain) {
    const named = frames.map((frame) => frame.split(/:(?=\d+$)/));
    builder.add(
      named.flatMap(([name, line]) => [builder.functionIndex(importedFunction(name)), Number(line ?? 0)]),
      count,
      weight,
    );
  }
  const { counts, weights } = builder.profile;
  const batchStacks = new BatchStacks();
  const stacks = batchStacks.addTable(builder.profile);
  const tags = [...batchStacks.liftTags(stacks), ...(header.tags ?? [])];
  const { type = 'cpu', durationMs = 10_000 } = header;
  const usual = { labels: {}, runStartMs: 0, fallbackStartMs: Date.now(), period: 1e7, failedSamples: 0 };
  return {
    stacks: batchStacks,
    windows: [
      { ...usual, unit: fixedUnit(type) ?? 'count', ...header, type, durationMs, stacks, counts, weights, tags },
    ],
    receipts: [{ runId: randomBytes(16), type, from: 0, to: 1 }],
  };
}
