import { type BatchStacks, NO_STACK, type Window } from '../../profile/batch.ts';
import { UserError } from '../../profile/errors.ts';
import { type FunctionInfo, OVER_QUOTA } from '../../profile/model.ts';
import { mix, PairTable } from '../../profile/pair-table.ts';
import { type TagColumn, tagFrame } from '../../profile/tags.ts';
import { type Entries, FIRST_OWN_STACK } from '../codecs/entries.ts';
import type { NewStacks } from '../codecs/stack-blob.ts';
import type { NewNames } from './new-names.ts';
import type { NumberCache } from './number-cache.ts';
import type { DayUsage, Numbering } from './service-state.ts';

/** Until a dictionary has this many nodes, it takes every stack: one that repeats would otherwise be stored twice. */
const EAGER_NODES = 1 << 18;
/** What more nodes look up would not stay in the processor's cache until it is used. */
const MAX_PREFETCHED_NODES = 10_000;
const prefetching = { frames: new Int32Array(MAX_PREFETCHED_NODES), hashes: new Int32Array(MAX_PREFETCHED_NODES) };

const [UNUSED, PREFIX, WHOLE] = [0, 1, 2];

export type QuotaCause = 'stack_quota' | 'function_quota' | 'pool_quota';

/** Remembers hashes of the stacks that were seen once, each until another takes its slot. */
export class SeenOnce {
  private readonly hashes: Int32Array;
  prefetched = 0;

  constructor(bytes: number) {
    this.hashes = new Int32Array(2 ** Math.floor(Math.log2(bytes / 4)));
  }

  /** As `NumberCache.prefetch` does. */
  prefetch(hash: number): void {
    this.prefetched ^= this.hashes[hash & (this.hashes.length - 1)];
  }

  /** Whether it was there already. */
  add(hash: number): boolean {
    const slot = hash & (this.hashes.length - 1);
    const wasThere = this.hashes[slot] === hash;
    this.hashes[slot] = hash;
    return wasThere;
  }
}

/** The store's numbers for a batch's own functions and stacks, or 0 where it has none. */
export interface Numbers {
  numbering: Numbering;
  functions: Int32Array;
  stacks: Int32Array;
}

/** What became of a batch's nodes. */
export interface NumberedStacks extends Numbers {
  /** For each node, its number or its place among the window's own. */
  stored: Int32Array;
  own: Entries['own'];
  /** For each node, the quota that took some of its frames, if any did. */
  causes: Map<number, QuotaCause>;
}

/** Adds to one dictionary what the batches of one commit bring. */
export class DictionaryWriter {
  /** (function, line) and (parent, frame), in the order of their new numbers. */
  private readonly frames = new PairTable();
  private readonly nodes = new PairTable();
  readonly usage: DayUsage;

  constructor(
    readonly numbering: Numbering,
    private readonly names: NewNames,
    private readonly shared: { cache: NumberCache; seenOnce: SeenOnce; stackQuota: number },
  ) {
    this.usage = { ...numbering.usage };
  }

