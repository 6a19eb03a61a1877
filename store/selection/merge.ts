import { CallTree, TRIMMED_KEY } from '../../profile/call-tree.ts';
import { FrameTable } from '../../profile/frame-table.ts';
import { FunctionTotals } from '../../profile/function-totals.ts';
import { Grouper, type Grouping } from '../../profile/grouping.ts';
import type { FunctionInfo } from '../../profile/model.ts';
import { Narrower, type Narrowing } from '../../profile/narrowing.ts';
import { PairTable, withRoom } from '../../profile/pair-table.ts';
import { roundKeepingSum } from '../../profile/snapshots.ts';
import { labelFrame } from '../../profile/tags.ts';
import { addTrimmedWeight } from '../../profile/trimming.ts';
import { decodeFunctionTable } from '../codecs/function-table.ts';
import { decodeTree } from '../codecs/tree-blob.ts';
import { type Counts, sumCounts } from '../counts.ts';
import { TagSplit } from '../read/entry-tags.ts';
import type { WindowRow } from '../windows.ts';
import type { Reader } from './reader.ts';
import type { Scope, SelectedService } from './scope.ts';
import { type ReadSummary, type SourceOptions, type Sources, sourcesOf, treeSources } from './sources.ts';
import { hasTagFilter } from './tag-scope.ts';
import { setOfSummary, textsOfSets } from './tag-totals.ts';

/** One service's part of an answer, keyed by its own function numbers. */
export interface ServicePart {
  counts: Counts;
  tree: CallTree;
  /** What the tree's keys mean, if it was read with lines. */
  frames?: PairTable;
  /** If the selection is split by tags, its stacks end in them: what the keys from `firstKey` on mean. */
  leaves?: { firstKey: number; frames: FunctionInfo[] };
  /** Exact, unless tags select among summaries. Empty unless `functions` was asked for. */
  totals: FunctionTotals;
  /** The most that any weight in `totals` can lack. */
  maxMissingTotal: number;
  /** The most that any one branch can lack because summaries trimmed it. */
  maxMissing: number;
}

export interface PartOptions extends SourceOptions {
  /** Only with `windowsOnly`. */
  lines?: boolean;
}

/** Views need a tree's totals, links and a transformed copy beside it. */
const TREE_MEMORY_FACTOR = 3;

/** Returns the most that a branch lacks. */
function addSummaryTree(target: CallTree, summary: ReadSummary, blob: Uint8Array, split?: TagSplit): number {
  const tree = split ? new CallTree() : target;
  const maxMissing =
    blob.length > 0 ? decodeTree(blob, tree, summary.treeBytes, summary.scale) : addTrimmedWeight(tree, summary.weight);
  if (!split) return maxMissing;
  const set = setOfSummary(split, summary);
  let node = 0;
  target.graft(tree, (key, parent) => {
    const placed = target.child(parent, key);
    if (tree.self[++node] > 0) split.add(placed, set, tree.self[node]);
    return placed;
  });
  return maxMissing;
}

/** A cell's table may lack its light functions, whose self weight is then `[trimmed]`. Returns the most that one lacks. */
function addSummaryTable(totals: FunctionTotals, { cell, scale = 1, weight }: ReadSummary, blob: Uint8Array): number {
  let unexplained = weight;
  const add = (number: number, self: number, total: number): void => {
    unexplained -= self;
    totals.add(number, self, total);
  };
  if (blob.length > 0) decodeFunctionTable(blob, cell?.maxMissingTotal ? { add } : totals, scale);
  if (!cell?.maxMissingTotal) return 0;
  if (unexplained > 0) totals.add(TRIMMED_KEY, unexplained, unexplained);
  return Math.min(weight, Math.max(unexplained, cell.maxMissingTotal * scale));
}

/** Moves each weight below frames for its tags. Takes the text of each set's values. */
function addLeaves(tree: CallTree, split: TagSplit, texts: string[][]): ServicePart['leaves'] {
  const firstKey = tree.highestKey() + 1;
  const table = new FrameTable();
  const paths = texts.map((values) =>
    values.flatMap((value, index) => (value ? firstKey + table.keyOf(labelFrame(split.tags[index], value)) : [])),
  );
  const { firsts: nodes, seconds: sets } = split.shares;
  tree.self.fill(0);
  for (const [share, weight] of split.weights.entries()) {
    const end = paths[sets[share]].reduce((parent, key) => tree.child(parent, key), nodes[share]);
    tree.addSelf(end, weight);
  }
  return { firstKey, frames: table.frames };
}

export async function mergeSources(
  reader: Reader,
  serviceId: number,
  { summaries, windows }: Sources,
  { functions, lines }: PartOptions = {},
): Promise<ServicePart> {
  const { samples } = reader.caches;
  const frames = lines ? new PairTable() : undefined;
  const { splitBy = [] } = (windows[0] ?? summaries.find(({ tagQuery }) => tagQuery))?.tagQuery ?? {};
  const split = splitBy.length > 0 ? new TagSplit(splitBy) : undefined;
  const tree = await samples.tree(serviceId, windows, { frames, split, checkpoint: reader.checkpoint });
  const totals = functions ? await samples.functionTotals(serviceId, tree) : new FunctionTotals();
  let maxMissing = 0;
  let maxMissingTotal = 0;
  for (const summary of summaries) {
    if (summary.tree) maxMissing += addSummaryTree(tree, summary, summary.tree, split);
    if (summary.functions) maxMissingTotal += addSummaryTable(totals, summary, summary.functions);
    await reader.checkpoint(tree.bytes * TREE_MEMORY_FACTOR + (split?.bytes ?? 0));
  }
  const leaves = split && addLeaves(tree, split, await textsOfSets(reader, serviceId, split));
  const counts = sumCounts(summaries, windows);
  return { counts, tree, frames, leaves, totals, maxMissing, maxMissingTotal: Math.ceil(maxMissingTotal) };
}

