import { CallTree, ROOT } from '../../profile/call-tree.ts';
import type { NamedTree } from '../../profile/frame-table.ts';
import type { Labels } from '../../profile/labels.ts';
import { groupBy } from '../../profile/lists.ts';
import { type FunctionInfo, sum, tagValue } from '../../profile/model.ts';
import { isSnapshot } from '../../profile/profile-types.ts';
import { roundKeepingSum } from '../../profile/snapshots.ts';
import { POOL_TAG, type Tag } from '../../profile/tags.ts';
import { floorTo } from '../../profile/time.ts';
import { decodeFunctionTable } from '../codecs/function-table.ts';
import { type Counts, sumCounts } from '../counts.ts';
import { TagSets } from '../read/entry-tags.ts';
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
import { usesTags } from './tag-scope.ts';
import { narrowWindows } from './tag-sources.ts';
import { textsOfSets, visitTagWeights } from './tag-totals.ts';

export interface SeriesOptions {
  /** About the most buckets. */
  points: number;
  /**
   * The name of the series that some labels belong to, or `'pool'` for a series for each thread pool. The tags that the
   * selection is split by are among the labels.
   */
  splitBy?: ((labels: Labels) => string) | 'pool';
  /** Takes the weight off further stacks. They are then read from windows. */
  filter?(stacks: NamedTree): Promise<unknown>;
}

/** Buckets times series, where each takes a tree to narrow. */
const MAX_NARROWED_POINTS = 100_000;

type Action = 'add' | 'moveBack';
/** Takes the values of the tags that the selection is split by. */
type Namer = (row: { groupId?: number; seriesId?: number }, values?: string[]) => string;

