import { type CallTree, ROOT } from '../../profile/call-tree.ts';
import { PairTable, withRoom } from '../../profile/pair-table.ts';
import { decodeFrames } from '../codecs/frames.ts';
import { opaqueId, type Queries, StaleError } from '../database.ts';

/** Weight by stack number. */
export class StackWeights {
  private readonly slots = new PairTable();
  weights = new Float64Array(0);

  get numbers(): Int32Array {
    return this.slots.firsts.subarray(0, this.slots.size);
  }

  readonly add = (stackNumber: number, weight: number): void => {
    const slot = this.slots.intern(stackNumber, 0);
    if (slot === this.weights.length) this.weights = withRoom(this.weights, slot + 1);
    this.weights[slot] += weight;
  };
}

/** Where `addTo` has put each node so far. All zeros between calls, so that a call costs only what it touches. */
let placed = new Int32Array(0);

/** The stacks of one service and day that have been read so far, as a prefix tree: shared callers are kept once. */
export class StackIndex {
  /** (function number, line) */
  private readonly frames = new PairTable();
  /** (parent node, frame) */
  private readonly nodes = new PairTable();
  private readonly stackSlots = new PairTable();
  private leaves = new Int32Array(0);

  constructor(
    private readonly sql: Queries,
    private readonly serviceId: number,
    private readonly day: number,
  ) {
    this.nodes.intern(-1, -1);
  }

  get bytes(): number {
    return this.frames.bytes + this.nodes.bytes + this.stackSlots.bytes + this.leaves.byteLength;
  }

  /** Those of the numbers that are not loaded, in order. */
  missing(stackNumbers: Int32Array): number[] {
    return Array.from(stackNumbers.filter((number) => this.stackSlots.find(number, 0) < 0).sort());
  }

  async load(stackNumbers: number[]): Promise<void> {
    const rows = await this.sql<{ number: number; frames: Uint8Array }[]>`
      select number, frames from stacks
      where service_id = ${opaqueId(this.sql, this.serviceId)} and day = ${this.day} and number = any(${stackNumbers}::int[])`;
    if (rows.length < stackNumbers.length) throw new StaleError('Stacks expired while they were read.');
    let node = ROOT;
    const descend = (functionNumber: number, line: number): void => {
      node = this.nodes.intern(node, this.frames.intern(functionNumber, line));
    };
    for (const { number, frames } of rows) {
      node = ROOT;
      decodeFrames(frames, descend);
      const slot = this.stackSlots.intern(number, 0);
      this.leaves = withRoom(this.leaves, slot + 1);
      this.leaves[slot] = node;
    }
  }

  /** The outermost of these functions in a loaded stack, or -1. */
  outermost(stackNumber: number, functionNumbers: Set<number>): number {
    const { firsts: parents, seconds: frameOf } = this.nodes;
    let found = -1;
    for (let node = this.leaves[this.stackSlots.find(stackNumber, 0)]; node !== ROOT; node = parents[node]) {
      const functionNumber = this.frames.firsts[frameOf[node]];
      if (functionNumbers.has(functionNumber)) found = functionNumber;
    }
    return found;
  }

  /** Adds loaded stacks to a tree. */
  addTo(
    tree: CallTree,
    { numbers, weights }: StackWeights,
    keyOf: (functionNumber: number, line: number) => number,
  ): void {
    placed = withRoom(placed, this.nodes.size);
    const { firsts: parents, seconds: frameOf } = this.nodes;
    const { firsts: functionNumbers, seconds: lines } = this.frames;
    const touched: number[] = [];
    try {
      for (let i = 0; i < numbers.length; i++) {
        const known = touched.length;
        let node = this.leaves[this.stackSlots.find(numbers[i], 0)];
        for (; node !== ROOT && placed[node] === 0; node = parents[node]) touched.push(node);
        let target = placed[node];
        for (let step = touched.length - 1; step >= known; step--) {
          const frame = frameOf[touched[step]];
          target = tree.child(target, keyOf(functionNumbers[frame], lines[frame]));
          placed[touched[step]] = target;
        }
        tree.addSelf(target, weights[i]);
      }
    } finally {
      for (const node of touched) placed[node] = 0;
    }
  }
}
