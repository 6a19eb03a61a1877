import { CallTree } from '../../profile/call-tree.ts';
import { FrameTable, type NamedTree } from '../../profile/frame-table.ts';
import type { FunctionTotals } from '../../profile/function-totals.ts';
import { PairTable } from '../../profile/pair-table.ts';
import { roundKeepingSum } from '../../profile/snapshots.ts';
import { decodeFunctionTable } from '../codecs/function-table.ts';
import { decodeTree } from '../codecs/tree.ts';
import { type Counts, sumCounts } from '../counts.ts';
import type { Reader } from './reader.ts';
import type { SelectedService, Selection } from './selection.ts';
import { readSources, type SourceOptions, type Sources } from './sources.ts';

/** One service's part of an answer, keyed by its own function numbers. */
export interface ServicePart {
  counts: Counts;
  tree: CallTree;
  /** Exact. Only if `functions` was asked for. */
  totals?: FunctionTotals;
}

/** Views need a tree's totals, links and a transformed copy beside it. */
const TREE_MEMORY_FACTOR = 3;

async function mergeSources(
  reader: Reader,
  serviceId: number,
  sources: Sources,
  hasFunctions: boolean,
): Promise<ServicePart> {
  const { samples } = reader.caches;
  const tree = await samples.tree(serviceId, sources.windows, { checkpoint: reader.checkpoint });
  const totals = hasFunctions ? await samples.functionTotals(serviceId, tree) : undefined;
  for (const [index, blob] of sources.trees.entries()) {
    decodeTree(blob, tree, sources.summaries[index].treeBytes, sources.summaries[index].scale);
    await reader.checkpoint(tree.bytes * TREE_MEMORY_FACTOR);
  }
  for (const [index, blob] of sources.functionTables.entries()) {
    if (totals) decodeFunctionTable(blob, totals, sources.summaries[index].scale);
    await reader.checkpoint();
  }
  return { counts: sumCounts(sources.summaries, sources.windows), tree, totals };
}

function inWholeWeights({ counts, tree, totals }: ServicePart): ServicePart {
  roundKeepingSum(tree.self);
  for (const weights of totals ? [totals.self, totals.total] : []) weights.set(weights.map(Math.round));
  return { counts: { ...counts, weight: Math.round(counts.weight) }, tree, totals };
}

/** Reads each service in turn. The next one's sources arrive while this one's are merged. */
export async function* serviceParts(
  reader: Reader,
  { services, range }: Selection,
  options: SourceOptions,
): AsyncGenerator<ServicePart & { selected: SelectedService }> {
  const treeBytes = options.treeBytes && options.treeBytes / services.length;
  const fetch = (index: number): Promise<Sources> | undefined => {
    const sources = services[index] && readSources(reader, services[index], range, { ...options, treeBytes });
    // If the caller stops first, nobody awaits this.
    sources?.catch(() => {});
    return sources;
  };
  for (let index = 0, next = fetch(0); next; index++) {
    const sources = await next;
    next = fetch(index + 1);
    const selected = services[index];
    const part = await mergeSources(reader, selected.service.id, sources, options.functions === true);
    yield { selected, ...(selected.scaleOf ? inWholeWeights(part) : part) };
  }
}

/** Adds a service's tree to one whose keys name frames. `frames` says what its keys mean if they are not functions. */
export async function addNamed(
  reader: Reader,
  target: NamedTree,
  serviceId: number,
  tree: CallTree,
  frames?: PairTable,
): Promise<void> {
  const keys = tree.distinctKeys();
  const numberOf = (key: number): number => frames?.firsts[key] ?? key;
  const names = await reader.caches.samples.names(serviceId, keys.map(numberOf));
  const namedKeys = new Int32Array(tree.highestKey() + 1);
  for (const key of keys) namedKeys[key] = target.table.keyOf(names.get(numberOf(key)), frames?.seconds[key]);
  // A service has each name once, so only paths of different services can meet.
  const isFirst = target.tree.size === 1;
  target.tree.graft(tree, (key, parent) =>
    isFirst ? target.tree.newChild(parent, namedKeys[key]) : target.tree.child(parent, namedKeys[key]),
  );
  await reader.checkpoint(target.tree.bytes * TREE_MEMORY_FACTOR);
}

export function emptyNamedTree(): NamedTree {
  return { tree: new CallTree(), table: new FrameTable() };
}

export type MergedTree = NamedTree & { counts: Counts };

/** The selection as one tree of functions. */
export async function mergedTree(reader: Reader, selection: Selection, options: SourceOptions): Promise<MergedTree> {
  const merged = { ...emptyNamedTree(), counts: sumCounts() };
  for await (const { selected, tree, counts } of serviceParts(reader, selection, options)) {
    await addNamed(reader, merged, selected.service.id, tree);
    merged.counts = sumCounts([merged.counts, counts]);
  }
  return merged;
}

/** The selection's windows as one tree of frames with lines. */
export async function mergedLines(reader: Reader, { services, range }: Selection): Promise<MergedTree> {
  const merged = { ...emptyNamedTree(), counts: sumCounts() };
  for (const selected of services) {
    const { windows } = await readSources(reader, selected, range, { windowsOnly: true });
    const frames = new PairTable();
    const tree = await reader.caches.samples.tree(selected.service.id, windows, {
      frames,
      checkpoint: reader.checkpoint,
    });
    if (selected.scaleOf) roundKeepingSum(tree.self);
    await addNamed(reader, merged, selected.service.id, tree, frames);
    merged.counts = sumCounts([merged.counts], windows);
  }
  return merged;
}