/** The weight of each set of values of the tags that a tree's stacks end in. */
function weightsByLeaves(
  { tree, table }: NamedTree,
  tags: readonly Tag[],
): Iterable<{ values: string[]; weight: number }> {
  const { parents, keys, self, size } = tree;
  const sets = new Map<string, { values: string[]; weight: number }>();
  for (let node = ROOT + 1; node < size && tags.length > 0; node++) {
    if (self[node] === 0) continue;
    const leaves: number[] = [];
    for (let above = node; above !== ROOT && table.isTag(keys[above]); above = parents[above]) leaves.push(keys[above]);
    const valueFor = (tag: Tag): string => {
      const frame = leaves.map((key) => table.frames[key]).find(({ name }) => name.startsWith(`[${tag.name}: `));
      return frame ? tagValue(frame) : '';
    };
    const set = sets.get(leaves.join()) ?? { values: tags.map(valueFor), weight: 0 };
    sets.set(leaves.join(), set);
    set.weight += self[node];
  }
  return sets.values();
}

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
    const splitsByTags = scope.services.some(({ tags }) => tags?.splitBy.some((tag) => tags.used.includes(tag)));
    const needsFrames = isByPool || pool || focus || inner;
    const needsStacks =
      options.filter || !narrower.needsNoStacks || (isByPool && (focus || inner)) || (needsFrames && usesTags(scope));
    const trees = needsStacks && (options.filter ? { windowsOnly: true } : await treeSources(reader, scope, 'close'));
    this.cut = await cutWindows(reader, scope, stepMs);
    for (const selected of scope.services) await this.narrowCutWindows(selected);
    if (trees) {
      for await (const sources of sourcesOf(reader, scope, { ...trees, stepMs })) await this.fromStacks(sources);
    } else if (splitsByTags) {
      for await (const sources of sourcesOf(reader, scope, { stepMs })) await this.fromTagTotals(sources);
    } else if (needsFrames) {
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

  private async narrowCutWindows(selected: SelectedService): Promise<void> {
    const { service, tags } = selected;
    if (!tags) return;
    const found = tags.found && new Set(tags.found.map(({ serial }) => serial));
    const windows = (this.cut.get(service.id) ?? []).filter(({ serial }) => found?.has(serial) ?? true);
    await narrowWindows(this.merger.reader, selected, windows);
    this.cut.set(service.id, windows);
  }

  private namer(selected: SelectedService): Namer {
    const { splitBy } = this.options;
    if (typeof splitBy !== 'function') return () => '';
    const labelsOf = labelsFinder(selected);
    const tags = selected.tags?.splitBy ?? [];
    const names = new Map<Labels, Map<string[] | undefined, string>>();
    return (row, values) => {
      const labels = labelsOf(row);
      const known = names.get(labels) ?? new Map<string[] | undefined, string>();
      if (!known.has(values)) {
        const ofTags = Object.fromEntries(values?.map((value, index) => [tags[index].name, value]) ?? []);
        names.set(labels, known.set(values, splitBy({ ...ofTags, ...labels })));
      }
      return known.get(values) ?? '';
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

  private async fromTagTotals(sources: ServiceSources): Promise<void> {
    const { reader } = this.merger;
    const { selected, summaries, windows } = sources;
    const nameOf = this.namer(selected);
    const moved: ServiceSources = { selected, summaries: [], windows: this.cut.get(selected.service.id) ?? [] };
    for (const [action, rows] of [
      ['add', sources],
      ['moveBack', moved],
    ] as const) {
      const sets = new TagSets(selected.tags?.splitBy ?? []);
      const points = new Map<string, { row: WindowRow | ReadSummary; set: number; weight: number }>();
      await visitTagWeights(reader, rows, sets, (row, set, weight) => {
        const key = `${floorTo(row.startMs, this.buckets.stepMs)} ${set} ${nameOf(row)}`;
        const point = points.get(key) ?? { row, set, weight: 0 };
        points.set(key, point);
        point.weight += weight;
      });
      const texts = await textsOfSets(reader, selected.service.id, sets);
      // With a set's points side by side, rounding moves less than one unit between sets.
      const sorted = [...points.values()].sort((a, b) => a.set - b.set);
      const weights = roundKeepingSum(sorted.map(({ weight }) => weight));
      for (const [index, { row, set }] of sorted.entries())
        this.buckets[action](nameOf(row, texts[set]), row.startMs, weights[index]);
    }
    this.count(summaries, windows);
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
        const tree = await merger.addTree(new CallTree(), serviceId, part);
        const nameOfTags = (values?: string[]): string => nameOf(rows[0], values);
        await this.placeTree(action, rows[0].startMs, tree, selected.tags?.splitBy ?? [], nameOfTags);
      }
    }
    this.count(stored);
  }

  private async placeTree(
    action: Action,
    startMs: number,
    whole: CallTree,
    tags: readonly Tag[],
    nameOf: (values?: string[]) => string,
  ): Promise<void> {
    const { table, narrower } = this.merger;
    const isByPool = this.options.splitBy === 'pool';
    const { tree, trimmed, searched } = await narrower.apply(whole, { tags: isByPool ? [POOL_TAG] : tags });
    await this.options.filter?.({ tree, table });
    const totals = tree.totals();
    for (let node = 1; node < tree.size && tags.length === 0; node++) {
      if (tree.parents[node] !== 0) continue;
      const frame = table.frames[tree.keys[node]];
      const name = isByPool && frame.kind === POOL_TAG.kind ? tagValue(frame) : nameOf();
      this.buckets[action](name, startMs, totals[node]);
    }
    for (const { values, weight } of weightsByLeaves({ tree, table }, tags))
      this.buckets[action](nameOf(values), startMs, weight);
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
  const readsSamples = options.splitBy === 'pool' || narrower.required.length > 0 || usesTags(scope);
  const { stepMs, useTotals } = await chooseStep(reader, scope, options.points, readsSamples);
  const fill = (scaled: Scope): Promise<Filling> =>
    new Filling(merger, scaled, new Buckets(scope.range, stepMs), options).run(useTotals);
  const { buckets, counts, trimmed, searched } = await fill(scope);
  if (isSnapshot(scope.type)) buckets.levels = (await fill(await averagedByStep(reader, scope, stepMs))).buckets;
  return { buckets, counts, total: buckets.total, trimmed: Math.round(trimmed), searched };
}
