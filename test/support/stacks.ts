import fc from 'fast-check';
import { CallTree, ROOT } from '../../profile/call-tree.ts';

/** Root first. Few keys, so that stacks share callers and recur. */
export type KeyedStack = [keys: number[], weight: number];

export const SEEDED = { seed: 20260101, numRuns: 200 };

export const keyedStacks: fc.Arbitrary<KeyedStack[]> = fc.array(
  fc.tuple(
    fc.array(fc.integer({ min: 1, max: 6 }), { minLength: 1, maxLength: 8 }),
    fc.oneof(
      fc.integer({ min: 1, max: 50 }).map((count) => count * 1e7),
      fc.integer({ min: 1, max: 2 ** 40 }),
    ),
  ),
  { maxLength: 40, size: 'max' },
);

export function treeOf(stacks: KeyedStack[]): CallTree {
  const tree = new CallTree();
  for (const [keys, weight] of stacks)
    tree.addSelf(
      keys.reduce((node, key) => tree.child(node, key), ROOT),
      weight,
    );
  return tree;
}

/** Weight by path, to compare stacks whatever their order. */
export function folded(stacks: Iterable<[path: (number | string)[], weight: number]>): Record<string, number> {
  const weights: Record<string, number> = {};
  for (const [path, weight] of stacks) weights[path.join(';')] = (weights[path.join(';')] ?? 0) + weight;
  return weights;
}

export function foldedTree(tree: CallTree): Record<string, number> {
  return folded(Array.from(tree.stacks(), ([path, weight]) => [path.reverse(), weight]));
}

/** Self and total of each function, worked out the plain way. */
export function plainTotals<Name>(stacks: [Name[], number][]): Map<Name, { self: number; total: number }> {
  const totals = new Map<Name, { self: number; total: number }>();
  for (const [names, weight] of stacks) {
    for (const name of new Set(names)) {
      const { self, total } = totals.get(name) ?? { self: 0, total: 0 };
      totals.set(name, { self: self + (name === names.at(-1) ? weight : 0), total: total + weight });
    }
  }
  return totals;
}
