import { mix, withRoom } from './pair-table.ts';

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
  /** These three are replaced when the tree grows. */
  parents = new Int32Array(16).fill(NONE, 0, 1);
  keys = new Int32Array(16).fill(NONE, 0, 1);
  self = new Float64Array(16);
  size = 1;
  /**
   * A hash table of the nodes before `indexedSize`, less those that come right after their parent. Stacks are added a
   * run of frames at a time, so that is most of them, and they are found with no look-up.
   */
  private slots = new Int32Array(16);
  private usedSlots = 0;
  private indexedSize = 1;

  get bytes(): number {
    return this.self.byteLength * 2 + this.slots.byteLength;
  }

  /** Finds or adds a child. */
  child(parent: number, key: number): number {
    const { parents, keys, size } = this;
    if (parent + 1 === size) return this.newChild(parent, key);
    if (keys[parent + 1] === key && parents[parent + 1] === parent) return parent + 1;
    if (this.indexedSize < size) this.indexNewNodes();
    const { slots } = this;
    const mask = slots.length - 1;
    for (let slot = mix(parent, key) & mask; slots[slot] !== 0; slot = (slot + 1) & mask) {
      const node = slots[slot];
      if (keys[node] === key && parents[node] === parent) return node;
    }
    return this.newChild(parent, key);
  }

  /** Adds a child that is known to be new. */
  newChild(parent: number, key: number): number {
    const node = this.size++;
    if (node === this.self.length) {
      this.parents = withRoom(this.parents, this.size);
      this.keys = withRoom(this.keys, this.size);
      this.self = withRoom(this.self, this.size);
    }
    this.parents[node] = parent;
    this.keys[node] = key;
    return node;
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

  private indexNewNodes(): void {
    const { parents, keys, size } = this;
    for (let node = this.indexedSize; node < size; node++) {
      if (parents[node] === node - 1) continue;
      if (++this.usedSlots * 2 > this.slots.length) {
        this.slots = new Int32Array(this.slots.length * 4);
        this.usedSlots = 0;
        node = ROOT;
        continue;
      }
      const { slots } = this;
      const mask = slots.length - 1;
      let slot = mix(parents[node], keys[node]) & mask;
      while (slots[slot] !== 0) slot = (slot + 1) & mask;
      slots[slot] = node;
    }
    this.indexedSize = size;
  }
}
