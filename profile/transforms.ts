import { CallTree, NONE, ROOT } from './call-tree.ts';

function rebuild(
  source: CallTree,
  top: number,
  place: (tree: CallTree, key: number, parent: number) => number,
): CallTree {
  const tree = new CallTree();
  return tree.graft(source, (key, parent) => place(tree, key, parent), top);
}

/** The stacks that hold `focus`, from its outermost call down. */
export function focusOnCallees(source: CallTree, focus: number): CallTree {
  return rebuild(source, NONE, (tree, key, parent) => {
    if (parent !== NONE) return tree.child(parent, key);
    return key === focus ? tree.child(ROOT, key) : NONE;
  });
}

/** The stacks that hold `focus`, from the root down to its outermost call. */
export function focusOnCallers(source: CallTree, focus: number): CallTree {
  const cut = rebuild(source, ROOT, (tree, key, parent) =>
    parent !== ROOT && tree.keys[parent] === focus ? parent : tree.child(parent, key),
  );
  for (let node = ROOT; node < cut.size; node++) if (cut.keys[node] !== focus) cut.self[node] = 0;
  return cut;
}

export function removeFrames(source: CallTree, isRemoved: (key: number) => boolean): CallTree {
  return rebuild(source, ROOT, (tree, key, parent) => (isRemoved(key) ? parent : tree.child(parent, key)));
}

/** Folds each recursive call, direct or not, into the earlier call of the same function. */
export function foldRecursion(source: CallTree): CallTree {
  return rebuild(source, ROOT, (tree, key, parent) => {
    const { parents, keys } = tree;
    for (let above = parent; above !== ROOT; above = parents[above]) if (keys[above] === key) return above;
    return tree.child(parent, key);
  });
}

/** The weight of the stacks that hold a matching frame. Nested matches count once. */
export function matchedWeight(tree: CallTree, isMatch: (key: number) => boolean): number {
  const { parents, keys, self } = tree;
  const holdsMatch = new Uint8Array(tree.size);
  let weight = 0;
  for (let node = ROOT + 1; node < tree.size; node++) {
    if (holdsMatch[parents[node]] || isMatch(keys[node])) {
      holdsMatch[node] = 1;
      weight += self[node];
    }
  }
  return weight;
}
