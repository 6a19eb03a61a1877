import { CallTree } from '../../profile/call-tree.ts';
import type { Load, Method, Side } from '../../profile/compare/comparison.ts';
import { isWarmUp, LEAST_BLOCKS, observationsOf, someOf } from '../../profile/compare/design.ts';
import { jitWeightOf } from '../../profile/compare/jit.ts';
import { Tally } from '../../profile/compare/tally.ts';
import { FunctionTotals } from '../../profile/function-totals.ts';
import { showsJit } from '../../profile/grouping.ts';
import { groupBy } from '../../profile/lists.ts';
import { sum } from '../../profile/model.ts';
import { isSnapshot } from '../../profile/profile-types.ts';
import { SECOND_MS } from '../../profile/time.ts';
import { matchedWeight } from '../../profile/transforms.ts';
import { decodeFunctionTable } from '../codecs/function-table.ts';
import { type Counts, sumCounts } from '../counts.ts';
import { FINE_TOTALS_SPAN_MS, LEAST_SHARE, sampleInstanceTotals } from '../instance-totals.ts';
import type { Measured } from '../selection/basis.ts';
import { type Merger, totalsOf } from '../selection/merge.ts';
import { hasWindows, type SelectedService, unconverted } from '../selection/scope.ts';
import type { Selection } from '../selection/selection.ts';
import { hasTagFilter } from '../selection/tag-scope.ts';
import { narrowWindows, tagWindows } from '../selection/tag-sources.ts';
import { listWindows, type WindowRow } from '../windows.ts';
import { byService, type Census, type Jvm } from './census.ts';

/** What one side may read. */
export interface SideBudget {
  jvms: number;
  windows: number;
}

/** What the observations of a side hold. Keys are those of the grouping's rows. */
export interface Observed extends Pick<Side, 'observed' | 'tree'> {
  windows: number;
  /** For each JVM that was observed, the share of its weight that the narrowing keeps. */
  keptShares: Map<Jvm, number>;
  /** And the share of that which is the JIT's. */
  jitShares?: Map<Jvm, number>;
}

/** Counts and weights are without warm-up. */
export interface ReadSide extends Observed, Measured, Pick<Side, 'exact'> {
  warmUpWeight: number;
  isEstimate: boolean;
}

/** Past this many JVMs a side, the least change that counts hides more than the noise does. */
export const BUDGET = { jvms: 64, windows: 4000 };
const TOTALS_ROWS = 384;
const TREE_BYTES = 3 << 20;

/** An import that does not say how long it took is stored as lasting a millisecond. */
export function isTimed({ jvms }: Census): boolean {
  return jvms.every(({ durationMs, windows }) => durationMs > windows);
}

/** What the narrowing keeps of each JVM's weight. One that was not observed is taken to be like the others. */
function keptWeights(jvms: Jvm[], { keptShares }: Observed): number[] {
  const observed = [...keptShares];
  const whole = sum(observed.map(([{ weight }]) => weight));
  const usualShare = whole > 0 ? sum(observed.map(([{ weight }, share]) => weight * share)) / whole : 1;
  return jvms.map((jvm) => jvm.weight * (keptShares.get(jvm) ?? usualShare));
}

/** With a `total`, the JVMs' weights are made to add up to it. */
export function loadsOf({ jvms, quietMs }: Census, side: Observed & { total?: number }, inSeconds: boolean): Load[] {
  const weights = keptWeights(jvms, side);
  const factor = side.total === undefined ? 1 : side.total / (sum(weights) || 1);
  const jitShares = [...(side.jitShares ?? [])];
  const usualJitShare =
    sum(jitShares.map(([{ weight }, share]) => weight * share)) / (sum(jitShares.map(([{ weight }]) => weight)) || 1);
  return [
    ...jvms.map(({ durationMs, windows }, index) => ({
      weight: weights[index] * factor,
      jit: weights[index] * factor * (side.jitShares?.get(jvms[index]) ?? usualJitShare),
      exposure: inSeconds ? durationMs / SECOND_MS : windows,
    })),
    ...(inSeconds ? quietMs : []).map((durationMs) => ({ weight: 0, exposure: durationMs / SECOND_MS })),
  ];
}

