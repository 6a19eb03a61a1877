import { CallTree } from '../../profile/call-tree.ts';
import { labelValue, VERSION_LABEL } from '../../profile/labels.ts';
import { groupBy } from '../../profile/lists.ts';
import { sum } from '../../profile/model.ts';
import { joinReleases } from '../../profile/release-lines.ts';
import { roundKeepingSum } from '../../profile/snapshots.ts';
import { DAY_MS } from '../../profile/time.ts';
import { keepStacks, matchedWeight, removeFrames } from '../../profile/transforms.ts';
import { sumCounts } from '../counts.ts';
import { ROW_BYTES, type Row, rowsOf, type Table } from './function-tables.ts';
import { type Merger, mergeSources, totalsOf } from './merge.ts';
import { labelsFinder, type Scope, type SelectedService } from './scope.ts';
import { sourcesOf } from './sources.ts';
import { sumsOf } from './sums.ts';

/** Three million samples of busy JVMs, which is plenty to rank the lines of any function that matters. */
const MAX_LINE_WINDOWS = 3000;

/**
 * The table by line, from windows. A function that a release has moved gets rows for each layout, newest first.
 * With a `name`, it has only that function's rows, and `total` is the weight of the stacks that hold it.
 */
export async function lineTable(merger: Merger, scope: Scope, name?: string): Promise<Table> {
  const { reader, grouper, table } = merger;
  let counts = sumCounts();
  let wanted = sumCounts();
  /** With the function's number, if one is named. */
  const holders = new Map<SelectedService, number | undefined>();
  for await (const { selected, ...sums } of sumsOf(reader, scope, { stepMs: DAY_MS, useTotals: true })) {
    counts = sumCounts([counts], sums.ofGroups, sums.ofSeries);
    const [number] = name ? (await reader.caches.samples.names(selected.service.id)).find(name).keys() : [];
    if (name && number === undefined) continue;
    holders.set(selected, number);
    wanted = sumCounts([wanted], sums.ofGroups, sums.ofSeries);
  }

  const share = wanted.windows > MAX_LINE_WINDOWS ? MAX_LINE_WINDOWS / wanted.windows : undefined;
  const releases = new Map<string, CallTree>();
  let read = sumCounts();
  const ofHolders = { services: [...holders.keys()], range: scope.range };
  for await (const { selected, windows } of sourcesOf(reader, ofHolders, { windowsOnly: true, share })) {
    const number = holders.get(selected);
    const labelsOf = labelsFinder(selected);
    const newestFirst = windows.toSorted((a, b) => b.startMs - a.startMs);
    const byVersion = groupBy(newestFirst, (window) => labelValue(labelsOf(window), VERSION_LABEL));
    for (const [version, ofVersion] of byVersion) {
      const { id } = selected.service;
      const part = await mergeSources(reader, id, { summaries: [], windows: ofVersion }, { lines: true });
      if (name) {
        // Most stacks lack the function, and need no names.
        keepStacks(part.tree, (key) => part.frames?.firsts[key] === number);
        part.tree = removeFrames(part.tree, () => false);
      }
      const release = byVersion.size > 1 ? version : '';
      releases.set(release, await merger.addTree(releases.get(release) ?? new CallTree(), id, part));
    }
    read = sumCounts([read], windows);
  }

  // From here on, what was read stands for all that is wanted.
  const scale = share ? wanted.weight / Math.max(1, read.weight) : 1;
  const trees = [...releases.values()];
  const weights = roundKeepingSum(trees.map(({ self }) => sum(self) * scale));
  let rows: Row[] = [];
  let total = 0;
  for (const [index, release] of [...releases.keys()].entries()) {
    const { self } = trees[index];
    const factor = weights[index] / (sum(self) || 1);
    if (factor !== 1 || scope.services[0].scaleOf) self.set(roundKeepingSum(self.map((weight) => weight * factor)));
    const { tree } = await grouper.apply(trees[index]);
    total += matchedWeight(tree, (key) => !name || table.frames[key].name === name);
    const wantedRows = rowsOf(grouper, totalsOf(tree)).filter((row) => !name || row.function === name);
    rows = rows.concat(wantedRows.map((row) => ({ ...row, version: release || undefined })));
    await reader.checkpoint(rows.length * ROW_BYTES);
  }
  if (releases.size > 1) {
    const sampleWeight = (read.weight * scale) / read.samples;
    rows = [...groupBy(rows, (row) => row.function).values()]
      .flatMap((ofFunction) => joinReleases(ofFunction, sampleWeight))
      .map((row) => (row.version ? { ...row, name: `${row.name} (${row.version})` } : row));
  }
  return { counts, total, rows, subset: share ? { windowsRead: read.windows, windows: wanted.windows } : undefined };
}
