import type { FlameTree } from './flame-tree.ts';

/** Arrow keys pass over frames narrower than this share of the view. */
const LEAST_SHARE = 0.002;

/** Where an arrow key moves from `node`: to its caller, its widest callee, or a neighbour in its row. */
export function walk(tree: FlameTree, zoomed: number, node: number, key: string): number {
  if (key === 'ArrowUp') return Math.max(0, tree.parent[node]);
  if (key === 'ArrowDown') {
    if (node !== zoomed && tree.contains(node, zoomed)) return tree.path(zoomed)[tree.depth[node]];
    const children = tree.children(node);
    return children.length > 0 ? tree.widest(children) : node;
  }
  const step = key === 'ArrowLeft' ? -1 : 1;
  const least = tree.total[zoomed] * LEAST_SHARE;
  for (let other = node + step; tree.contains(zoomed, other); other += step) {
    if (tree.depth[other] === tree.depth[node] && tree.total[other] >= least) return other;
  }
  return node;
}