  /**
   * Finds or adds the stacks that these windows use. Unless all must be numbered, a stack enters a large dictionary
   * only when it comes again, so that neither the dictionary nor any cache follows the number of new stacks.
   */
  number(batch: BatchStacks, windows: Pick<Window, 'stacks'>[], isAllNumbered: boolean): NumberedStacks {
    const { seenOnce, stackQuota } = this.shared;
    const { numbering, usage } = this;
    const { parents, functionReferences, lines, size } = batch;
    const uses = this.usesOf(batch, windows);
    if (size <= MAX_PREFETCHED_NODES) this.prefetch(batch);
    const functions = new Int32Array(batch.functions.length);
    // One allocation, since those cost more than the work on a small window.
    const columns = new Int32Array(5 * size);
    const [stacks, stored, hashes, ownParents, ownFrames] = [0, 1, 2, 3, 4].map((i) =>
      columns.subarray(i * size, (i + 1) * size),
    );
    let ownCount = 0;
    const causes = new Map<number, QuotaCause>();
    const functionOf = (reference: number, mayAdd: boolean): number => {
      if (reference > 0) return reference;
      const info = batch.functions[~reference];
      functions[~reference] ||= mayAdd ? this.names.numberOf(info, usage) : this.names.find(info.name);
      return functions[~reference];
    };

    for (let node = 0; node < size; node++) {
      if (uses[node] === UNUSED) continue;
      const reference = parents[node];
      const parent = reference < 0 ? stored[~reference] : reference;
      const mayAdd = usage.stacks < stackQuota;
      let cause = reference < 0 && causes.size > 0 ? causes.get(~reference) : undefined;
      let functionNumber = functionOf(functionReferences[node], mayAdd);
      if (functionNumber === 0 && mayAdd) {
        functionNumber = this.names.standIn(OVER_QUOTA);
        cause = 'function_quota';
      }
      const frame = this.frameOf(functionNumber, lines[node], mayAdd);
      const isParentNumbered = parent < FIRST_OWN_STACK;
      let stack = isParentNumbered && cause !== 'stack_quota' ? this.find(parent, frame) : 0;
      if (stack === 0 && !mayAdd) {
        cause = 'stack_quota';
        stack = this.markerStack(OVER_QUOTA);
      } else if (stack === 0) {
        usage.stacks += Number(uses[node] === WHOLE);
        const above = reference < 0 ? hashes[~reference] : 0;
        hashes[node] = mix(above || mix(numbering.nodeScope, parent), frame);
        const isWanted = isAllNumbered || usage.nodes < EAGER_NODES || seenOnce.add(hashes[node]);
        if (isParentNumbered && isWanted) stack = this.addNode(parent, frame);
        else {
          stack = FIRST_OWN_STACK + ownCount;
          ownParents[ownCount] = parent;
          ownFrames[ownCount++] = frame;
        }
      }
      stored[node] = stack;
      // With a number for it, its sender's later windows would lose their frames with no word.
      if (cause) causes.set(node, cause);
      else if (stack < FIRST_OWN_STACK) stacks[node] = stack;
    }
    const own = {
      first: FIRST_OWN_STACK,
      parents: ownParents.subarray(0, ownCount),
      frames: ownFrames.subarray(0, ownCount),
    };
    return { numbering, functions, stacks, stored, own, causes };
  }

  /** A window in the store's numbers, and how many of its samples each quota has touched. */
  entriesOf(window: Window, { stored, own, causes }: NumberedStacks): [Entries, Map<QuotaCause, number>] {
    const { period, counts, weights } = window;
    const touched = new Map<QuotaCause, number>();
    // One quota can take both a frame and a tag of an entry.
    const counted = new Set<string>();
    const touch = (cause: QuotaCause | undefined, entry: number): void => {
      if (!cause || counted.has(cause + entry)) return;
      counted.add(cause + entry);
      touched.set(cause, (touched.get(cause) ?? 0) + counts[entry]);
    };
    const stacks = window.stacks.slice();
    for (let entry = 0; entry < stacks.length; entry++) {
      if (stacks[entry] > 0) continue;
      if (causes.size > 0) touch(causes.get(~stacks[entry]), entry);
      stacks[entry] = stored[~stacks[entry]];
    }
    const numberTag = ({ tag, values, places }: TagColumn): TagColumn<number | string> => {
      const { kind } = tag;
      if (!kind) return { tag, values, places };
      const numbers = values.map((value) => this.names.numberOf(tagFrame(kind, value), this.usage));
      const cause = kind === 'thread' && this.names.hasRoom(this.usage) ? 'pool_quota' : 'function_quota';
      if (numbers.includes(0))
        for (let i = 0; i < stacks.length; i++) if (numbers[places[i] - 1] === 0) touch(cause, i);
      return {
        tag,
        values: numbers.map((number) => number || this.names.standIn(tagFrame(kind, 'over quota'))),
        places,
      };
    };
    const tags = window.tags.filter(({ values }) => values.length > 0).map(numberTag);
    return [{ period, stacks, counts, weights, tags, own }, touched];
  }

