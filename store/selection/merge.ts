import { CallTree } from '../../profile/call-tree.ts';
import { FrameTable } from '../../profile/frame-table.ts';
import { FunctionTotals } from '../../profile/function-totals.ts';
import { Grouper, type Grouping } from '../../profile/grouping.ts';
import { Narrower, type Narrowing } from '../../profile/narrowing.ts';
import { PairTable, withRoom } from '../../profile/pair-table.ts';
import { roundKeepingSum } from '../../profile/snapshots.ts';
import { decodeFunctionTable } from '../codecs/function-table.ts';
import { decodeTree } from '../codecs/tree.ts';
import { type Counts, sumCounts } from '../counts.ts';
import type { WindowRow } from '../windows.ts';
import type { Reader } from './reader.ts';
import type { Scope, SelectedService } from './scope.ts';
import { type SourceOptions, type Sources, sourcesOf } from './sources.ts';

/** One service's part of an answer, keyed by its own function numbers. */
export interface ServicePart {
  counts: Counts;
  tree: CallTree;
  /** What the tree's keys mean, if it was read with lines. */
  frames?: PairTable;
  /** Exact. Empty unless `functions` was asked for. */
  totals: FunctionTotals;
  /** The most that any one branch can lack because summaries trimmed it. */
  maxMissing: number;
}

export interface PartOptions extends SourceOptions {
  /** Only with `windowsOnly`. */
  lines?: boolean;
}

/** Views need a tree's totals, links and a transformed copy beside it. */
const TREE_MEMORY_FACTOR = 3;

export async function mergeSources(
  reader: Reader,
  serviceId: number,
  { summaries, windows }: Sources,
  { functions, lines }: PartOptions = {},
): Promise<ServicePart> {
  const { samples } = reader.caches;
  const frames = lines ? new PairTable() : undefined;
  const tree = await samples.tree(serviceId, windows, { frames, checkpoint: reader.checkpoint });
  const totals = functions ? await samples.functionTotals(serviceId, tree) : new FunctionTotals();
  let maxMissing = 0;
  for (const summary of summaries) {
    if (summary.tree) maxMissing += decodeTree(summary.tree, tree, summary.treeBytes, summary.scale);
    if (summary.functions) decodeFunctionTable(summary.functions, totals, summary.scale);
    await reader.checkpoint(tree.bytes * TREE_MEMORY_FACTOR);
  }
  return { counts: sumCounts(summaries, windows), tree, frames, totals, maxMissing };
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
  for await (const { selected, ...sources } of sourcesOf(reader, scope, options)) {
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
    { tree, frames }: Pick<ServicePart, 'tree' | 'frames'>,
  ): Promise<CallTree> {
    const used = tree.distinctKeys();
    const keyOf = await this.naming(serviceId, frames ? used.map((key) => frames.firsts[key]) : used);
    const keys = new Int32Array(tree.highestKey() + 1);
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
    const merged = { counts: sumCounts(), tree: new CallTree(), totals: new FunctionTotals(), maxMissing: 0 };
    for await (const part of serviceParts(this.reader, scope, options)) {
      await this.addTree(merged.tree, part.selected.service.id, part);
      if (options.functions) await this.addTotals(merged.totals, part.selected.service.id, part.totals);
      merged.counts = sumCounts([merged.counts, part.counts]);
      merged.maxMissing += part.maxMissing;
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
