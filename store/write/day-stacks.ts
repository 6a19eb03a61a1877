import type { Queries } from '../database.ts';
import { type Commit, usageOn } from './commit.ts';
import type { IdNumbers } from './id-numbers.ts';
import type { KnownFunctions } from './known-functions.ts';
import type { NewWindow, SuppliedStack } from './new-window.ts';
import { findStacks, numberStacks, type StackSource } from './stack-writer.ts';

/** A window that has its place in time, while its stack ids become numbers. */
export interface Placed {
  window: NewWindow;
  startMs: number;
  day: number;
  numbers: Int32Array;
  /** Positions with no number yet, and where each one's frames can come from, if anywhere. */
  unnumbered: Map<number, StackSource | undefined>;
  isOverQuota: boolean;
}

/** A cache that knows all but this share of a window is warm, so the rest is nearly always new. */
const WARM_MISS_SHARE = 0.01;
const idBuffer = new BigInt64Array(1);
const idHalves = new Int32Array(idBuffer.buffer);

/** Turns the stack ids of one service's day into numbers: from the cache, from Postgres, or by storing the stacks. */
export class DayStacks {
  private readonly scope: number;
  private isQuotaSpent = false;
  /** What the cache said of a window's ids: a window is placed more than once, and each look waits for memory. */
  private readonly cached = new WeakMap<BigInt64Array, Int32Array>();

  constructor(
    private readonly serviceId: number,
    readonly day: number,
    private readonly knownStacks: IdNumbers,
    private readonly knownFunctions: KnownFunctions,
  ) {
    this.scope = knownStacks.newScope();
  }

  place(window: NewWindow, startMs: number): Placed {
    const numbers = this.cachedNumbers(window).slice();
    const unnumbered: Placed['unnumbered'] = new Map();
    for (let position = 0; position < numbers.length; position++) {
      if (numbers[position] < 0) unnumbered.set(position, this.usable(window.supplied.get(position)));
    }
    return { window, startMs, day: this.day, numbers, unnumbered, isOverQuota: false };
  }

  /** The positions of stacks that cost less to ask for than to look up in vain. */
  likelyNew(window: NewWindow): number[] {
    const numbers = this.cachedNumbers(window);
    const positions: number[] = [];
    for (let position = 0; position < numbers.length; position++) if (numbers[position] < 0) positions.push(position);
    return positions.length <= numbers.length * WARM_MISS_SHARE && !this.isQuotaSpent ? positions : [];
  }

  /** Looks in Postgres for the stacks that were not supplied: in this day, then in the one before, to copy from. */
  async lookUp(sql: Queries, placed: Placed[]): Promise<void> {
    const unsourced = placed.flatMap((place) =>
      [...place.unnumbered].flatMap(([position, source]) =>
        source ? [] : { place, position, id: place.window.stackIds[position] },
      ),
    );
    const ids = [...new Set(unsourced.map(({ id }) => id))];
    const today = await findStacks(sql, this.serviceId, this.day, ids);
    const absent = this.isQuotaSpent ? [] : ids.filter((id) => !today.has(id));
    const yesterday = await findStacks(sql, this.serviceId, this.day - 1, absent, { exactOnly: true });
    this.remember(today);
    for (const { place, position, id } of unsourced) {
      const number = today.get(id);
      if (number !== undefined) {
        place.numbers[position] = number;
        place.unnumbered.delete(position);
      } else if (this.isQuotaSpent) place.unnumbered.set(position, 'over-quota');
      else if (yesterday.has(id)) place.unnumbered.set(position, { day: this.day - 1 });
    }
  }

  /** Numbers all remaining stacks. Each must have a source. */
  async store(commit: Commit, placed: Placed[]): Promise<void> {
    const sources = new Map<bigint, StackSource>();
    for (const { window, unnumbered } of placed) {
      for (const [position, source] of unnumbered) if (source) sources.set(window.stackIds[position], source);
    }
    if (sources.size === 0) return;
    const usage = usageOn(commit, this.day);
    const { numbers, overQuotaNumber, hasRefusedFunctions } = await numberStacks(
      commit,
      this.knownFunctions,
      usage,
      sources,
    );
    for (const place of placed) {
      for (const position of place.unnumbered.keys()) {
        const number = numbers.get(place.window.stackIds[position]);
        place.numbers[position] = number ?? overQuotaNumber;
        place.isOverQuota ||= number === undefined || hasRefusedFunctions;
      }
    }
    commit.afterCommit.push(() => {
      this.remember(numbers);
      this.isQuotaSpent = usage.stacks >= commit.quotas.stacks;
    });
  }

  private cachedNumbers({ stackIds }: NewWindow): Int32Array {
    const halves = new Int32Array(stackIds.buffer, stackIds.byteOffset, stackIds.length * 2);
    const earlier = this.cached.get(stackIds);
    const numbers = earlier ?? this.knownStacks.getAll(this.scope, halves, 2);
    if (!earlier) this.cached.set(stackIds, numbers);
    else
      for (let i = 0; i < numbers.length; i++) {
        if (numbers[i] < 0) numbers[i] = this.knownStacks.get(this.scope, halves[2 * i], halves[2 * i + 1]);
      }
    return numbers;
  }

  /** Function numbers mean nothing once their service is deleted, even if another takes its name. */
  private usable(stack?: SuppliedStack): SuppliedStack | undefined {
    return stack && 'serviceId' in stack.functions && stack.functions.serviceId !== this.serviceId ? undefined : stack;
  }

  private remember(numbers: Map<bigint, number>): void {
    for (const [id, number] of numbers) {
      idBuffer[0] = id;
      this.knownStacks.set(this.scope, idHalves[0], idHalves[1], number);
    }
  }
}
