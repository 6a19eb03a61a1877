import { type ChosenNode, heaviestNodes, inverted, matchesLeftOut, topDown } from '../../../profile/branches.ts';
import { NONE, TRIMMED_KEY } from '../../../profile/call-tree.ts';
import type { FrameTable } from '../../../profile/frame-table.ts';
import { POOL_TAG } from '../../../profile/tags.ts';
import { foldRecursion, matchedWeight } from '../../../profile/transforms.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import { type SelectedTree, select } from '../../../store/selection/selection.ts';
import type { FlameGraphAnswer, FlameGraphQuery } from '../api/flamegraph-schema.ts';

/** The indexes of the chosen nodes, depth first, with siblings in order of name. */
function depthFirst(chosen: ChosenNode[], { frames }: FrameTable): number[] {
  const children = chosen.map((): number[] => []);
  for (let index = 1; index < chosen.length; index++) children[chosen[index].parent].push(index);
  const order: number[] = [];
  const waiting = [0];
  for (let next = waiting.pop(); next !== undefined; next = waiting.pop()) {
    order.push(next);
    children[next].sort((a, b) => (frames[chosen[a].key].name < frames[chosen[b].key].name ? 1 : -1));
    for (const index of children[next]) waiting.push(index);
  }
  return order;
}

type GraphSource = Pick<SelectedTree, 'tree' | 'table' | 'figures'> & {
  maxMissing?: number;
  selfWeights?: Float64Array;
};
type GraphOptions = Pick<FlameGraphQuery, 'maxNodes' | 'invert' | 'zoom' | 'search'>;

/** The heaviest nodes of a tree, in columns. */
export function graphOf(
  { tree, table, figures, maxMissing, selfWeights }: GraphSource,
  { maxNodes, invert, zoom = [], search }: GraphOptions,
): FlameGraphAnswer {
  const chosen = heaviestNodes(
    invert ? inverted(tree) : topDown(tree, figures.trimmed === 0 ? TRIMMED_KEY : NONE),
    maxNodes,
    zoom.map((name) => table.find(name)),
  );
  const needle = search?.toLowerCase();
  // Only some graphs show pools, and a search must count the same in all.
  const matches =
    needle && table.frames.map(({ name, kind }) => kind !== POOL_TAG.kind && name.toLowerCase().includes(needle));
  const leftOut = matches ? matchesLeftOut(tree, chosen, (key) => matches[key], invert) : undefined;

  const order = depthFirst(chosen, table);
  const positions = new Int32Array(order.length);
  for (const [position, index] of order.entries()) positions[index] = position;
  const keys = [...new Set(order.map((index) => chosen[index].key))];
  const nameIndexes = new Map(keys.map((key, index) => [key, index]));
  return {
    ...figures,
    maxMissing: (maxMissing ?? figures.trimmed) || undefined,
    matched: matches ? matchedWeight(tree, (key) => matches[key]) : undefined,
    names: keys.map((key) => table.frames[key]?.name ?? 'total'),
    kinds: keys.map((key) => table.frames[key]?.kind ?? 'marker'),
    selfWeights: selfWeights && keys.map((key) => selfWeights[key] ?? 0),
    nodes: {
      parent: order.map((index) => positions[chosen[index].parent] ?? NONE),
      name: order.map((index) => nameIndexes.get(chosen[index].key) ?? 0),
      self: order.map((index) => chosen[index].self),
      total: order.map((index) => chosen[index].total),
      matchedBelow: leftOut && order.map((index) => leftOut[index]),
    },
  };
}

export async function flamegraph(reader: Reader, parameters: FlameGraphQuery): Promise<FlameGraphAnswer> {
  const { threads, search, invert, zoom = [] } = parameters;
  const selection = await select(reader, parameters);
  const tags = threads && !invert ? 'all' : 'classes';
  // These join or count branches from all over the tree, so light ones can add up to something that shows.
  const needsAll = search || invert || parameters.foldRecursion;
  const selected = needsAll
    ? { ...(await selection.tree({ detail: 'close', tags, callers: invert })), maxMissing: undefined }
    : { ...(await selection.graph(tags, zoom)), selfWeights: undefined };
  const tree = parameters.foldRecursion ? foldRecursion(selected.tree) : selected.tree;
  const selfWeights = invert ? await selected.selfWeights?.() : undefined;
  await reader.checkpoint();
  return graphOf({ ...selected, tree, selfWeights }, parameters);
}
