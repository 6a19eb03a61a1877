import type { FrameKind } from '../../profile/model.ts';
import type { FlameGraphAnswer, FlameGraphQuery } from '../../services/query/api/flamegraph-schema.ts';

export const NO_NODE = -1;

/** A flame graph's nodes, depth first, with their places. A node's subtree is the nodes from it up to its `end`. */
export class FlameTree {
  readonly parent: number[];
  readonly nameIndex: number[];
  readonly self: number[];
  readonly total: number[];
  readonly depth: Uint16Array;
  readonly end: Uint32Array;
  /** The weight to the left of each node. */
  readonly offset: Float64Array;
  /** The weight of each node's children that were sent. */
  readonly childrenTotal: Float64Array;
  /** By node: 1 if the server left out anything below it. */
  private readonly lacksDetail: Uint8Array;
  private lowerCaseNames?: string[];

  constructor(
    readonly answer: FlameGraphAnswer,
    readonly asked: Partial<FlameGraphQuery> = {},
  ) {
    const { parent, name, self, total } = answer.nodes;
    this.parent = parent;
    this.nameIndex = name;
    this.self = self;
    this.total = total;
    const count = parent.length;
    this.depth = new Uint16Array(count);
    this.end = new Uint32Array(count);
    this.offset = new Float64Array(count);
    this.childrenTotal = new Float64Array(count);
    this.lacksDetail = new Uint8Array(count);
    for (let node = 1; node < count; node++) {
      const above = parent[node];
      this.depth[node] = this.depth[above] + 1;
      this.offset[node] = this.offset[above] + this.childrenTotal[above];
      this.childrenTotal[above] += total[node];
    }
    for (let node = count - 1; node >= 0; node--) {
      this.end[node] ||= node + 1;
      if (this.omitted(node) > 0) this.lacksDetail[node] = 1;
      if (node === 0) break;
      this.end[parent[node]] ||= this.end[node];
      this.lacksDetail[parent[node]] |= this.lacksDetail[node];
    }
  }

  name(node: number): string {
    return this.answer.names[this.nameIndex[node]];
  }

  kind(node: number): FrameKind {
    return this.answer.kinds[this.nameIndex[node]];
  }

  children(node: number): number[] {
    const children = [];
    for (let child = node + 1; child < this.end[node]; child = this.end[child]) children.push(child);
    return children;
  }

  widest(nodes: number[]): number {
    return nodes.reduce((widest, node) => (this.total[node] > this.total[widest] ? node : widest));
  }

  /** From just under the root down to `node`. */
  path(node: number): number[] {
    const path = [];
    for (let step = node; step > 0; step = this.parent[step]) path.push(step);
    return path.reverse();
  }

  contains(ancestor: number, node: number): boolean {
    return node >= ancestor && node < this.end[ancestor];
  }

  /** The weight of a node's children that the server left out. Past 2^53, a sum's rounding is not such weight. */
  omitted(node: number): number {
    const rest = this.total[node] - this.self[node] - this.childrenTotal[node];
    return rest > this.total[node] * 1e-12 ? rest : 0;
  }

  isComplete(root: number): boolean {
    return this.lacksDetail[root] === 0;
  }

  /** The node at a depth that covers the weight `offset`, in the view zoomed to `zoomed`. */
  nodeAt(zoomed: number, depth: number, offset: number): number {
    let node = zoomed;
    while (this.depth[node] > depth) node = this.parent[node];
    while (node !== NO_NODE && this.depth[node] < depth) {
      const covers = (child: number): boolean => offset < this.offset[child] + this.total[child];
      node = this.children(node).find(covers) ?? NO_NODE;
    }
    return node;
  }

  /** For each name, whether it contains `text` in any letter case. A thread pool is no frame, and never does. */
  namesContaining(text: string): boolean[] {
    const { names, kinds } = this.answer;
    this.lowerCaseNames ??= names.map((name, index) => (kinds[index] === 'thread' ? '' : name.toLowerCase()));
    const wanted = text.toLowerCase();
    return this.lowerCaseNames.map((name) => name.includes(wanted));
  }
}
