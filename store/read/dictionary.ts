import { type CallTree, ROOT } from '../../profile/call-tree.ts';
import { MAX_STACK_DEPTH } from '../../profile/model.ts';
import { PairTable, withRoom } from '../../profile/pair-table.ts';
import { CLASS_TAG, POOL_TAG, type Tag } from '../../profile/tags.ts';
import { type Entries, FIRST_OWN_STACK } from '../codecs/entries.ts';
import type { NewStacks } from '../codecs/stacks.ts';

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

/** For each entry, the function number of its value of a tag, or 0. */
function numbersOf({ tags, stacks }: Entries, wanted: Tag): Int32Array {
  const numbers = new Int32Array(stacks.length);
  const column = tags.find(({ tag }) => tag === wanted);
  const values = Int32Array.from([0, ...(column?.values ?? [])] as number[]);
  for (let i = 0; column && i < numbers.length; i++) numbers[i] = values[column.places[i]];
  return numbers;
}

/** Adds windows of one dictionary to a tree, with each entry's pool as a root frame and its class as a leaf. */
export class TreeBuilder {
  /** (pool, node of the dictionary), and where in the tree each such pair went. */
  private readonly placed = new PairTable();
  private targets = new Int32Array(0);
  private readonly path: number[] = [];

  /** The tree's keys are function numbers or, with `lines`, that table's entries of (function number, line). */
  constructor(
    private readonly dictionary: Dictionary,
    private readonly tree: CallTree,
    private readonly lines?: PairTable,
  ) {}

  get bytes(): number {
    return this.tree.bytes + this.placed.bytes + this.targets.byteLength;
  }

  add(entries: Entries, scale = 1): void {
    const { tree } = this;
    const { stacks, weights, own } = entries;
    const pools = numbersOf(entries, POOL_TAG);
    const classes = numbersOf(entries, CLASS_TAG);
    // The window's own nodes nearly always serve one pool, so each remembers only the last.
    const ownPools = new Int32Array(own.parents.length).fill(-1);
    const ownTargets = new Int32Array(own.parents.length);
    const ownPath: number[] = [];
    for (let i = 0; i < stacks.length; i++) {
      if (weights[i] === 0) continue;
      const pool = pools[i];
      let stack = stacks[i];
      for (; stack >= FIRST_OWN_STACK && ownPools[stack - FIRST_OWN_STACK] !== pool; ) {
        ownPath.push(stack - FIRST_OWN_STACK);
        stack = own.parents[stack - FIRST_OWN_STACK];
      }
      let target = stack >= FIRST_OWN_STACK ? ownTargets[stack - FIRST_OWN_STACK] : this.place(pool, stack);
      for (let node = ownPath.pop(); node !== undefined; node = ownPath.pop()) {
        target = ownTargets[node] = this.child(target, own.frames[node]);
        ownPools[node] = pool;
      }
      tree.addSelf(classes[i] === 0 ? target : tree.child(target, this.keyOf(classes[i])), weights[i] * scale);
    }
  }

  private keyOf(functionNumber: number, line = 0): number {
    return this.lines ? this.lines.intern(functionNumber, line) : functionNumber;
  }

  private child(parent: number, frame: number): number {
    const { functions, lines } = this.dictionary;
    return this.tree.child(parent, this.keyOf(functions[frame], lines[frame]));
  }

  private place(pool: number, stack: number): number {
    const { placed, path } = this;
    const { parents, frames } = this.dictionary;
    let target = ROOT;
    for (let node = stack; ; node = parents[node]) {
      const known = placed.size;
      const pair = placed.intern(pool, node);
      if (pair < known) {
        target = this.targets[pair];
        break;
      }
      path.push(pair);
      if (node === 0) break;
    }
    if (placed.size > this.targets.length) this.targets = withRoom(this.targets, placed.size);
    for (let pair = path.pop(); pair !== undefined; pair = path.pop()) {
      const node = placed.seconds[pair];
      if (node !== 0) target = this.child(target, frames[node]);
      else if (pool !== 0) target = this.tree.child(ROOT, this.keyOf(pool));
      this.targets[pair] = target;
    }
    return target;
  }
}
