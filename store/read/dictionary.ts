import { type CallTree, NONE, ROOT } from '../../profile/call-tree.ts';
import { MAX_STACK_DEPTH } from '../../profile/model.ts';
import { PairTable, withRoom } from '../../profile/pair-table.ts';
import { CLASS_TAG, POOL_TAG, type Tag } from '../../profile/tags.ts';
import { type Entries, FIRST_OWN_STACK } from '../codecs/entries.ts';
import type { NewStacks } from '../codecs/stack-blob.ts';

/** The numbered stacks of one service and day, as far as they have been read: a prefix tree whose root is 0. */
export class Dictionary {
  frameCount = 0;
  nodeCount = 0;
  /** By frame. */
  functions = new Int32Array(1);
  lines = new Int32Array(1);
  /** By node. */
  parents = new Int32Array(1);
  frames = new Int32Array(1);
  private depths = new Uint16Array(1);

  get size(): number {
    return this.frameCount + this.nodeCount;
  }

  get bytes(): number {
    return this.functions.length * 8 + this.parents.length * 10;
  }

  /** Returns false if something before these is missing. */
  add({ firstFrame, functions, lines, nodes }: NewStacks): boolean {
    if (firstFrame !== this.frameCount + 1 || nodes.first !== this.nodeCount + 1) return false;
    this.frameCount += functions.length;
    this.nodeCount += nodes.parents.length;
    this.functions = withRoom(this.functions, this.frameCount + 1);
    this.lines = withRoom(this.lines, this.frameCount + 1);
    this.parents = withRoom(this.parents, this.nodeCount + 1);
    this.frames = withRoom(this.frames, this.nodeCount + 1);
    this.depths = withRoom(this.depths, this.nodeCount + 1);
    this.functions.set(functions, firstFrame);
    this.lines.set(lines, firstFrame);
    this.frames.set(nodes.frames, nodes.first);
    const { parents, depths } = this;
    for (let node = nodes.first; node <= this.nodeCount; node++) {
      const parent = nodes.parents[node - nodes.first];
      // Ingest does not know how deep a numbered prefix is, so a sender could make a stack grow for ever.
      parents[node] = depths[parent] < MAX_STACK_DEPTH ? parent : parents[parent];
      depths[node] = depths[parents[node]] + 1;
    }
    return true;
  }

  /** Gives, for a window's entries, the outermost of these functions or tags that each has, or 0. */
  outermostFinder(functionNumbers: Set<number>): (entries: Entries) => Int32Array {
    const { parents, frames, functions, nodeCount } = this;
    const ofFrame = functions.map((number) => (functionNumbers.has(number) ? number : 0));
    const ofNode = new Int32Array(nodeCount + 1);
    for (let node = 1; node <= nodeCount; node++) ofNode[node] = ofNode[parents[node]] || ofFrame[frames[node]];
    return ({ stacks, own, tags }) => {
      const ofOwn = new Int32Array(own.parents.length);
      const ofStack = (stack: number): number =>
        stack < FIRST_OWN_STACK ? ofNode[stack] : ofOwn[stack - FIRST_OWN_STACK];
      for (let i = 0; i < ofOwn.length; i++) ofOwn[i] = ofStack(own.parents[i]) || ofFrame[own.frames[i]];
      const found = stacks.map(ofStack);
      for (const { tag, values, places } of tags) {
        if (!values.some((value) => functionNumbers.has(value as number))) continue;
        for (let i = 0; i < found.length; i++) {
          const value = values[places[i] - 1] as number;
          if (functionNumbers.has(value) && (tag.end === 'root' || found[i] === 0)) found[i] = value;
        }
      }
      return found;
    };
  }
}

/** A tag's function numbers, with 0 first for an entry that lacks it, and each entry's place among them. */
function columnOf({ tags }: Entries, wanted: Tag): { numbers: number[]; places?: ArrayLike<number> } {
  const column = tags.find(({ tag }) => tag === wanted);
  return { numbers: [0, ...((column?.values ?? []) as number[])], places: column?.places };
}

