import { LRUCache } from 'lru-cache';
import { CallTree } from '../../profile/call-tree.ts';
import { FunctionTotals } from '../../profile/function-totals.ts';
import { chunksOf, groupBy } from '../../profile/lists.ts';
import type { PairTable } from '../../profile/pair-table.ts';
import { decodeEntries } from '../codecs/entries.ts';
import type { Queries } from '../database.ts';
import { readEntries, type WindowRow } from '../windows.ts';
import { FunctionKeys } from './function-keys.ts';
import { FunctionNames } from './function-names.ts';
import { StackIndex } from './stack-index.ts';
import { StackTally, type StackWeights } from './stack-weights.ts';

/**
 * Called between steps with the memory that the work has taken so far, and before a long step with how many usual ones
 * it is worth. It may throw to stop the work.
 */
export type Checkpoint = (bytes: number, steps?: number) => Promise<void>;

export interface TreeOptions {
  /** Keys are then this table's entries, (function number, line), in place of function numbers. */
  frames?: PairTable;
  checkpoint?: Checkpoint;
}

const WINDOWS_A_READ = 1000;
const STACKS_A_READ = 5000;
const STACKS_A_STEP = 40;
const MAP_ENTRY_BYTES = 50;

const sizeCalculation = ({ bytes }: { bytes: number }): number => bytes;

/** An LRU cache weighs an entry only when it is added. */
function reweigh<Key extends object | string | number, Value extends object>(
  cache: LRUCache<Key, Value>,
  key: Key,
  value: Value,
): void {
  cache.delete(key);
  cache.set(key, value);
}

/** Turns windows into trees, keeping the stacks and names that it reads within `cacheBytes`. */
export class SampleReader {
  private readonly indexes: LRUCache<string, StackIndex>;
  private readonly namesByService: LRUCache<number, FunctionNames>;
  private readonly keysByService: LRUCache<number, FunctionKeys>;

  constructor(
    private readonly sql: Queries,
    cacheBytes: number,
  ) {
    // An index only grows, so one that passes the entry limit starts afresh with the stacks that are still in use.
    const maxSize = Math.ceil(cacheBytes * 0.75);
    this.indexes = new LRUCache<string, StackIndex>({ maxSize, maxEntrySize: Math.ceil(maxSize / 2), sizeCalculation });
    this.namesByService = new LRUCache<number, FunctionNames>({
      maxSize: Math.ceil(cacheBytes * 0.2),
      sizeCalculation,
    });
    this.keysByService = new LRUCache<number, FunctionKeys>({ maxSize: Math.ceil(cacheBytes * 0.05), sizeCalculation });
  }

  /** A service's functions, with at least these numbers loaded. */
  async names(serviceId: number, numbers: Iterable<number> = []): Promise<FunctionNames> {
    const names = this.namesByService.get(serviceId) ?? new FunctionNames(this.sql, serviceId);
    await names.load(numbers);
    reweigh(this.namesByService, serviceId, names);
    return names;
  }

  /** The same, for work that needs no names. */
  async keys(serviceId: number, numbers: number[] = []): Promise<FunctionKeys> {
    const keys = this.keysByService.get(serviceId) ?? new FunctionKeys(this.sql, serviceId);
    await keys.load(numbers);
    reweigh(this.keysByService, serviceId, keys);
    return keys;
  }

  /** The windows' samples added up, for each of their days. */
  async *stackWeights(
    serviceId: number,
    windows: WindowRow[],
    checkpoint?: Checkpoint,
  ): AsyncGenerator<[day: number, StackWeights]> {
    for (const [day, ofDay] of groupBy(windows, (window) => window.day)) {
      const tally = new StackTally();
      for (const chunk of chunksOf(ofDay, WINDOWS_A_READ)) {
        const packed = await readEntries(
          this.sql,
          serviceId,
          day,
          chunk.map(({ serial }) => serial),
        );
        const scales = new Map(chunk.map(({ serial, scale }) => [serial, scale]));
        for (const { serial, entries, period } of packed) {
          const scale = scales.get(serial);
          decodeEntries(
            entries,
            period,
            scale === undefined ? tally.add : (stack, weight) => tally.add(stack, weight * scale),
          );
        }
        await checkpoint?.(tally.bytes);
      }
      yield [day, tally.finish()];
    }
  }