  /** Nothing if the commit adds nothing. */
  finish(): NewStacks | undefined {
    const { frames, nodes, numbering } = this;
    if (frames.size + nodes.size === 0) return undefined;
    return {
      firstFrame: numbering.usage.frames + 1,
      functions: frames.firsts.subarray(0, frames.size),
      lines: frames.seconds.subarray(0, frames.size),
      nodes: {
        first: numbering.usage.nodes + 1,
        parents: nodes.firsts.subarray(0, nodes.size),
        frames: nodes.seconds.subarray(0, nodes.size),
      },
    };
  }

  /** Marks the nodes that the windows need, and refuses a number that was never given. */
  private usesOf({ parents, functionReferences, size }: BatchStacks, windows: Pick<Window, 'stacks'>[]): Uint8Array {
    const uses = new Uint8Array(size);
    let highestStack = NO_STACK;
    let highestFunction = 0;
    for (const { stacks } of windows) {
      for (const stack of stacks) {
        if (stack < 0) uses[~stack] = WHOLE;
        else if (stack > highestStack) highestStack = stack;
      }
    }
    for (let node = size - 1; node >= 0; node--) {
      if (uses[node] === UNUSED) continue;
      if (parents[node] < 0) uses[~parents[node]] ||= PREFIX;
      else if (parents[node] > highestStack) highestStack = parents[node];
      if (functionReferences[node] > highestFunction) highestFunction = functionReferences[node];
    }
    if (highestStack > this.numbering.usage.nodes || highestFunction > this.names.count)
      throw new UserError('The window names a stack or a function by a number that was never given.');
    return uses;
  }

  /** `number` would spend most of its time waiting for memory. This guesses what it will read, and changes nothing. */
  private prefetch({ parents, functionReferences, lines, size }: BatchStacks): void {
    const { cache, seenOnce } = this.shared;
    const { frameScope, nodeScope } = this.numbering;
    for (let node = 0; node < size; node++) cache.prefetch(frameScope, functionReferences[node], lines[node]);
    if (this.usage.nodes < EAGER_NODES) return;
    const { frames, hashes } = prefetching;
    for (let node = 0; node < size; node++) frames[node] = cache.get(frameScope, functionReferences[node], lines[node]);
    for (let node = 0; node < size; node++) {
      const parent = parents[node];
      hashes[node] = mix(parent < 0 ? hashes[~parent] : mix(nodeScope, parent), frames[node]);
      seenOnce.prefetch(hashes[node]);
      if (parent >= 0) cache.prefetch(nodeScope, parent, frames[node]);
    }
  }

  /** 0 if it is new and may not be added. */
  private frameOf(functionNumber: number, line: number, mayAdd: boolean): number {
    const { numbering, frames } = this;
    const known = this.shared.cache.get(numbering.frameScope, functionNumber, line);
    if (known) return known;
    const place = mayAdd ? frames.intern(functionNumber, line) : frames.find(functionNumber, line);
    this.usage.frames = numbering.usage.frames + frames.size;
    return place < 0 ? 0 : numbering.usage.frames + 1 + place;
  }

  private find(parent: number, frame: number): number {
    const { numbering } = this;
    const isCommitted = parent <= numbering.usage.nodes && frame <= numbering.usage.frames;
    const known = isCommitted ? this.shared.cache.nodes.get(numbering.nodeScope, parent, frame) : 0;
    if (known) return known;
    const place = this.nodes.find(parent, frame);
    return place < 0 ? 0 : numbering.usage.nodes + 1 + place;
  }

  private addNode(parent: number, frame: number): number {
    this.nodes.intern(parent, frame);
    return ++this.usage.nodes;
  }

  /** The stack of one frame that stands for others, whatever the quotas. */
  markerStack(info: FunctionInfo): number {
    const frame = this.frameOf(this.names.standIn(info), 0, true);
    return this.find(NO_STACK, frame) || this.addNode(NO_STACK, frame);
  }
}
