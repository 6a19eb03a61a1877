import { heaviestNodes, topDown } from '../../../profile/branches.ts';
import { CallTree, NONE, ROOT } from '../../../profile/call-tree.ts';
import { UserError } from '../../../profile/errors.ts';
import { FrameTable, type NamedTree } from '../../../profile/frame-table.ts';
import { type FunctionInfo, marker, sum } from '../../../profile/model.ts';

/** Grafana's name for the branches that a limit on nodes leaves out. */
const OTHER = marker('other');

/** One tree that holds the paths of one or two sides, with the self weights of each. */
export interface Sides extends NamedTree {
  selves: Float64Array[];
}

/** Lays trees over each other by the names of their frames. */
export function overlay(sides: NamedTree[]): Sides {
  const [tree, table] = [new CallTree(), new FrameTable()];
  const selves = sides.map((side) => {
    const keys = side.table.frames.map((frame) => table.keyOf(frame, frame.line));
    tree.self.fill(0);
    return tree.graft(side.tree, (key, parent) => tree.child(parent, keys[key])).self.slice();
  });
  return { tree, table, selves };
}

/**
 * Keeps the heaviest nodes, by their share of either side, and these children of the root however light. The weight of
 * the rest goes to a child named `other`.
 */
export function pruned({ tree, table, selves }: Sides, maxNodes: number, alwaysKept: FunctionInfo[] = []): Sides {
  const { parents, keys, size } = tree;
  tree.self.fill(0);
  for (const self of selves) {
    const total = sum(self) || 1;
    for (let node = ROOT; node < Math.min(size, self.length); node++) tree.self[node] += self[node] / total;
  }
  const kept = [ROOT];
  for (const { parent, key } of heaviestNodes(topDown(tree), maxNodes).slice(1))
    kept.push(tree.child(kept[parent], key));
  const isKept = new Set(kept);
  const keptKeys = alwaysKept.map(({ name }) => table.find(name));
  for (let node = ROOT + 1; node < size; node++)
    if (parents[node] === ROOT && keptKeys.includes(keys[node])) isKept.add(node);

  const shown = new CallTree();
  const placed = new Int32Array(size);
  const otherKey = table.keyOf(OTHER);
  for (let node = ROOT + 1; node < size; node++) {
    const above = placed[parents[node]];
    if (isKept.has(node)) placed[node] = shown.child(above, keys[node]);
    else placed[node] = isKept.has(parents[node]) ? shown.child(above, otherKey) : above;
  }
  const shownSelves = selves.map((self) => {
    const weights = new Float64Array(shown.size);
    for (let node = ROOT; node < Math.min(size, self.length); node++) weights[placed[node]] += self[node];
    return weights;
  });
  return { tree: shown, table, selves: shownSelves };
}

/** Whole numbers that add up exactly, since Grafana finds a node's parent by where the two start and end. */
function wholeWeights({ parents, size }: CallTree, weights: Float64Array): { self: bigint[]; total: bigint[] } {
  let remainder = 0;
  const self = Array.from({ length: size }, (_, node) => {
    const weight = weights[node] ?? 0;
    const whole = weight === 0 ? 0 : Math.max(0, Math.round(weight + remainder));
    remainder += weight - whole;
    return BigInt(whole);
  });
  const total = self.slice();
  for (let node = size - 1; node > ROOT; node--) total[parents[node]] += total[node];
  return { self, total };
}

export interface Levels {
  names: string[];
  /** For each node of a depth, left to right: on each side its gap from the node before, total and self; then its name. */
  levels: bigint[][];
  /** Of each side. */
  totals: bigint[];
  maxSelf: bigint;
}

export function levelsOf({ tree, table, selves }: Sides): Levels {
  const sides = selves.map((self) => ({ ...wholeWeights(tree, self), start: [0n] }));
  const totals = sides.map(({ total }) => total[ROOT]);
  if (totals.reduce((a, b) => a + b) >= 2n ** 63n) {
    throw new UserError('The total is past the 64 bits that Grafana can hold. Shorten the range.', 'over-budget');
  }
  const { firstChild, nextSibling } = tree.links();
  const nameOf = (node: number): string => table.frames[tree.keys[node]].name;
  const childrenOf = (node: number): number[] => {
    const children: number[] = [];
    for (let child = firstChild[node]; child !== NONE; child = nextSibling[child]) {
      if (sides.some(({ total }) => total[child] > 0n)) children.push(child);
    }
    children.sort((a, b) => (nameOf(a) < nameOf(b) ? -1 : 1));
    for (const { self, total, start } of sides) {
      let next = start[node] + self[node];
      for (const child of children) [start[child], next] = [next, next + total[child]];
    }
    return children;
  };

  const nameIndexes = new Map([['total', 0n]]);
  const levels: bigint[][] = [];
  let maxSelf = 0n;
  for (let row = [ROOT]; row.length > 0; row = row.flatMap(childrenOf)) {
    const ends = sides.map(() => 0n);
    const values: bigint[] = [];
    for (const node of row) {
      for (const [side, { self, total, start }] of sides.entries()) {
        values.push(start[node] - ends[side], total[node], self[node]);
        ends[side] = start[node] + total[node];
        if (self[node] > maxSelf) maxSelf = self[node];
      }
      const name = node === ROOT ? 'total' : nameOf(node);
      if (!nameIndexes.has(name)) nameIndexes.set(name, BigInt(nameIndexes.size));
      values.push(nameIndexes.get(name) ?? 0n);
    }
    levels.push(values);
  }
  return { names: [...nameIndexes.keys()], levels, totals, maxSelf };
}
