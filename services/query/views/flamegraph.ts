import { type ChosenNode, heaviestNodes, inverted, topDown } from '../../../profile/branches.ts';
import { type CallTree, NONE } from '../../../profile/call-tree.ts';
import type { FrameTable, NamedTree } from '../../../profile/frame-table.ts';
import { compilePatterns } from '../../../profile/selector.ts';
import { focusOnCallees, focusOnCallers, foldRecursion, matchedWeight } from '../../../profile/transforms.ts';
import { basisOf, trimmingWarnings, UNSAMPLED, unsampledWarnings } from '../../../store/selection/basis.ts';
import { mergedTree } from '../../../store/selection/merge.ts';
import {
  hideFrames,
  matchingFrames,
  onlyPool,
  treeSources,
  trimmedWeight,
  withoutThreads,
} from '../../../store/selection/paths.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import { select } from '../../../store/selection/selection.ts';
import type { FlameGraphAnswer, FlameGraphQuery } from '../api/flamegraph.ts';

/** Applies the filters. `trimmed` is taken before `focus`, since any trimmed branch may hold that function. */
function filtered(
  { tree: whole, table }: NamedTree,
  parameters: FlameGraphQuery,
  isHidden?: boolean[],
): { tree: CallTree; trimmed: number; unsampled: number; of: number } {
  const { pool, focus, invert } = parameters;
  let tree = whole;
  if (pool !== undefined) tree = onlyPool({ tree, table }, pool);
  const [trimmed, of] = [trimmedWeight(tree), matchedWeight(tree, () => true)];
  const unsampledKey = table.find(UNSAMPLED);
  const unsampled = unsampledKey === NONE ? 0 : matchedWeight(tree, (key) => key === unsampledKey);
  if (!parameters.threads || invert) tree = withoutThreads({ tree, table });
  if (isHidden) tree = hideFrames({ tree, table }, isHidden);
  if (focus !== undefined) tree = (invert ? focusOnCallers : focusOnCallees)(tree, table.find(focus));
  if (parameters.foldRecursion) tree = foldRecursion(tree);
  return { tree, trimmed, unsampled, of };
}

function inColumns(chosen: ChosenNode[], { frames }: FrameTable): Pick<FlameGraphAnswer, 'names' | 'kinds' | 'nodes'> {
  const children = chosen.map((): number[] => []);
  for (let index = 1; index < chosen.length; index++) children[chosen[index].parent].push(index);
  const nameIndexes = new Map([[NONE, 0]]);
  const nodes: FlameGraphAnswer['nodes'] = { parent: [], name: [], self: [], total: [] };
  const waiting = [{ index: 0, parent: NONE }];
  for (let next = waiting.pop(); next; next = waiting.pop()) {
    const { key, self, total } = chosen[next.index];
    if (!nameIndexes.has(key)) nameIndexes.set(key, nameIndexes.size);
    const parent = nodes.parent.push(next.parent) - 1;
    nodes.name.push(nameIndexes.get(key) ?? 0);
    nodes.self.push(self);
    nodes.total.push(total);
    children[next.index].sort((a, b) => (frames[chosen[a].key].name < frames[chosen[b].key].name ? 1 : -1));
    for (const index of children[next.index]) waiting.push({ index, parent });
  }
  const named = [...nameIndexes.keys()].map((key) => frames[key] ?? { name: 'total', kind: 'marker' });
  return { names: named.map(({ name }) => name), kinds: named.map(({ kind }) => kind), nodes };
}

export async function flamegraph(reader: Reader, parameters: FlameGraphQuery): Promise<FlameGraphAnswer> {
  const { pool, hide, focus, search, invert, zoom = [], maxNodes } = parameters;
  const [hidden] = compilePatterns(hide ? [hide] : []);
  const selection = await select(reader, parameters);
  const isCloseLook = Boolean(pool || hide || focus || search || invert || parameters.foldRecursion || zoom.length > 0);
  const merged = await mergedTree(reader, selection, await treeSources(reader, selection, isCloseLook));
  const { table } = merged;
  const isHidden = hidden && (await matchingFrames(reader, table, hidden));
  const { tree, trimmed, unsampled, of } = filtered(merged, parameters, isHidden);
  await reader.checkpoint();

  const chosen = heaviestNodes(
    (invert ? inverted : topDown)(tree),
    maxNodes,
    zoom.map((name) => table.find(name)),
  );
  const needle = search?.toLowerCase();
  const isMatch = needle ? table.frames.map(({ name }) => name.toLowerCase().includes(needle)) : undefined;
  const basis = basisOf(selection, merged.counts);
  return {
    ...basis,
    warnings: [...basis.warnings, ...trimmingWarnings(trimmed, of), ...unsampledWarnings(basis, unsampled, of)],
    total: chosen[0].total,
    selectionTotal: merged.counts.weight,
    trimmed,
    matched: isMatch && matchedWeight(tree, (key) => isMatch[key]),
    ...inColumns(chosen, table),
  };
}