export function someJvms({ jvms }: Census, limit: number): Jvm[] {
  return someOf(jvms, ({ seriesIds }) => seriesIds[0], limit);
}

function emptySide(): Observed {
  return { observed: new Tally(), tree: new CallTree(), windows: 0, keptShares: new Map(), jitShares: new Map() };
}

interface RowTotals {
  functions: FunctionTotals;
  /** 0 in one pool or function, which is judged as it is. */
  jitWeight: number;
}

/** From a table that is keyed by the service's numbers. */
async function namedTotals(merger: Merger, serviceId: number, totals: FunctionTotals): Promise<RowTotals> {
  const functions = await merger.addTotals(new FunctionTotals(), serviceId, totals);
  const tags = await merger.addTotals(new FunctionTotals(), serviceId, totals, { tags: true });
  return { functions, jitWeight: jitWeightOf(tags.addAll(functions), merger.table) };
}

export async function rowTotals(merger: Merger, serviceId: number, windows: WindowRow[]): Promise<RowTotals> {
  const { samples } = merger.reader.caches;
  if (merger.isPlain)
    return namedTotals(
      merger,
      serviceId,
      await samples.functionTotals(serviceId, await samples.tree(serviceId, windows)),
    );
  const tree = await merger.addWindows(new CallTree(), serviceId, windows);
  const jitWeight =
    merger.narrower.required.length > 0 ? 0 : matchedWeight(tree, (key) => showsJit(merger.table.frames[key]));
  return { functions: totalsOf((await merger.grouper.apply(tree)).tree), jitWeight };
}

async function observe<Part extends Counts & Pick<WindowRow, 'startMs' | 'tagQuery'>>(
  { narrower, reader }: Merger,
  side: Observed,
  jvm: Jvm,
  all: Part[],
  method: Method,
  read: (parts: Part[]) => Promise<RowTotals>,
): Promise<void> {
  const observations = observationsOf(all, method);
  const stratum = method === 'paired' ? jvm.seriesIds[0] : undefined;
  let kept = 0;
  let jit = 0;
  for (const parts of observations) {
    const counts = sumCounts(parts);
    const { functions, jitWeight } = await read(parts);
    const isFiltered = narrower.required.length > 0 || parts.some(({ tagQuery }) => tagQuery?.matchers.length);
    const weight = isFiltered ? sum(functions.self) : counts.weight;
    side.observed.add({ weight, samples: (counts.samples * weight) / counts.weight, functions, stratum });
    side.windows += counts.windows;
    kept += weight;
    jit += jitWeight;
    await reader.checkpoint();
  }
  const whole = sumCounts(...observations).weight;
  if (observations.length > 0) side.keptShares.set(jvm, whole > 0 ? kept / whole : 1);
  if (kept > 0) side.jitShares?.set(jvm, jit / kept);
}

/**
 * From windows, which leave out no function: all of them if the budget allows, else an even spread.
 * `services` say what is asked of their entries' tags.
 */
export async function observeWindows(
  merger: Merger,
  census: Census,
  method: Method,
  budget: SideBudget,
  services: SelectedService[] = [],
): Promise<Observed> {
  const jvms = sumCounts(census.jvms).windows <= budget.windows ? census.jvms : someJvms(census, budget.jvms);
  const share = budget.windows / sumCounts(jvms).windows;
  const side = emptySide();
  for (const [{ id: serviceId, lastSerial }, ofService] of byService(jvms)) {
    const owners = { seriesIds: ofService.flatMap(({ seriesIds }) => seriesIds) };
    const filter = {
      serviceId,
      owners,
      range: census.range,
      throughSerial: lastSerial,
      share: share < 1 ? share : undefined,
    };
    const listed = await listWindows(merger.reader.sql, filter, Number.MAX_SAFE_INTEGER);
    for (const selected of services) if (selected.service.id === serviceId) tagWindows(selected, listed);
    const bySeries = groupBy(listed, ({ seriesId }) => seriesId);
    const byJvm = ofService.map(({ seriesIds, runStartMs }) =>
      seriesIds
        .flatMap((id) => bySeries.get(id) ?? [])
        .filter((window) => !isWarmUp(window, runStartMs, census.warmUpMs)),
    );
    // First, as it loads the stacks of all JVMs in a few large reads.
    await merger.addWindows(side.tree, serviceId, byJvm.flat());
    for (const [index, jvm] of ofService.entries()) {
      await observe(merger, side, jvm, byJvm[index], method, (windows) => rowTotals(merger, serviceId, windows));
    }
  }
  return { ...side, tree: (await merger.grouper.apply(side.tree)).tree };
}

