import { sum } from '../../../profile/model.ts';
import { PairTable } from '../../../profile/pair-table.ts';
import { DAY_MS } from '../../../profile/time.ts';
import { sumCounts } from '../../../store/counts.ts';
import { basisOf } from '../../../store/selection/basis.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import { type SelectedService, select } from '../../../store/selection/selection.ts';
import { readSources } from '../../../store/selection/sources.ts';
import { readSums } from '../../../store/selection/sums.ts';
import type { FunctionQuery, LinesAnswer } from '../api/functions.ts';

/** Three million samples of busy JVMs, which is plenty to rank the lines of any function that matters. */
const MAX_LINE_WINDOWS = 3000;

export async function lines(reader: Reader, parameters: FunctionQuery): Promise<LinesAnswer> {
  const selection = await select(reader, parameters, { needs: { groups: 'windows' } });
  const { samples } = reader.caches;
  let [counts, ofHolders, read] = [sumCounts(), sumCounts(), sumCounts()];
  const holders: { selected: SelectedService; number: number; file: string }[] = [];
  for (const selected of selection.services) {
    const sums = await readSums(reader, selected, selection.range, { stepMs: DAY_MS, useTotals: true });
    counts = sumCounts([counts], sums.ofGroups, sums.ofSeries);
    for (const [number, { file }] of await (await samples.names(selected.service.id)).find(parameters.name)) {
      holders.push({ selected, number, file });
      ofHolders = sumCounts([ofHolders], sums.ofGroups, sums.ofSeries);
    }
  }

  const share = ofHolders.windows > MAX_LINE_WINDOWS ? MAX_LINE_WINDOWS / ofHolders.windows : undefined;
  const totals = { total: 0, byLine: new Map<number, { self: number; total: number }>() };
  for (const { selected, number } of holders) {
    const serviceId = selected.service.id;
    const { windows } = await readSources(reader, selected, selection.range, { windowsOnly: true, share });
    const frames = new PairTable();
    const tree = await samples.tree(serviceId, windows, { frames, checkpoint: reader.checkpoint });
    const { isTag } = await samples.keys(serviceId);
    for (const [path, weight] of tree.stacks()) {
      const calls = path.filter((key) => frames.firsts[key] === number);
      if (calls.length > 0) totals.total += weight;
      const leaf = path.find((key) => !isTag(frames.firsts[key]));
      for (const key of new Set(calls)) {
        const { self, total } = totals.byLine.get(frames.seconds[key]) ?? { self: 0, total: 0 };
        totals.byLine.set(frames.seconds[key], { self: self + (key === leaf ? weight : 0), total: total + weight });
      }
    }
    read = sumCounts([read], windows);
  }

  const scaled = (value: number): number =>
    Math.round(share ? (value * ofHolders.weight) / Math.max(1, read.weight) : value);
  const rows = Array.from(totals.byLine, ([line, { self, total }]) => ({
    line,
    self: scaled(self),
    total: scaled(total),
  }));
  const basis = basisOf(selection, counts);
  if (share) {
    basis.warnings.push(
      `Estimated from ${read.windows} of ${ofHolders.windows} windows, evenly spread. A shorter range is exact.`,
    );
  }
  return {
    ...basis,
    file: holders[0]?.file ?? '',
    self: sum(rows.map(({ self }) => self)),
    total: scaled(totals.total),
    lines: rows.sort((a, b) => a.line - b.line),
    subset: share ? { windowsRead: read.windows, windows: ofHolders.windows } : undefined,
  };
}
