import { CallTree } from '../../profile/call-tree.ts';
import type { NamedTree } from '../../profile/frame-table.ts';
import type { Labels } from '../../profile/labels.ts';
import { groupBy } from '../../profile/lists.ts';
import { type FunctionInfo, sum, tagValue } from '../../profile/model.ts';
import { isSnapshot } from '../../profile/profile-types.ts';
import { POOL_TAG } from '../../profile/tags.ts';
import { floorTo } from '../../profile/time.ts';
import { decodeFunctionTable } from '../codecs/function-table.ts';
import { type Counts, sumCounts } from '../counts.ts';
import type { WindowRow } from '../windows.ts';
import { averagedByStep } from './averages.ts';
import type { Measured } from './basis.ts';
import { Buckets } from './buckets.ts';
import { type Merger, mergeSources } from './merge.ts';
import { overBudget } from './reader.ts';
import { labelsFinder, type Scope, type SelectedService } from './scope.ts';
import { type ReadSummary, type ServiceSources, sourcesOf, treeSources } from './sources.ts';
import { chooseStep, cutWindows } from './steps.ts';
import { type Sums, sumsOf } from './sums.ts';

export interface SeriesOptions {
  /** About the most buckets. */
  points: number;
  /** The name of the series that some labels belong to, or `'pool'` for a series for each thread pool. */
  splitBy?: ((labels: Labels) => string) | 'pool';
  /** Takes the weight off further stacks. They are then read from windows. */
  filter?(stacks: NamedTree): Promise<unknown>;
}

/** Buckets times series, where each takes a tree to narrow. */
const MAX_NARROWED_POINTS = 100_000;

type Action = 'add' | 'moveBack';

/** One filling of buckets. It reads the least that can tell what the narrowing keeps. */
class Filling {
  counts = sumCounts();
  trimmed = 0;
  searched = 0;
  private points = 0;
  /** By service id. */
  private cut = new Map<number, WindowRow[]>();

  constructor(
    private readonly merger: Merger,
    private readonly scope: Scope,
    readonly buckets: Buckets,
    private readonly options: SeriesOptions,
  ) {}

  async run(useTotals: boolean): Promise<this> {
    const { merger, scope, options } = this;
    const { reader, narrower } = merger;
    const { stepMs } = this.buckets;
    const { pool, focus, function: inner } = narrower.narrowing;
    const isByPool = options.splitBy === 'pool';
    const needsStacks = options.filter || !narrower.needsNoStacks || (isByPool && (focus || inner));
    const trees = needsStacks && (options.filter ? { windowsOnly: true } : await treeSources(reader, scope, 'close'));
    this.cut = await cutWindows(reader, scope, stepMs);
    if (trees) {
      for await (const sources of sourcesOf(reader, scope, { ...trees, stepMs })) await this.fromStacks(sources);
    } else if (isByPool || pool || focus || inner) {
      const holders = new Set<SelectedService>();
      for (const selected of scope.services) if ((await this.framesIn(selected)).size > 0) holders.add(selected);
      for (const [functions, services] of groupBy(scope.services, (selected) => holders.has(selected))) {
        const all = sourcesOf(reader, { services, range: scope.range }, { functions, stepMs });
        for await (const sources of all) await this.fromFrameTotals(sources);
      }
    } else {
      for await (const sums of sumsOf(reader, scope, { stepMs, useTotals })) this.fromCounts(sums);
    }
    return this;
  }

  private namer(selected: SelectedService): (row: { groupId?: number; seriesId?: number }) => string {
    const { splitBy } = this.options;
    if (typeof splitBy !== 'function') return () => '';
    const labelsOf = labelsFinder(selected);
    const names = new Map<Labels, string>();
    return (row) => {
      const labels = labelsOf(row);
      if (!names.has(labels)) names.set(labels, splitBy(labels));
      return names.get(labels) ?? '';
    };
  }

  private count(...rows: Counts[][]): void {
    this.counts = sumCounts([this.counts], ...rows);
  }

  private fromCounts({ selected, ofGroups, ofSeries }: Sums): void {
    const { buckets } = this;
    const nameOf = this.namer(selected);
    const moved = this.cut.get(selected.service.id) ?? [];
    for (const { ownerId, startMs, weight } of ofGroups) buckets.add(nameOf({ groupId: ownerId }), startMs, weight);
    for (const { ownerId, startMs, weight } of ofSeries) buckets.add(nameOf({ seriesId: ownerId }), startMs, weight);
    for (const window of moved) buckets.moveBack(nameOf(window), window.startMs, window.weight);
    this.count(ofGroups, ofSeries);
  }

  /** The one frame that the narrowing requires or, if there is none, all pools. */
  private async framesIn({ service }: SelectedService): Promise<Map<number, FunctionInfo>> {
    const { reader, narrower } = this.merger;
    return (await reader.caches.samples.names(service.id)).find(narrower.required[0]);
  }

