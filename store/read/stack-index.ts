import { type CallTree, ROOT } from '../../profile/call-tree.ts';
import { MAX_STACK_DEPTH } from '../../profile/model.ts';
import { PairTable, withRoom } from '../../profile/pair-table.ts';
import { decodeFrames } from '../codecs/frames.ts';
import { opaqueId, type Queries, StaleError } from '../database.ts';
import type { StackWeights } from './stack-weights.ts';

/** Where `addTo` has put each node so far. All zeros between calls, so that a call costs only what it touches. */
let placed = new Int32Array(0);
let touched = new Int32Array(0);

/** The stacks of one service and day that have been read so far, as a prefix tree: shared callers are kept once. */
export class StackIndex {
  /** (parent node, key). A key is a function number or, with lines, an entry of `frames`. */
  private readonly nodes = new PairTable();
  /** (function number, line) */
  private readonly frames?: PairTable;
  /** By stack number; `ROOT` until it is loaded. */
  private leaves = new Int32Array(0);
  private loadedCount = 0;

  constructor(
    private readonly sql: Queries,
    private readonly serviceId: number,
    private readonly day: number,
    hasLines: boolean,
  ) {
    this.nodes.intern(-1, -1);
    this.frames = hasLines ? new PairTable() : undefined;
  }

  /** Pages of `leaves` that were never written take no memory. */
  get bytes(): number {
    return this.nodes.bytes + (this.frames?.bytes ?? 0) + Math.min(this.leaves.byteLength, this.loadedCount * 64);
  }

  missing(stackNumbers: Int32Array): number[] {
    const missing: number[] = [];
    for (const number of stackNumbers) if (!this.leaves[number]) missing.push(number);
    return missing;
  }

  async load(stackNumbers: number[]): Promise<void> {
    // As one value, since a row costs the client more than decoding its stack does.
    const [{ count, rows }] = await this.sql<{ count: number; rows: Buffer }[]>`
      select count(*), string_agg(int4send(number) || int4send(length(frames)) || frames, '') as rows from stacks
      where service_id = ${opaqueId(this.sql, this.serviceId)} and day = ${this.day}
        and number = any(${stackNumbers}::int[])`;
    if (count < stackNumbers.length) throw new StaleError('Stacks expired while they were read.');
    const { nodes, frames } = this;
    let node = ROOT;
    const descend = (functionNumber: number, line: number): void => {
      node = nodes.intern(node, frames ? frames.intern(functionNumber, line) : functionNumber);
    };
    for (let start = 0, end = 0; start < rows.length; start = end) {
      const number = rows.readInt32BE(start);
      end = start + 8 + rows.readInt32BE(start + 4);
      node = ROOT;
      decodeFrames(rows.subarray(start + 8, end), descend);
      this.leaves = withRoom(this.leaves, number + 1);
      this.leaves[number] = node;
    }
    this.loadedCount += count;
  }

  /** The outermost of these functions in a loaded stack, or -1. Only for an index with no lines. */
  outermost(stackNumber: number, functionNumbers: Set<number>): number {
    const { firsts: parents, seconds: keys } = this.nodes;
    let found = -1;
    for (let node = this.leaves[stackNumber]; node !== ROOT; node = parents[node]) {
      if (functionNumbers.has(keys[node])) found = keys[node];
    }
    return found;
  }

  /** Adds loaded stacks to a tree: of function numbers or, with lines, of the (function number, line) in `treeFrames`. */
  addTo(tree: CallTree, { numbers, weights }: StackWeights, treeFrames?: PairTable): void {
    placed = withRoom(placed, this.nodes.size);
    const { frames, leaves } = this;
    const { firsts: parents, seconds: keys } = this.nodes;
    // The index holds each path once, so a tree that starts empty never needs searching.
    const isFresh = tree.size === 1;
    let count = 0;
    try {
      for (let i = 0; i < numbers.length; i++) {
        if (count + MAX_STACK_DEPTH > touched.length) touched = withRoom(touched, count + MAX_STACK_DEPTH);
        const known = count;
        let node = leaves[numbers[i]];
        for (; node !== ROOT && placed[node] === 0; node = parents[node]) touched[count++] = node;
        let target = placed[node];
        for (let step = count - 1; step >= known; step--) {
          let key = keys[touched[step]];
          if (frames && treeFrames) key = treeFrames.intern(frames.firsts[key], frames.seconds[key]);
          target = isFresh ? tree.newChild(target, key) : tree.child(target, key);
          placed[touched[step]] = target;
        }
        tree.addSelf(target, weights[i]);
      }
    } finally {
      for (let i = 0; i < count; i++) placed[touched[i]] = 0;
    }
  }
}
