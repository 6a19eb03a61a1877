import { CallTree, NONE, ROOT } from './call-tree.ts';

type KeyTest = (key: number) => boolean;

/** A copy of the stacks that have weight. `place` gets each node's key and where its parent went. */
export function rebuilt(source: CallTree, place: (tree: CallTree, key: number, parent: number) => number): CallTree {
  const { parents, keys, self } = source;
  const totals = source.totals();
  const tree = new CallTree();
  const placed = new Int32Array(source.size);
  for (let node = ROOT + 1; node < source.size; node++) {
    if (totals[node] === 0) continue;
    placed[node] = place(tree, keys[node], placed[parents[node]]);
    tree.addSelf(placed[node], self[node]);
  }
  return tree;
}

export function removeFrames(source: CallTree, isRemoved: KeyTest): CallTree {
  return rebuilt(source, (tree, key, parent) => (isRemoved(key) ? parent : tree.child(parent, key)));
}

/** Ends each stack at its outermost matching frame. */
export function cutBelow(source: CallTree, isMatch: KeyTest): CallTree {
  return rebuilt(source, (tree, key, parent) =>
    parent !== ROOT && isMatch(tree.keys[parent]) ? parent : tree.child(parent, key),
  );
}

/** Folds each recursive call, direct or not, into the earlier call of the same function. */
export function foldRecursion(source: CallTree): CallTree {
  return rebuilt(source, (tree, key, parent) => {
    const { parents, keys } = tree;
    for (let above = parent; above !== ROOT; above = parents[above]) if (keys[above] === key) return above;
    return tree.child(parent, key);
  });
}

/** For each node, the deepest match on its path, or `NONE`. */
export function deepestMatches({ parents, keys, size }: CallTree, isMatch: KeyTest): Int32Array {
  const deepest = new Int32Array(size).fill(NONE);
  for (let node = ROOT + 1; node < size; node++) deepest[node] = isMatch(keys[node]) ? node : deepest[parents[node]];
  return deepest;
}

/** Takes the weight off the stacks that hold no matching frame. */
export function keepStacks(tree: CallTree, isMatch: KeyTest): void {
  const deepest = deepestMatches(tree, isMatch);
  for (let node = ROOT; node < tree.size; node++) if (deepest[node] === NONE) tree.self[node] = 0;
}

/** The weight of the stacks that hold a matching frame. Nested matches count once. */
export function matchedWeight(tree: CallTree, isMatch: KeyTest): number {
  const deepest = deepestMatches(tree, isMatch);
  let weight = 0;
  for (let node = ROOT + 1; node < tree.size; node++) if (deepest[node] !== NONE) weight += tree.self[node];
  return weight;
}