/** From instance totals. They lack light functions, the newest windows, the range's edges, and callers. */
async function observeTotals(merger: Merger, census: Census, method: Method): Promise<Observed> {
  const jvms = someJvms(census, BUDGET.jvms);
  const side = emptySide();
  for (const [{ id: serviceId }, ofService] of byService(jvms)) {
    const warmFromMs = ofService.flatMap(({ seriesIds, runStartMs }) =>
      seriesIds.map(() => (runStartMs === null || census.warmUpMs === 0 ? 0 : runStartMs + census.warmUpMs)),
    );
    const filter = { serviceId, range: census.range, seriesIds: ofService.flatMap(({ seriesIds }) => seriesIds) };
    const stored = await sampleInstanceTotals(
      merger.reader.sql,
      filter,
      Math.ceil(TOTALS_ROWS / jvms.length),
      warmFromMs,
    );
    // A row of an hour was cut twice: in its parts, and as a whole.
    const cuts = stored.some(({ spanMs }) => spanMs > FINE_TOTALS_SPAN_MS) ? 2 : 1;
    side.observed.omittedShare = Math.max(side.observed.omittedShare, cuts * LEAST_SHARE);
    const bySeries = groupBy(stored, ({ seriesId }) => seriesId);
    for (const jvm of ofService) {
      const rows = jvm.seriesIds.flatMap((id) => bySeries.get(id) ?? []);
      await observe(merger, side, jvm, rows, method, (parts) => {
        const totals = new FunctionTotals();
        for (const { functions } of parts) decodeFunctionTable(functions, totals);
        return namedTotals(merger, serviceId, totals);
      });
    }
  }
  return side;
}

/** Instance totals are far cheaper than windows, where they can answer and are not too thin. */
async function observeSome(selection: Selection, census: Census, method: Method): Promise<Observed> {
  const { merger } = selection;
  const side = merger.isPlain && !hasTagFilter(selection) ? await observeTotals(merger, census, method) : emptySide();
  const jvms = Math.min(BUDGET.jvms, census.jvms.length);
  const isThin =
    side.keptShares.size < 0.8 * jvms ||
    side.windows < Math.min(BUDGET.windows, (sumCounts(census.jvms).windows * jvms) / census.jvms.length / 2) ||
    side.observed.count < LEAST_BLOCKS;
  return isThin && hasWindows(selection) ? observeWindows(merger, census, method, BUDGET, selection.services) : side;
}

/** The windows of warm-up, as far as the selection's tags keep them. */
async function selectedWarmUp({ merger, services }: Selection, { warmUp }: Census): Promise<Census['warmUp']> {
  const kept: Census['warmUp'] = new Map();
  for (const [service, windows] of warmUp) {
    const copies = windows.map((window) => ({ ...window }));
    const selected = services.find((one) => one.service.id === service.id);
    if (selected) await narrowWindows(merger.reader, selected, copies);
    kept.set(service, copies);
  }
  return kept;
}

