import type { Labels } from './labels.ts';
import { type FunctionInfo, type StackTable, tagValue } from './model.ts';
import { PairTable, withRoom } from './pair-table.ts';
import type { SignalValues } from './signals.ts';
import { CLASS_TAG, POOL_TAG, type Tag, type TagColumn } from './tags.ts';

/** Names a function or a stack: above 0 by the store's number, and below 0 as `~index` among a batch's own. */
export type Reference = number;
/** The stack with no frames. */
export const NO_STACK = 0;

/** The samples of one type and one set of labels in one stretch of time. */
export interface Window {
  type: string;
  unit: string;
  labels: Labels;
  /** When its JVM started; 0 if unknown. */
  runStartMs: number;
  startMs: number;
  /** Where it starts instead if `startMs` is far ahead or older than retention. */
  fallbackStartMs: number;
  durationMs: number;
  /** The usual weight of one sample. */
  period: number;
  failedSamples: number;
  /** Its entries, in columns. */
  stacks: Int32Array;
  counts: ArrayLike<number>;
  weights: ArrayLike<number>;
  tags: TagColumn[];
  signals?: SignalValues;
}

/** Says that the sequences in [from, to) of a run, or of an upload, are stored. */
export interface Receipt {
  runId: Uint8Array;
  type: string;
  from: number;
  to: number;
  /** Where what it stands for starts, from the start of the batch's first window. */
  offsetMs?: number;
}

/** Samples of a batch's first window that never reached it. */
export interface Loss {
  runId: Uint8Array;
  sequence: number;
  cause: string;
  samples: number;
  /** The window only gives the loss its series and its time, and is not stored. */
  isAlone: boolean;
}

/** What every stream, import and push becomes on its way into the store. It is stored whole, and once. */
export interface Batch {
  stacks: BatchStacks;
  /** Whose numbers its references are, if it has any. */
  numbering?: bigint;
  windows: Window[];
  /** If one of these overlaps a stored receipt, the batch is a duplicate. */
  receipts: Receipt[];
  loss?: Loss;
  /** If it is older than retention, it is dropped rather than moved: a daemon's backlog would become a spike now. */
  canExpire?: boolean;
  /** Its sender can name a stack briefly only by its whole, so even those that are seen once need numbers. */
  wantsAllNumbered?: boolean;
}

/** Its nodes and entries, which the work of storing it follows. */
export function itemsOf({ stacks, windows }: Batch): number {
  return windows.reduce((items, window) => items + window.stacks.length, stacks.size);
}

/** The stacks that a batch brings, as a prefix tree. Each node is a frame, and comes after its parent. */
export class BatchStacks {
  readonly functions: FunctionInfo[] = [];
  size = 0;
  parents = new Int32Array(0);
  functionReferences = new Int32Array(0);
  lines = new Int32Array(0);

  /** Returns the stack that ends with the new frame. */
  add(parent: Reference, functionReference: Reference, line: number): Reference {
    if (this.size === this.parents.length) {
      this.parents = withRoom(this.parents, this.size + 1);
      this.functionReferences = withRoom(this.functionReferences, this.size + 1);
      this.lines = withRoom(this.lines, this.size + 1);
    }
    this.parents[this.size] = parent;
    this.functionReferences[this.size] = functionReference;
    this.lines[this.size] = line;
    return ~this.size++;
  }

  /** Adds whole stacks, with each shared prefix once. */
  addTable({ functions, stacks }: StackTable): Int32Array {
    const firstFunction = this.functions.length;
    const firstNode = this.size;
    for (const info of functions) this.functions.push(info);
    const frames = new PairTable();
    const nodes = new PairTable();
    return Int32Array.from(stacks, (stack) => {
      let parent = NO_STACK;
      for (let i = 0; i < stack.length; i += 2) {
        const node = firstNode + nodes.intern(parent, frames.intern(stack[i], stack[i + 1]));
        if (node === this.size) this.add(parent, ~(firstFunction + stack[i]), stack[i + 1]);
        parent = ~node;
      }
      return parent;
    });
  }

  /** The value of a tag, if the batch's node is a frame that gives it. */
  private tagAt(node: number, { kind }: Tag): string | undefined {
    const reference = this.functionReferences[node];
    const info = reference < 0 ? this.functions[~reference] : undefined;
    return info && info.kind === kind && info.name.startsWith(`[${kind}: `) && info.name.endsWith(']')
      ? tagValue(info)
      : undefined;
  }

  /**
   * Takes a thread's frame off the root of each of these stacks, and a class's off its leaf, and returns them as tags.
   * It changes the tree from `firstNode` on, so one call must have all the stacks that end there.
   */
  liftTags(stacks: Int32Array, firstNode = 0): TagColumn[] {
    const { parents } = this;
    const pools = new TagColumnBuilder(POOL_TAG, stacks.length);
    const classes = new TagColumnBuilder(CLASS_TAG, stacks.length);
    // For each node, the place of its pool, which is negative if the node is the pool's own frame.
    const poolOfNode = new Int32Array(this.size - firstNode);
    for (let node = firstNode; node < this.size; node++) {
      const parent = parents[node];
      const above = parent < 0 ? poolOfNode[~parent - firstNode] : 0;
      poolOfNode[node - firstNode] = parent === NO_STACK ? -pools.placeOf(this.tagAt(node, POOL_TAG)) : Math.abs(above);
      if (above < 0) parents[node] = NO_STACK;
    }
    for (let entry = 0; entry < stacks.length; entry++) {
      if (stacks[entry] >= 0) continue;
      const node = ~stacks[entry];
      pools.places[entry] = Math.abs(poolOfNode[node - firstNode]);
      classes.places[entry] = classes.placeOf(this.tagAt(node, CLASS_TAG));
      if (classes.places[entry] > 0) stacks[entry] = parents[node];
    }
    return [pools, classes];
  }
}

export class TagColumnBuilder implements TagColumn {
  readonly values: string[] = [];
  readonly places: Int32Array;
  private readonly placesByValue = new Map<string, number>();

  constructor(
    readonly tag: Tag,
    entryCount: number,
  ) {
    this.places = new Int32Array(entryCount);
  }

  placeOf(value: string | undefined): number {
    if (value === undefined) return 0;
    const place = this.placesByValue.get(value) ?? this.values.push(value);
    this.placesByValue.set(value, place);
    return place;
  }
}

/** The tags of some entries, with only the values that those have. */
export function tagsOfEntries(columns: TagColumn[], entries: ArrayLike<number>): TagColumn[] {
  return columns.map(({ tag, values, places }) => {
    const column = new TagColumnBuilder(tag, entries.length);
    const renumbered = new Map<number, number>([[0, 0]]);
    for (let i = 0; i < entries.length; i++) {
      const place = places[entries[i]];
      if (!renumbered.has(place)) renumbered.set(place, column.placeOf(values[place - 1]));
      column.places[i] = renumbered.get(place) ?? 0;
    }
    return column;
  });
}