/** Adds windows of one dictionary to a tree, with each entry's pool as a root frame and its class as a leaf. */
export class TreeBuilder {
  /** For each node of the dictionary: one more than the first pool that it came with, and where in the tree that went. */
  private readonly placed: Int32Array;
  /** The same for any further (pool, node). */
  private readonly others = new PairTable();
  private otherTargets = new Int32Array(0);
  private readonly path: number[] = [];

  /** The tree's keys are function numbers or, with `lines`, that table's entries of (function number, line). */
  constructor(
    private readonly dictionary: Dictionary,
    private readonly tree: CallTree,
    private readonly lines?: PairTable,
  ) {
    this.placed = new Int32Array(2 * (dictionary.nodeCount + 1));
  }

  /** Pages of `placed` that were never written take no memory. */
  get bytes(): number {
    const { tree, placed, others, otherTargets } = this;
    return tree.bytes + Math.min(placed.byteLength, tree.bytes) + others.bytes + otherTargets.byteLength;
  }

  /** Writes to `ends`, if it is given, the node that each entry's weight goes to. */
  add(entries: Entries, scale = 1, ends?: Int32Array): void {
    const { tree, path } = this;
    const { stacks, weights, own } = entries;
    const pools = columnOf(entries, POOL_TAG);
    const classes = columnOf(entries, CLASS_TAG);
    // The window's own nodes nearly always serve one pool, so each remembers only the last, as in `placed`.
    const ownPlaced = new Int32Array(2 * own.parents.length);
    for (let i = 0; i < stacks.length; i++) {
      if (weights[i] === 0) continue;
      const pool = pools.places ? pools.numbers[pools.places[i]] : 0;
      let stack = stacks[i];
      let depth = 0;
      for (; stack >= FIRST_OWN_STACK && ownPlaced[2 * (stack - FIRST_OWN_STACK)] !== pool + 1; depth++) {
        path[depth] = stack - FIRST_OWN_STACK;
        stack = own.parents[stack - FIRST_OWN_STACK];
      }
      let target =
        stack >= FIRST_OWN_STACK ? ownPlaced[2 * (stack - FIRST_OWN_STACK) + 1] : this.place(pool, stack, depth);
      while (depth > 0) {
        const node = path[--depth];
        target = this.child(target, own.frames[node]);
        ownPlaced[2 * node] = pool + 1;
        ownPlaced[2 * node + 1] = target;
      }
      const leaf = classes.places ? classes.numbers[classes.places[i]] : 0;
      const end = leaf === 0 ? target : tree.child(target, this.keyOf(leaf));
      tree.addSelf(end, weights[i] * scale);
      if (ends) ends[i] = end;
    }
  }

  private keyOf(functionNumber: number, line = 0): number {
    return this.lines ? this.lines.intern(functionNumber, line) : functionNumber;
  }

  private child(parent: number, frame: number): number {
    const { functions, lines } = this.dictionary;
    return this.tree.child(parent, this.lines ? this.keyOf(functions[frame], lines[frame]) : functions[frame]);
  }

  /** Where a stack of the dictionary went, or `NONE`. */
  private find(pool: number, node: number): number {
    const firstPool = this.placed[2 * node];
    if (firstPool === pool + 1) return this.placed[2 * node + 1];
    const pair = firstPool === 0 ? NONE : this.others.find(pool, node);
    return pair === NONE ? NONE : this.otherTargets[pair];
  }

  /** The same, adding it if need be. `path` is in use up to `fromDepth`. */
  private place(pool: number, stack: number, fromDepth: number): number {
    const { placed, path } = this;
    const { parents, frames } = this.dictionary;
    let depth = fromDepth;
    let target = this.find(pool, stack);
    for (let node = stack; target === NONE; node = parents[node]) {
      path[depth++] = node;
      target = node === 0 ? ROOT : this.find(pool, parents[node]);
    }
    while (depth > fromDepth) {
      const node = path[--depth];
      if (node !== 0) target = this.child(target, frames[node]);
      else if (pool !== 0) target = this.tree.child(ROOT, this.keyOf(pool));
      if (placed[2 * node] === 0) {
        placed[2 * node] = pool + 1;
        placed[2 * node + 1] = target;
      } else {
        const pair = this.others.intern(pool, node);
        this.otherTargets = withRoom(this.otherTargets, pair + 1);
        this.otherTargets[pair] = target;
      }
    }
    return target;
  }
}
