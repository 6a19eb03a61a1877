import { CallTree, NONE, ROOT, TRIMMED_KEY } from '../../profile/call-tree.ts';
import { isOverBudget } from '../../profile/errors.ts';
import type { Narrowed, Shape } from '../../profile/narrowing.ts';
import { roundKeepingSum } from '../../profile/snapshots.ts';
import { addTrimmed } from '../../profile/trimming.ts';
import { sumCounts } from '../counts.ts';
import { partsOf } from '../read/sample-reader.ts';
import type { Merger, ServicePart } from './merge.ts';
import type { Scope } from './scope.ts';
import { readSources, treeSources } from './sources.ts';

/** Trimming shows if a box can lack this share of the graph's width: a pixel of a wide screen. */
const VISIBLE_SHARE = 1 / 2000;
/** Windows that are too many for one tree are read in parts. Each keeps its heaviest nodes, and so does their sum. */
const PART_SAMPLES = 200_000;
const PART_NODES = 65_536;
const SUM_NODES = 500_000;
/** For a new stack's own frames, in the trees that a part goes through. */
const SAMPLE_BYTES = 1000;

/** A narrowed tree for a flame graph. `trimmed` is 0 if no box can lack enough to show. */
export type Graph = Narrowed & Pick<ServicePart, 'counts' | 'maxMissing'>;

function zoomedNode({ parents, keys, size }: CallTree, path: number[]): number {
  let found = ROOT;
  let steps = 0;
  for (let node = ROOT + 1; node < size && steps < path.length; node++) {
    if (parents[node] !== found || keys[node] !== path[steps]) continue;
    found = node;
    steps++;
  }
  return steps === path.length ? found : NONE;
}

/** For each node, the weight under `[trimmed]` in and below it. */
function trimmedTotals({ parents, keys, self, size }: CallTree): Float64Array {
  const totals = new Float64Array(size);
  for (let node = size - 1; node > ROOT; node--) {
    if (keys[node] === TRIMMED_KEY) totals[node] += self[node];
    totals[parents[node]] += totals[node];
  }
  return totals;
}

/**
 * The most that a branch can lack once pools are merged. In each pool it lacks at most `maxMissing`, and at most what
 * is trimmed off its callers there.
 */
function maxMissingInPools({ table }: Merger, { tree, maxMissing }: ServicePart): number {
  const { parents, keys, self, size } = tree;
  const lacks = new Float64Array(size);
  for (let node = ROOT + 1; node < size; node++) if (keys[node] === TRIMMED_KEY) lacks[parents[node]] = self[node];
  // Its self weights are what each frame adds to that bound. Any number of pools may be trimmed off the root.
  const merged = new CallTree();
  merged.addSelf(ROOT, lacks[ROOT]);
  lacks[ROOT] = 0;
  const placed = new Int32Array(size);
  for (let node = ROOT + 1; node < size; node++) {
    if (keys[node] === TRIMMED_KEY) continue;
    const parent = parents[node];
    placed[node] = parent === ROOT && table.isTag(keys[node]) ? ROOT : merged.child(placed[parent], keys[node]);
    lacks[node] = Math.min(maxMissing, lacks[parent] + lacks[node]);
    merged.addSelf(placed[node], lacks[node] - lacks[parent]);
  }
  for (let node = ROOT + 1; node < merged.size; node++) merged.addSelf(node, merged.self[merged.parents[node]]);
  return merged.self.reduce((most, bound) => Math.max(most, bound));
}

/** Narrowing that joins branches also adds up what they lack, so then only all that is trimmed bounds it. */
async function readWhole(merger: Merger, merged: ServicePart, shape: Shape): Promise<Graph> {
  const { pool, hide, focus, own, function: inner } = merger.narrower.narrowing;
  const joinsPools = merged.maxMissing > 0 && !pool && !shape.tags?.some(({ end }) => end === 'root');
  const maxMissing = joinsPools ? maxMissingInPools(merger, merged) : merged.maxMissing;
  const narrowed = await merger.narrower.apply(merged.tree, shape);
  return {
    ...narrowed,
    counts: merged.counts,
    maxMissing: hide || focus || own || inner ? narrowed.trimmed : maxMissing,
  };
}

/** From windows, in bounded memory. Each part is narrowed and zoomed before it is trimmed. */
async function readInParts(merger: Merger, scope: Scope, shape: Shape, zoom: string[]): Promise<Graph> {
  const { reader, narrower, table } = merger;
  const pathOf = (): number[] => zoom.map((name) => table.find(name));
  const partSamples = Math.min(PART_SAMPLES, reader.budgetBytes / SAMPLE_BYTES);
  let tree = new CallTree();
  let counts = sumCounts();
  let maxMissing = 0;
  for (const selected of scope.services) {
    const { windows } = await readSources(reader, selected, scope.range, { windowsOnly: true });
    counts = sumCounts([counts], windows);
    for (const some of partsOf(windows, partSamples)) {
      const part = await narrower.apply(await merger.addWindows(new CallTree(), selected.service.id, some), shape);
      maxMissing += addTrimmed(tree, part.tree, PART_NODES, pathOf());
      if (tree.size < 2 * SUM_NODES) continue;
      const whole = tree;
      tree = new CallTree();
      maxMissing += addTrimmed(tree, whole, SUM_NODES);
    }
  }
  if (scope.services.some(({ scaleOf }) => scaleOf)) roundKeepingSum(tree.self);
  const zoomed = zoomedNode(tree, pathOf());
  return { tree, counts, maxMissing, trimmed: trimmedTotals(tree)[zoomed] ?? 0, searched: tree.totals()[zoomed] ?? 0 };
}

/** What a top-down graph needs below the end of the `zoom` path. */
export async function readGraph(merger: Merger, scope: Scope, shape: Shape, zoom: string[]): Promise<Graph> {
  const { reader, narrower, table } = merger;
  const sources = await treeSources(reader, scope, narrower.isActive || zoom.length > 0 ? 'close' : 'overview');
  const isLargeZoom =
    zoom.length > 0 && sources.windowsOnly && !(await treeSources(reader, scope, 'overview')).windowsOnly;
  let graph: Graph | undefined;
  try {
    if (!isLargeZoom) graph = await readWhole(merger, await merger.merged(scope, sources), shape);
  } catch (error) {
    if (!(isOverBudget(error) && sources.windowsOnly)) throw error;
  }
  graph ??= await readInParts(merger, scope, shape, zoom);
  if (graph.trimmed === 0) return graph;
  const path = zoom.map((name) => table.find(name));
  const width = graph.tree.totals()[zoomedNode(graph.tree, path)] ?? 0;
  return graph.maxMissing <= width * VISIBLE_SHARE ? { ...graph, trimmed: 0 } : graph;
}
