import { CallTree } from '../../../profile/call-tree.ts';
import { LEAST_BLOCKS } from '../../../profile/compare/design.ts';
import type { Method, Side } from '../../../profile/compare/model.ts';
import { FunctionTotals } from '../../../profile/function-totals.ts';
import { groupBy } from '../../../profile/lists.ts';
import { isSnapshot } from '../../../profile/model.ts';
import { parseQuery } from '../../../profile/selector.ts';
import { listSeries } from '../../../store/catalog.ts';
import { type Census, countJvmRuns, type Jvm, withoutWarmUp } from '../../../store/compare/census.ts';
import { quietDurationsMs } from '../../../store/compare/quiet-jvms.ts';
import type { Observed, SideReader } from '../../../store/compare/side-reader.ts';
import { type Counts, sumCounts } from '../../../store/counts.ts';
import { latestExpiryMs } from '../../../store/selection/kept-range.ts';
import { serviceParts } from '../../../store/selection/merge.ts';
import { overBudget, type Reader } from '../../../store/selection/reader.ts';
import { MAX_SERIES, type Selection } from '../../../store/selection/selection.ts';

/** Past this many JVMs a side, the least change that counts hides more than the noise does. */
const BUDGET = { jvms: 64, windows: 4000 };
const TOTALS_ROWS = 384;
const TREE_BYTES = 3 << 20;

export interface ReadSide extends Observed, Pick<Side, 'exact'> {
  /** Without warm-up. */
  counts: Counts;
  isEstimate: boolean;
}

export async function jvmsOf(reader: Reader, { services, range, type }: Selection): Promise<Jvm[]> {
  const groups = services.flatMap(({ wholeGroups }) => wholeGroups);
  const listed = await listSeries(reader.sql, groups, range, MAX_SERIES + 1);
  if (listed.length > MAX_SERIES) throw overBudget(`looks at more than ${MAX_SERIES} series one by one`);
  const byGroup = groupBy(listed, ({ groupId }) => groupId);
  let jvms: Jvm[] = [];
  for (const { service, wholeGroups, series } of services) {
    const all = [...series, ...wholeGroups.flatMap(({ id }) => byGroup.get(id) ?? [])];
    if (all.length > 0) jvms = jvms.concat(await countJvmRuns(reader.sql, service.id, type, all, range));
    await reader.checkpoint();
  }
  return jvms;
}

/** Leaves out warm-up, and adds the JVMs that ran but had nothing of this type to record. */
export async function censusOf(
  { sql }: Reader,
  query: string,
  { services, range }: Selection,
  jvms: Jvm[],
  warmUpMs: number,
): Promise<Census> {
  const census = await withoutWarmUp(sql, jvms, range, warmUpMs);
  for (const { service } of services) {
    census.quietMs = census.quietMs.concat(await quietDurationsMs(sql, service, parseQuery(query), census));
  }
  return census;
}

export function hasJvmDetail({ services, range }: Selection): boolean {
  return range.fromMs >= latestExpiryMs(services, 'hoursFromMs');
}

export function hasWindows({ services, range }: Selection): boolean {
  return range.fromMs >= latestExpiryMs(services, 'windowsFromMs');
}

/** The exact function table from summaries, less the windows of warm-up, and their tree. */
async function fromSummaries(
  reader: Reader,
  sides: SideReader,
  selection: Selection,
  census: Census,
): Promise<Pick<ReadSide, 'tree' | 'counts' | 'exact'>> {
  const [functions, tree, parts] = [new FunctionTotals(), new CallTree(), [] as Counts[]];
  for await (const part of serviceParts(reader, selection, { functions: true, treeBytes: TREE_BYTES })) {
    if (part.totals) await sides.addTotals(functions, part.selected.service.id, part.totals);
    await sides.addTree(tree, part.selected.service.id, part.tree);
    parts.push(part.counts);
  }
  const counts = sumCounts(parts);
  const { samples } = reader.caches;
  for (const [{ id }, windows] of census.warmUp) {
    const cold = await samples.tree(id, windows, { checkpoint: reader.checkpoint });
    await sides.addTotals(functions, id, await samples.functionTotals(id, cold), -1);
    for (const [field, value] of Object.entries(sumCounts(windows))) counts[field as keyof Counts] -= value;
  }
  return { tree, counts, exact: { weight: counts.weight, functions } };
}

/**
 * A small side is read whole, from windows. A large one takes its figures from summaries, which are exact, and its
 * verdicts from some of its JVMs. Where no summary can answer, those JVMs give the figures too.
 */
export async function readSide(
  reader: Reader,
  sides: SideReader,
  selection: Selection,
  census: Census,
  method: Method,
): Promise<ReadSide> {
  const counts = sumCounts(census.jvms);
  const isSmall = counts.windows <= BUDGET.windows;
  const isSummarised = !isSnapshot(selection.type) && selection.services.every(({ series }) => series.length === 0);
  if (hasWindows(selection) && (isSmall || !isSummarised)) {
    return { ...(await sides.fromWindows(census, method, BUDGET)), counts, isEstimate: !isSmall };
  }
  let observed = await sides.fromTotals(census, method, BUDGET.jvms, TOTALS_ROWS);
  const jvms = Math.min(BUDGET.jvms, census.jvms.length);
  const areTotalsThin =
    observed.jvms < 0.8 * jvms ||
    observed.windows < Math.min(BUDGET.windows, (counts.windows * jvms) / census.jvms.length / 2) ||
    observed.observed.count < LEAST_BLOCKS;
  if (areTotalsThin && hasWindows(selection)) observed = await sides.fromWindows(census, method, BUDGET);
  if (!isSummarised) return { ...observed, counts, isEstimate: true };
  return { ...observed, ...(await fromSummaries(reader, sides, selection, census)), isEstimate: false };
}
