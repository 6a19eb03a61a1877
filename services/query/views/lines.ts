import { FunctionTotals } from '../../../profile/function-totals.ts';
import { sum } from '../../../profile/model.ts';
import { DAY_MS } from '../../../profile/time.ts';
import { matchedWeight } from '../../../profile/transforms.ts';
import { sumCounts } from '../../../store/counts.ts';
import type { FunctionQuery, LinesAnswer } from '../api/functions.ts';
import { basisOf } from '../engine/basis.ts';
import { mergedLines } from '../engine/merge.ts';
import type { Reader } from '../engine/reader.ts';
import { select } from '../engine/selection.ts';
import { readSums } from '../engine/sums.ts';

/** A million samples or so of busy JVMs, which is plenty to rank the lines of any function that matters. */
export const MAX_LINE_WINDOWS = 3000;

export async function lines(reader: Reader, parameters: FunctionQuery): Promise<LinesAnswer> {
  const selection = await select(reader, parameters, { needs: { groups: 'windows' } });
  let counts = sumCounts();
  let ofServicesWithIt = sumCounts();
  const services: typeof selection.services = [];
  for (const selected of selection.services) {
    const { ofGroups, ofSeries } = await readSums(reader, selected, selection.range, {
      stepMs: DAY_MS,
      useTotals: true,
    });
    counts = sumCounts([counts], ofGroups, ofSeries);
    if ((await (await reader.caches.samples.names(selected.service.id)).find(parameters.name)).size === 0) continue;
    services.push(selected);
    ofServicesWithIt = sumCounts([ofServicesWithIt], ofGroups, ofSeries);
  }

  const { windows, weight } = ofServicesWithIt;
  const share = windows > MAX_LINE_WINDOWS ? MAX_LINE_WINDOWS / windows : undefined;
  const { tree, table, counts: read } = await mergedLines(reader, { ...selection, services }, share);
  const scaled = (value: number): number => (share ? Math.round((value * weight) / Math.max(1, read.weight)) : value);
  const isIt = (key: number): boolean => table.frames[key].name === parameters.name;
  const totals = new FunctionTotals().addTree(tree, table.isTag);
  const keys = totals.keys().filter(isIt);
  const rows = keys.map((key) => ({
    line: table.frames[key].line,
    self: scaled(totals.self[key]),
    total: scaled(totals.total[key]),
  }));

  const basis = basisOf(selection, counts);
  if (share)
    basis.warnings.push(
      `Estimated from ${read.windows} of ${windows} windows, evenly spread. A shorter range is exact.`,
    );
  return {
    ...basis,
    file: table.frames[keys[0]]?.file ?? '',
    self: sum(rows.map(({ self }) => self)),
    total: scaled(matchedWeight(tree, isIt)),
    lines: rows.sort((a, b) => a.line - b.line),
    subset: share ? { windowsRead: read.windows, windows } : undefined,
  };
}
