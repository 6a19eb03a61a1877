import { CallTree, NONE, ROOT, TRIMMED_KEY } from '../../profile/call-tree.ts';
import type { FrameTable, NamedTree } from '../../profile/frame-table.ts';
import { type FunctionInfo, sum } from '../../profile/model.ts';
import { sumCounts } from '../counts.ts';
import type { Measured } from './basis.ts';
import { type Merger, serviceParts, totalsOf } from './merge.ts';
import type { Scope } from './scope.ts';
import { treeSources } from './sources.ts';

/** Who calls one function, what it calls, and which services run it. */
export interface Neighbours {
  callers: (FunctionInfo & { total: number })[];
  callees: (FunctionInfo & { total: number })[];
  services: { name: string; self: number; total: number; selectionTotal: number }[];
}

const MAX_NEIGHBOURS = 200;

type Weights = Map<number, number>;

/**
 * Each stack counts once: for the caller of the function's outermost call, and the callee of its innermost. Returns the
 * weight whose callee is known.
 */
function addNeighbours(tree: CallTree, focus: number, callers: Weights, callees: Weights): number {
  const { parents, keys, self } = tree;
  // For each node, as keys. `focus` as the callee stands for none: the function itself is the leaf so far.
  const callerOf = new Int32Array(tree.size).fill(NONE);
  const calleeOf = new Int32Array(tree.size).fill(NONE);
  const addTo = (weights: Weights, key: number, weight: number): void => {
    if (key !== NONE && key !== focus) weights.set(key, (weights.get(key) ?? 0) + weight);
  };
  let explained = 0;
  for (let node = ROOT + 1; node < tree.size; node++) {
    const parent = parents[node];
    const isInside = calleeOf[parent] !== NONE;
    if (!isInside && keys[node] !== focus) continue;
    callerOf[node] = isInside ? callerOf[parent] : keys[parent];
    calleeOf[node] = keys[node] === focus || calleeOf[parent] === focus ? keys[node] : calleeOf[parent];
    if (self[node] === 0) continue;
    addTo(callers, callerOf[node], self[node]);
    addTo(callees, calleeOf[node], self[node]);
    if (calleeOf[node] !== TRIMMED_KEY) explained += self[node];
  }
  return explained;
}

function heaviest({ frames }: FrameTable, weights: Weights): Neighbours['callers'] {
  return Array.from(weights, ([key, total]) => ({ ...frames[key], total }))
    .sort((a, b) => b.total - a.total)
    .slice(0, MAX_NEIGHBOURS);
}

/** A function's neighbours in one whole tree, such as a file's. */
export function neighboursIn({ tree, table }: NamedTree, name: string): Omit<Neighbours, 'services'> {
  const callers: Weights = new Map();
  const callees: Weights = new Map();
  addNeighbours(tree, table.find(name), callers, callees);
  return { callers: heaviest(table, callers), callees: heaviest(table, callees) };
}

/** Unless the selection is narrowed, the function's weights are exact, and `trimmed` is the part that no stack explains. */
export async function readNeighbours(merger: Merger, scope: Scope, name: string): Promise<Neighbours & Measured> {
  const { reader, narrower, table, isPlain } = merger;
  const options = { ...(await treeSources(reader, scope, 'close')), functions: isPlain };
  const side = narrower.narrowing.focus === name ? 'both' : 'callees';
  const callers: Weights = new Map();
  const callees: Weights = new Map();
  const services: Neighbours['services'] = [];
  const measured = { counts: sumCounts(), total: 0, trimmed: 0, searched: 0 };
  for await (const { selected, ...part } of serviceParts(reader, scope, options)) {
    const { service } = selected;
    measured.counts = sumCounts([measured.counts, part.counts]);
    const [number] = (await reader.caches.samples.names(service.id)).find(name).keys();
    if (isPlain && !part.totals.total[number]) {
      measured.total += part.counts.weight;
      measured.trimmed += part.maxMissingTotal;
      measured.searched += part.maxMissingTotal && part.counts.weight;
      continue;
    }
    const { tree, trimmed, searched } = await narrower.apply(await merger.addTree(new CallTree(), service.id, part), {
      side,
    });
    const key = table.find(name);
    const totals = isPlain ? part.totals : totalsOf(tree);
    const [self, total] = [totals.self, totals.total].map((weights) => weights[isPlain ? number : key] ?? 0);
    const explained = addNeighbours(tree, key, callers, callees);
    if (total > 0) services.push({ name: service.name, self, total, selectionTotal: part.counts.weight });
    measured.total += sum(tree.self);
    measured.trimmed += isPlain ? Math.max(0, total - explained) + part.maxMissingTotal : trimmed;
    measured.searched += isPlain ? total + part.maxMissingTotal : searched;
  }
  services.sort((a, b) => b.total - a.total);
  return { ...measured, services, callers: heaviest(table, callers), callees: heaviest(table, callees) };
}