  /** The weight of the stacks that hold each of those frames, which summaries have exactly. */
  private async fromFrameTotals({ selected, summaries, windows }: ServiceSources): Promise<void> {
    const { buckets } = this;
    const { reader } = this.merger;
    const { samples } = reader.caches;
    const serviceId = selected.service.id;
    const nameOf = this.namer(selected);
    const moved = this.cut.get(serviceId) ?? [];
    const frames = await this.framesIn(selected);
    const place = (action: Action, row: WindowRow | ReadSummary, totals: Map<number, number>): void => {
      for (const [number, total] of totals) {
        const info = frames.get(number);
        buckets[action](info && this.options.splitBy === 'pool' ? tagValue(info) : nameOf(row), row.startMs, total);
      }
      if (this.merger.narrower.required.length === 0)
        buckets[action]('', row.startMs, Math.max(0, row.weight - sum([...totals.values()])));
    };

    for (const summary of summaries) {
      const totals = new Map<number, number>();
      const add = (number: number, _self: number, total: number): unknown =>
        frames.has(number) && totals.set(number, total);
      if (summary.functions) decodeFunctionTable(summary.functions, { add }, summary.scale);
      place('add', summary, totals);
      await reader.checkpoint();
    }
    const numbers = new Set(frames.keys());
    for (const [action, rows] of [
      ['add', windows],
      ['moveBack', moved],
    ] as const) {
      for await (const [row, totals] of samples.frameTotals(serviceId, rows, numbers, reader.checkpoint))
        place(action, row, totals);
    }
    this.count(summaries, windows);
  }

  /** Narrows a tree for each point. */
  private async fromStacks({ selected, ...sources }: ServiceSources): Promise<void> {
    const { merger, buckets } = this;
    const { stepMs } = buckets;
    const serviceId = selected.service.id;
    const nameOf = this.namer(selected);
    const moved = this.cut.get(serviceId) ?? [];
    const stored = [...sources.summaries, ...sources.windows];
    for (const [action, all] of [
      ['add', stored],
      ['moveBack', moved],
    ] as const) {
      const points = groupBy<WindowRow | ReadSummary, string>(
        all,
        (row) => `${floorTo(row.startMs, stepMs)} ${nameOf(row)}`,
      );
      this.points += points.size;
      if (this.points > MAX_NARROWED_POINTS) {
        throw overBudget(`narrows more than ${MAX_NARROWED_POINTS} points`, 'Ask for fewer points, or fewer series.');
      }
      for (const rows of points.values()) {
        const windows = rows.filter((row) => 'serial' in row);
        const summaries = rows.filter((row) => 'spanMs' in row);
        const part = await mergeSources(merger.reader, serviceId, { summaries, windows });
        await this.placeTree(
          action,
          rows[0].startMs,
          nameOf(rows[0]),
          await merger.addTree(new CallTree(), serviceId, part),
        );
      }
    }
    this.count(stored);
  }

  private async placeTree(action: Action, startMs: number, name: string, whole: CallTree): Promise<void> {
    const { table, narrower } = this.merger;
    const isByPool = this.options.splitBy === 'pool';
    const { tree, trimmed, searched } = await narrower.apply(whole, { tags: isByPool ? [POOL_TAG] : [] });
    await this.options.filter?.({ tree, table });
    const totals = tree.totals();
    for (let node = 1; node < tree.size; node++) {
      if (tree.parents[node] !== 0) continue;
      const frame = table.frames[tree.keys[node]];
      this.buckets[action](isByPool && frame.kind === POOL_TAG.kind ? tagValue(frame) : name, startMs, totals[node]);
    }
    if (action === 'moveBack') return;
    this.trimmed += trimmed;
    this.searched += searched;
  }
}

/** For snapshots, each bucket shows its own average, and each total that of the whole range. */
export async function readSeries(
  merger: Merger,
  scope: Scope,
  options: SeriesOptions,
): Promise<Measured & { buckets: Buckets }> {
  const { reader, narrower } = merger;
  const readsSamples = options.splitBy === 'pool' || narrower.required.length > 0;
  const { stepMs, useTotals } = await chooseStep(reader, scope, options.points, readsSamples);
  const fill = (scaled: Scope): Promise<Filling> =>
    new Filling(merger, scaled, new Buckets(scope.range, stepMs), options).run(useTotals);
  const { buckets, counts, trimmed, searched } = await fill(scope);
  if (isSnapshot(scope.type)) buckets.levels = (await fill(await averagedByStep(reader, scope, stepMs))).buckets;
  return { buckets, counts, total: buckets.total, trimmed: Math.round(trimmed), searched };
}
