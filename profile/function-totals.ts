import { type CallTree, NONE, ROOT } from './call-tree.ts';
import { withRoom } from './pair-table.ts';

/** Self and total weight of each key. A key that recurs in a stack counts once in its total. */
export class FunctionTotals {
  self = new Float64Array(0);
  total = new Float64Array(0);

  add(key: number, self: number, total: number): void {
    if (key >= this.total.length) {
      this.self = withRoom(this.self, key + 1);
      this.total = withRoom(this.total, key + 1);
    }
    this.self[key] += self;
    this.total[key] += total;
  }

  addAll(other: FunctionTotals): this {
    for (const key of other.keys()) this.add(key, other.self[key], other.total[key]);
    return this;
  }

  /** The keys that have weight, in ascending order. */
  keys(): number[] {
    const keys: number[] = [];
    for (let key = 0; key < this.total.length; key++) if (this.total[key] > 0) keys.push(key);
    return keys;
  }

  /** Tags get a total, but their self weight goes to the function above them. */
  addTree(tree: CallTree, isTag: (key: number) => boolean): this {
    const { parents, keys, self } = tree;
    const { firstChild, nextSibling } = tree.links();
    const totals = tree.totals();
    const highestKey = tree.highestKey();
    this.add(highestKey, 0, 0);
    const callsOnPath = new Uint16Array(highestKey + 1);
    const { total } = this;

    for (let node = firstChild[ROOT]; node > ROOT; ) {
      if (callsOnPath[keys[node]]++ === 0) total[keys[node]] += totals[node];
      if (self[node] > 0) {
        let owner = node;
        while (parents[owner] !== ROOT && isTag(keys[owner])) owner = parents[owner];
        this.self[keys[owner]] += self[node];
      }
      let next = firstChild[node];
      for (; next === NONE && node !== ROOT; node = parents[node]) {
        callsOnPath[keys[node]]--;
        next = nextSibling[node];
      }
      node = next;
    }
    return this;
  }
}
