import TinyQueue from 'tinyqueue';
import { type CallTree, type Links, NONE, ROOT } from './call-tree.ts';
import { deepestMatches } from './transforms.ts';

/** A node whose children are worked out only on demand. A whole inverted tree can be 80 times the size of its source. */
export interface Branch {
  key: number;
  total: number;
  open(): { self: number; children: Branch[] };
}

class TopDownBranch implements Branch {
  readonly key: number;
  readonly total: number;

  constructor(
    private readonly shape: Links & { tree: CallTree; totals: Float64Array },
    private readonly node: number,
  ) {
    this.key = shape.tree.keys[node];
    this.total = shape.totals[node];
  }

  open(): { self: number; children: Branch[] } {
    const { tree, totals, firstChild, nextSibling } = this.shape;
    const children: Branch[] = [];
    for (let child = firstChild[this.node]; child !== NONE; child = nextSibling[child]) {
      if (totals[child] > 0) children.push(new TopDownBranch(this.shape, child));
    }
    return { self: tree.self[this.node], children };
  }
}

/** Nodes with the key `leftOut` are no branch, but their weight stays in their parents' totals. */
export function topDown(tree: CallTree, leftOut = NONE): Branch {
  const totals = tree.totals();
  for (let node = ROOT + 1; node < tree.size; node++) if (tree.keys[node] === leftOut) totals[node] = 0;
  return new TopDownBranch({ tree, totals, ...tree.links() }, ROOT);
}

/** Leaves first, over their callers. A node's self weight is that of the stacks that start there. */
export function inverted(tree: CallTree): Branch {
  const { parents, keys } = tree;
  // `cursors` holds pairs: the next node on the way up from a leaf, and that leaf's weight.
  const branchOf = (key: number, cursors: number[]): Branch => ({
    key,
    total: cursors.reduce((total, value, index) => (index % 2 === 1 ? total + value : total), 0),
    open: () => {
      const byCaller = new Map<number, number[]>();
      let self = 0;
      for (let i = 0; i < cursors.length; i += 2) {
        const node = cursors[i];
        if (node === ROOT) self += cursors[i + 1];
        else if (!byCaller.get(keys[node])?.push(parents[node], cursors[i + 1])) {
          byCaller.set(keys[node], [parents[node], cursors[i + 1]]);
        }
      }
      cursors.length = 0;
      return { self, children: Array.from(byCaller, ([caller, next]) => branchOf(caller, next)) };
    },
  });
  const leaves: number[] = [];
  for (let node = ROOT + 1; node < tree.size; node++) if (tree.self[node] > 0) leaves.push(node, tree.self[node]);
  return branchOf(NONE, leaves);
}

export interface ChosenNode {
  /** Index of an earlier chosen node; `NONE` for the root. */
  parent: number;
  key: number;
  self: number;
  total: number;
}

/**
 * The root and its heaviest descendants, heaviest first, so that any prefix of the result is a tree too.
 * With a `zoom` path of keys: the nodes on it, and then the heaviest below its end.
 */
export function heaviestNodes(root: Branch, maxNodes: number, zoom: number[] = []): ChosenNode[] {
  const chosen: ChosenNode[] = [];
  const choose = (branch: Branch, parent: number): Branch[] => {
    const { self, children } = branch.open();
    chosen.push({ parent, key: branch.key, self, total: branch.total });
    return children;
  };
  let children = choose(root, NONE);
  for (const key of zoom) {
    const next = children.find((child) => child.key === key);
    if (!next) break;
    children = choose(next, chosen.length - 1);
  }

  const limit = maxNodes + chosen.length - 1;
  const candidates = new TinyQueue<{ branch: Branch; parent: number }>([], (a, b) => b.branch.total - a.branch.total);
  while (chosen.length < limit) {
    for (const branch of children) candidates.push({ branch, parent: chosen.length - 1 });
    const next = candidates.pop();
    if (!next) break;
    children = choose(next.branch, next.parent);
  }
  return chosen;
}

/** For each chosen node, the weight of the stacks that go on below it unchosen, and hold a match there. */
export function matchesLeftOut(
  tree: CallTree,
  chosen: ChosenNode[],
  isMatch: (key: number) => boolean,
  isInverted: boolean,
): number[] {
  const { parents, keys, self, size } = tree;
  const children = chosen.map(() => new Map<number, number>());
  for (const [index, { parent, key }] of chosen.entries()) children[parent]?.set(key, index);
  const deepest = deepestMatches(tree, isMatch);
  const weights = chosen.map(() => 0);
  // From the top down: the last chosen node on each path, and the node of the tree that it stands for.
  const lastChosen = new Int32Array(size);
  const lastNode = new Int32Array(size);
  for (let node = ROOT + 1; node < size; node++) {
    if (isInverted) {
      let index = 0;
      let above = node;
      for (; self[node] > 0 && children[index].has(keys[above]); above = parents[above]) {
        index = children[index].get(keys[above]) ?? 0;
      }
      if (deepest[above] !== NONE) weights[index] += self[node];
      continue;
    }
    const parent = parents[node];
    const index = lastNode[parent] === parent ? children[lastChosen[parent]].get(keys[node]) : undefined;
    lastChosen[node] = index ?? lastChosen[parent];
    lastNode[node] = index === undefined ? lastNode[parent] : node;
    if (deepest[node] > lastNode[node]) weights[lastChosen[node]] += self[node];
  }
  return weights;
}