/** A side whose figures come from the same windows as its verdicts. */
export async function withFigures(side: Observed, selection: Selection, census: Census): Promise<ReadSide> {
  const { merger } = selection;
  const counts = sumCounts(census.jvms);
  const isEstimate = side.windows < counts.windows;
  if (merger.narrower.required.length === 0 && !hasTagFilter(selection)) {
    const warmUpWeight = sumCounts(...census.warmUp.values()).weight;
    return { ...side, counts, total: counts.weight, warmUpWeight, isEstimate };
  }
  let warmUpWeight = 0;
  for (const [{ id }, windows] of await selectedWarmUp(selection, census))
    warmUpWeight += sum((await rowTotals(merger, id, windows)).functions.self);
  const total = Math.round(sum(keptWeights(census.jvms, side)));
  if (hasTagFilter(selection)) {
    const samples = Math.round((side.observed.samples * counts.windows) / side.windows);
    const failedSamples = Math.round((counts.failedSamples * samples) / counts.samples);
    Object.assign(counts, { samples, failedSamples, weight: total });
  }
  return { ...side, counts, total, warmUpWeight, isEstimate };
}

/** The whole side, warm-up included. */
async function readWhole(selection: Selection): Promise<Measured & { tree: CallTree; totals: FunctionTotals }> {
  const { merger } = selection;
  const whole = await (merger.isPlain
    ? merger.merged(selection, { functions: true, treeBytes: TREE_BYTES })
    : selection.stacks('close'));
  const { counts } = whole;
  const grouped = await merger.grouper.apply(whole.tree);
  if (merger.isPlain)
    return { counts, total: counts.weight, trimmed: whole.maxMissingTotal, tree: grouped.tree, totals: whole.totals };
  return { ...grouped, counts, total: sum(grouped.tree.self), totals: totalsOf(grouped.tree) };
}

/**
 * A small side is read whole, from windows. A large one takes its figures from summaries, and its verdicts from some
 * of its JVMs. Where no summary can answer, those JVMs give the figures too. Snapshots take theirs from the
 * selection, which averages them.
 */
export async function readSide(selection: Selection, census: Census, method: Method): Promise<ReadSide> {
  const { merger } = selection;
  const counts = sumCounts(census.jvms);
  const isFiltered = merger.narrower.required.length > 0;
  const isSmall = hasWindows(selection) && unconverted(selection).length === 0 && counts.windows <= BUDGET.windows;
  const isSummarised = selection.services.every(({ series }) => series.length === 0);
  const readsWhole =
    isSnapshot(selection.type) ||
    hasTagFilter(selection) ||
    (!isSmall && (isFiltered || (isSummarised && merger.grouper.by !== 'line')));
  const side = await (hasWindows(selection) && (isSmall || !readsWhole)
    ? observeWindows(merger, census, method, BUDGET, selection.services)
    : observeSome(selection, census, method));

  const warmUp = await selectedWarmUp(selection, census);
  const coldCounts = sumCounts(...warmUp.values());
  const cold = new FunctionTotals();
  for (const [{ id }, windows] of isFiltered || readsWhole ? warmUp : [])
    cold.addAll((await rowTotals(merger, id, windows)).functions);
  const warmUpWeight = isFiltered ? sum(cold.self) : coldCounts.weight;
  if (!readsWhole) {
    const total = isFiltered ? Math.round(sum(keptWeights(census.jvms, side))) : counts.weight;
    return { ...side, counts, total, warmUpWeight, isEstimate: !isSmall };
  }

  const { totals, tree, ...whole } = await readWhole(selection);
  for (const field of Object.keys(coldCounts) as (keyof Counts)[]) whole.counts[field] -= coldCounts[field];
  const figures = { ...side, ...whole, total: Math.max(0, whole.total - warmUpWeight), warmUpWeight };
  // Summaries have no lines, so they give only the total.
  if (merger.grouper.by === 'line') return { ...figures, isEstimate: true };
  for (const key of cold.keys()) {
    totals.add(
      key,
      -Math.min(cold.self[key], totals.self[key] ?? 0),
      -Math.min(cold.total[key], totals.total[key] ?? 0),
    );
  }
  return { ...figures, tree, exact: { weight: figures.total, functions: totals }, isEstimate: false };
}
