import { PairTable, withRoom } from './pair-table.ts';

export const ROOT = 0;
/** Stands for "no node". */
export const NONE = -1;
/** The key of `[trimmed]` in every tree, whatever its other keys mean. */
export const TRIMMED_KEY = 0;

export interface Links {
  firstChild: Int32Array;
  nextSibling: Int32Array;
}

/** A tree of frames in typed arrays. Keys are numbers that name frames; a parent's index is below its children's. */
export class CallTree {
  self = new Float64Array(16);
  private readonly nodes = new PairTable();

  constructor() {
    this.nodes.intern(NONE, NONE);
  }

  get size(): number {
    return this.nodes.size;
  }

  get bytes(): number {
    return this.nodes.bytes + this.self.byteLength;
  }

  /** Like `self` and `keys`, this array is replaced when the tree grows. */
  get parents(): Int32Array {
    return this.nodes.firsts;
  }

  get keys(): Int32Array {
    return this.nodes.seconds;
  }

  /** Finds or adds a child. */
  child(parent: number, key: number): number {
    return this.withSelf(this.nodes.intern(parent, key));
  }

  /** Adds a child that is known to be new, far faster. */
  newChild(parent: number, key: number): number {
    return this.withSelf(this.nodes.append(parent, key));
  }

  addSelf(node: number, weight: number): void {
    this.self[node] += weight;
  }

  highestKey(): number {
    const { keys, size } = this;
    let highest = 0;
    for (let node = ROOT + 1; node < size; node++) highest = Math.max(highest, keys[node]);
    return highest;
  }

  distinctKeys(): number[] {
    const { keys } = this;
    const isSeen = new Uint8Array(this.highestKey() + 1);
    const distinct: number[] = [];
    for (let node = ROOT + 1, { size } = this; node < size; node++) {
      if (!isSeen[keys[node]]) distinct.push(keys[node]);
      isSeen[keys[node]] = 1;
    }
    return distinct;
  }

  totals(): Float64Array {
    const { parents } = this;
    const totals = this.self.slice(0, this.size);
    for (let node = this.size - 1; node > ROOT; node--) totals[parents[node]] += totals[node];
    return totals;
  }

  links(): Links {
    const { parents } = this;
    const firstChild = new Int32Array(this.size).fill(NONE);
    const nextSibling = new Int32Array(this.size).fill(NONE);
    for (let node = this.size - 1; node > ROOT; node--) {
      nextSibling[node] = firstChild[parents[node]];
      firstChild[parents[node]] = node;
    }
    return { firstChild, nextSibling };
  }

  /** Each stack that has weight, as its keys from the leaf up to the root. */
  *stacks(): Generator<[path: number[], weight: number]> {
    const { parents, keys, self } = this;
    for (let node = ROOT + 1; node < this.size; node++) {
      if (self[node] === 0) continue;
      const path: number[] = [];
      for (let above = node; above !== ROOT; above = parents[above]) path.push(keys[above]);
      yield [path, self[node]];
    }
  }

  /**
   * Adds another tree's weight to this one. `place` gets each node's key and where its parent went, and says where the
   * node goes: to a node of this tree, or to `NONE`, which drops its own weight.
   */
  graft(source: CallTree, place: (key: number, parent: number) => number, top: number = ROOT): this {
    const { parents, keys, self } = source;
    const placed = new Int32Array(source.size);
    placed[ROOT] = top;
    for (let node = ROOT + 1; node < source.size; node++) {
      placed[node] = place(keys[node], placed[parents[node]]);
      if (placed[node] !== NONE) this.self[placed[node]] += self[node];
    }
    return this;
  }

  private withSelf(node: number): number {
    if (node === this.self.length) this.self = withRoom(this.self, node + 1);
    return node;
  }
}