  async tree(serviceId: number, windows: WindowRow[], { frames, checkpoint }: TreeOptions = {}): Promise<CallTree> {
    const tree = new CallTree();
    const besideTree: Checkpoint = async (bytes) => checkpoint?.(tree.bytes + bytes);
    for await (const [day, stacks] of this.stackWeights(serviceId, windows, besideTree)) {
      await checkpoint?.(tree.bytes, stacks.numbers.length / STACKS_A_STEP);
      const index = await this.index({ serviceId, day, hasLines: frames !== undefined }, stacks.numbers, besideTree);
      index.addTo(tree, stacks, frames);
    }
    await besideTree(0);
    return tree;
  }

  /** For each window, the weight of the stacks that hold each of these functions. A stack counts for its outermost one. */
  async *frameTotals(
    serviceId: number,
    windows: WindowRow[],
    functionNumbers: Set<number>,
    checkpoint: Checkpoint,
  ): AsyncGenerator<[WindowRow, Map<number, number>]> {
    for (const [day, ofDay] of groupBy(windows, (window) => window.day)) {
      const functionOfStack = new Map<number, number>();
      for (const chunk of chunksOf(
        ofDay.sort((a, b) => a.serial - b.serial),
        WINDOWS_A_READ,
      )) {
        const packed = await readEntries(
          this.sql,
          serviceId,
          day,
          chunk.map(({ serial }) => serial),
        );
        const tally = new StackTally();
        for (const { entries, period } of packed) decodeEntries(entries, period, tally.add);
        const unseen = tally.finish().numbers.filter((number) => !functionOfStack.has(number));
        const index = await this.index({ serviceId, day, hasLines: false }, unseen, checkpoint);
        for (const number of unseen) functionOfStack.set(number, index.outermost(number, functionNumbers));
        await checkpoint(functionOfStack.size * MAP_ENTRY_BYTES);

        for (const [position, { entries, period }] of packed.entries()) {
          const totals = new Map<number, number>();
          const { scale = 1 } = chunk[position];
          decodeEntries(entries, period, (number, weight) => {
            const functionNumber = functionOfStack.get(number) ?? -1;
            if (functionNumber >= 0) totals.set(functionNumber, (totals.get(functionNumber) ?? 0) + weight * scale);
          });
          yield [chunk[position], totals];
        }
      }
    }
  }

  /** The function table of a tree of function numbers. */
  async functionTotals(serviceId: number, tree: CallTree): Promise<FunctionTotals> {
    const { isTag } = await this.keys(serviceId, tree.distinctKeys());
    return new FunctionTotals().addTree(tree, isTag);
  }

  /** A day's index, with at least these stacks loaded. */
  private async index(
    { serviceId, day, hasLines }: { serviceId: number; day: number; hasLines: boolean },
    stackNumbers: Int32Array,
    checkpoint?: Checkpoint,
  ): Promise<StackIndex> {
    const key = `${serviceId}/${day}/${hasLines}`;
    const index = this.indexes.get(key) ?? new StackIndex(this.sql, serviceId, day, hasLines);
    const bytesBefore = index.bytes;
    for (const chunk of chunksOf(index.missing(stackNumbers), 2 * STACKS_A_READ)) {
      // Postgres reads one half while the other is decoded.
      await Promise.all(Array.from(chunksOf(chunk, STACKS_A_READ), (numbers) => index.load(numbers)));
      reweigh(this.indexes, key, index);
      // The tree that is made from these stacks will be about as large again.
      await checkpoint?.((index.bytes - bytesBefore) * 2);
    }
    return index;
  }
}