function inWholeWeights(part: ServicePart): ServicePart {
  roundKeepingSum(part.tree.self);
  for (const weights of [part.totals.self, part.totals.total]) weights.set(weights.map(Math.round));
  return { ...part, counts: { ...part.counts, weight: Math.round(part.counts.weight) } };
}

export async function* serviceParts(
  reader: Reader,
  scope: Scope,
  options: PartOptions,
): AsyncGenerator<ServicePart & { selected: SelectedService }> {
  // Tables by tag may be trimmed in summaries, so they come from windows where trees would.
  const windowsOnly =
    options.windowsOnly ?? (hasTagFilter(scope) && (await treeSources(reader, scope, 'overview')).windowsOnly);
  for await (const { selected, ...sources } of sourcesOf(reader, scope, { ...options, windowsOnly })) {
    const part = await mergeSources(reader, selected.service.id, sources, options);
    yield { selected, ...(selected.scaleOf ? inWholeWeights(part) : part) };
  }
}

/** Merges services by the names of their frames, and holds the narrowing and grouping that apply to the result. */
export class Merger {
  readonly table = new FrameTable();
  readonly narrower: Narrower;
  readonly grouper: Grouper;
  /** One more than the key of each function number, for the service that was named last. */
  private known = { serviceId: 0, keys: new Int32Array(0) };

  constructor(
    readonly reader: Reader,
    { by = 'function', ...narrowing }: Narrowing & { by?: Grouping } = {},
  ) {
    this.narrower = new Narrower(this.table, narrowing, reader.checkpoint);
    this.grouper = new Grouper(this.table, this.narrower, by);
  }

  /** Whether rows are those of the stored function tables. */
  get isPlain(): boolean {
    return !this.narrower.isActive && this.grouper.by === 'function';
  }

  async addTree(
    target: CallTree,
    serviceId: number,
    { tree, frames, leaves }: Pick<ServicePart, 'tree' | 'frames' | 'leaves'>,
  ): Promise<CallTree> {
    const { firstKey = Number.POSITIVE_INFINITY, frames: tags = [] } = leaves ?? {};
    const used = tree.distinctKeys().filter((key) => key < firstKey);
    const keyOf = await this.naming(serviceId, frames ? used.map((key) => frames.firsts[key]) : used);
    const keys = new Int32Array(tree.highestKey() + 1 + tags.length);
    for (const [index, tag] of tags.entries()) keys[firstKey + index] = this.table.keyOf(tag);
    for (const key of used) {
      keys[key] = frames
        ? this.table.keyOf(this.table.frames[keyOf(frames.firsts[key])], frames.seconds[key])
        : keyOf(key);
    }
    // A service has each name once, so only paths of different services can meet.
    const isFirst = target.size === 1;
    target.graft(tree, (key, parent) =>
      isFirst ? target.newChild(parent, keys[key]) : target.child(parent, keys[key]),
    );
    await this.reader.checkpoint(target.bytes * TREE_MEMORY_FACTOR);
    return target;
  }

  /** With lines, if the rows are lines. */
  async addWindows(target: CallTree, serviceId: number, windows: WindowRow[]): Promise<CallTree> {
    const lines = this.grouper.by === 'line';
    return this.addTree(
      target,
      serviceId,
      await mergeSources(this.reader, serviceId, { summaries: [], windows }, { lines }),
    );
  }

  /** Adds the functions of a service's table, or else its tags. */
  async addTotals(
    target: FunctionTotals,
    serviceId: number,
    totals: FunctionTotals,
    { tags = false } = {},
  ): Promise<FunctionTotals> {
    const all = totals.keys();
    const { isTag } = await this.reader.caches.samples.keys(serviceId, all);
    const numbers = all.filter((number) => isTag(number) === tags);
    const keyOf = await this.naming(serviceId, numbers);
    for (const number of numbers) target.add(keyOf(number), totals.self[number], totals.total[number]);
    return target;
  }

  /** The whole scope, not yet narrowed. */
  async merged(scope: Scope, options: PartOptions): Promise<ServicePart> {
    const merged = {
      counts: sumCounts(),
      tree: new CallTree(),
      totals: new FunctionTotals(),
      maxMissing: 0,
      maxMissingTotal: 0,
    };
    for await (const part of serviceParts(this.reader, scope, options)) {
      await this.addTree(merged.tree, part.selected.service.id, part);
      if (options.functions) await this.addTotals(merged.totals, part.selected.service.id, part.totals);
      merged.counts = sumCounts([merged.counts, part.counts]);
      merged.maxMissing += part.maxMissing;
      merged.maxMissingTotal += part.maxMissingTotal;
    }
    return merged;
  }

  private async naming(serviceId: number, numbers: number[]): Promise<(number: number) => number> {
    if (this.known.serviceId !== serviceId) this.known = { serviceId, keys: new Int32Array(0) };
    const { known } = this;
    const missing = numbers.filter((number) => !known.keys[number]);
    const names = await this.reader.caches.samples.names(serviceId, missing);
    for (const number of missing) {
      known.keys = withRoom(known.keys, number + 1);
      known.keys[number] = this.table.keyOf(names.get(number)) + 1;
    }
    return (number) => known.keys[number] - 1;
  }
}

/** The table of a tree that holds no tags. */
export function totalsOf(tree: CallTree): FunctionTotals {
  return new FunctionTotals().addTree(tree, () => false);
}
