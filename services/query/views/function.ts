import { NONE, ROOT, TRIMMED_KEY } from '../../../profile/call-tree.ts';
import type { NamedTree } from '../../../profile/frame-table.ts';
import { sum } from '../../../profile/model.ts';
import { type Counts, sumCounts } from '../../../store/counts.ts';
import { basisOf, trimmingWarnings } from '../../../store/selection/basis.ts';
import { addNamed, emptyNamedTree, serviceParts } from '../../../store/selection/merge.ts';
import { treeSources } from '../../../store/selection/paths.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import { select } from '../../../store/selection/selection.ts';
import type { FunctionAnswer, FunctionQuery } from '../api/functions.ts';

const MAX_NEIGHBOURS = 200;

/** Each stack counts once: for the caller of the function's outermost call, and the callee of its innermost. */
function neighbours(
  { tree, table }: NamedTree,
  focus: number,
): Pick<FunctionAnswer, 'callers' | 'callees'> & { explained: number } {
  const { parents, keys, self } = tree;
  // For each node, as keys. `focus` as the callee stands for none: the function itself is the leaf so far.
  const callerOf = new Int32Array(tree.size).fill(NONE);
  const calleeOf = new Int32Array(tree.size).fill(NONE);
  const [callers, callees] = [new Map<number, number>(), new Map<number, number>()];
  const addTo = (weights: Map<number, number>, key: number, weight: number): void => {
    if (key !== NONE && key !== focus && !table.isTag(key)) weights.set(key, (weights.get(key) ?? 0) + weight);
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
  const [topCallers, topCallees] = [callers, callees].map((weights) =>
    Array.from(weights, ([key, total]) => ({ ...table.frames[key], total }))
      .sort((a, b) => b.total - a.total)
      .slice(0, MAX_NEIGHBOURS),
  );
  return { callers: topCallers, callees: topCallees, explained };
}

export async function oneFunction(reader: Reader, parameters: FunctionQuery): Promise<FunctionAnswer> {
  const selection = await select(reader, parameters);
  const options = { ...(await treeSources(reader, selection, true)), functions: true };
  const merged = emptyNamedTree();
  const services: FunctionAnswer['services'] = [];
  const allCounts: Counts[] = [];
  for await (const { selected, counts, tree, totals } of serviceParts(reader, selection, options)) {
    allCounts.push(counts);
    const { id, name } = selected.service;
    const [number] = (await (await reader.caches.samples.names(id)).find(parameters.name)).keys();
    if (!totals?.total[number]) continue;
    services.push({ name, self: totals.self[number], total: totals.total[number], selectionTotal: counts.weight });
    await addNamed(reader, merged, id, tree);
  }
  const counts = sumCounts(allCounts);
  const total = sum(services.map((service) => service.total));
  const { callers, callees, explained } = neighbours(merged, merged.table.find(parameters.name));
  const trimmed = Math.max(0, total - explained);
  const basis = basisOf(selection, counts);
  return {
    ...basis,
    warnings: [...basis.warnings, ...trimmingWarnings(trimmed, total)],
    selectionTotal: counts.weight,
    self: sum(services.map((service) => service.self)),
    ...{ total, callers, callees, trimmed },
    services: services.sort((a, b) => b.total - a.total),
  };
}
