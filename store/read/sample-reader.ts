import { LRUCache } from 'lru-cache';
import { CallTree } from '../../profile/call-tree.ts';
import { FunctionTotals } from '../../profile/function-totals.ts';
import { chunksOf, groupBy } from '../../profile/lists.ts';
import type { PairTable } from '../../profile/pair-table.ts';
import type { Entries } from '../codecs/entries.ts';
import { idColumns } from '../codecs/id-index.ts';
import { type Fragment, type Queries, StaleError } from '../database.ts';
import { FunctionNames, type NameIndex, nameBlocksFrom, splitNameBlocks } from '../function-names.ts';
import { holdsCommit, type LastCommit, type Service } from '../services.ts';
import { readIds } from '../trace-ids.ts';
import { newStacksBetween, readEntries, splitNewStacks, type WindowRow } from '../windows.ts';
import { Dictionary, TreeBuilder } from './dictionary.ts';
import { highestNumber, matchingEntries, type TagSplit } from './entry-tags.ts';

/**
 * Called between steps with the memory that the work has taken so far, and before a long step with how many usual ones
 * it is worth. It may throw to stop the work.
 */
export type Checkpoint = (bytes: number, steps?: number) => Promise<void>;

export interface TreeOptions {
  /** Keys are then this table's entries, (function number, line), in place of function numbers. */
  frames?: PairTable;
  /** Is told how the tree's weights are shared among its tags. */
  split?: TagSplit;
  checkpoint?: Checkpoint;
}

/** Frames and nodes, about a megabyte of them. */
const DICTIONARY_A_READ = 400_000;
const NODES_A_STEP = 40;
const WINDOWS_A_STEP = 64;

/** Real windows have fewer than one. */
const MAX_STACKS_A_BYTE = 4;

/**
 * Splits windows into parts that bring about this many stacks at most. A window that counts calls has millions of
 * samples in a few stacks, which its length shows.
 */
export function* partsOf(windows: WindowRow[], stacks: number): Generator<WindowRow[]> {
  for (let start = 0, end = 0; start < windows.length; start = end) {
    for (let count = 0; end < windows.length && count < stacks; end++)
      count += Math.min(windows[end].samples, windows[end].bytes * MAX_STACKS_A_BYTE);
    yield windows.slice(start, end);
  }
}

/** What is known of the history of one service's commits. Its cached names and stacks hold while this does. */
class History {
  /** The service's last commit when it was last read. */
  commit?: LastCommit;
  isInDoubt = false;
  functionCount = 0;
  /** Reads take turns, so that `commit` never goes back and nothing is added twice. */
  reading: Promise<unknown> = Promise.resolve();

  constructor(readonly key: number) {}
}

/** Turns windows into trees, keeping the stacks and names that it reads within `cacheBytes`. */
export class SampleReader {
  private readonly histories = new LRUCache<number, History>({ max: 20_000 });
  private readonly cache: LRUCache<string, Dictionary | FunctionNames>;
  private lastHistoryKey = 0;

  constructor(
    private readonly sql: Queries,
    cacheBytes: number,
  ) {
    this.cache = new LRUCache({ maxSize: Math.ceil(cacheBytes), sizeCalculation: ({ bytes }) => bytes });
  }

  /** Call it before reading a service. A failover or a restore may have lost commits, and given their numbers out again. */
  follow({ id, mark, functionCount }: Service): void {
    const history = this.historyOf(id);
    history.isInDoubt ||= history.commit !== undefined && history.commit.mark !== mark;
    history.functionCount = Math.max(history.isInDoubt ? 0 : history.functionCount, functionCount);
  }

  /** A service's functions: those that it had when it was followed, and at least these numbers. */
  names(serviceId: number, numbers: Iterable<number> = []): Promise<FunctionNames> {
    let highest = 0;
    for (const number of numbers) highest = Math.max(highest, number);
    return this.inTurn(serviceId, async (history) => {
      const key = `${history.key}`;
      const names = (this.cache.get(key) as FunctionNames | undefined) ?? new FunctionNames();
      if (history.isInDoubt || names.count < Math.max(highest, history.functionCount)) {
        names.add(
          splitNameBlocks(
            await this.read(serviceId, history, nameBlocksFrom(this.sql, serviceId, names.lastBlockStart)),
          ),
        );
        if (names.count < highest) throw new StaleError('The service was deleted while it was read.');
      }
      this.keep(key, names);
      return names;
    });
  }

  /** The same, for work that needs no names. */
  async keys(serviceId: number, numbers: number[] = []): Promise<NameIndex> {
    return (await this.names(serviceId, numbers)).index;
  }

  /**
   * The entries of windows, a few at a time, as far as each window's `tagQuery` keeps them. They have their ids if that
   * asks for some, or `withIds`.
   */
  async *entries(
    serviceId: number,
    windows: WindowRow[],
    { withIds = false } = {},
  ): AsyncGenerator<[WindowRow, Entries][]> {
    const known = withIds
      ? []
      : windows.flatMap((row): [WindowRow, Entries][] => (row.entries ? [[row, row.entries]] : []));
    const unread = windows.filter(({ entries }) => entries === undefined || (withIds && entries));
    yield* chunksOf(known, WINDOWS_A_STEP);
    for (const ofDay of groupBy(unread, ({ segment }) => segment.day).values()) {
      for await (const some of readEntries(this.sql, serviceId, ofDay))
        yield await this.selected(serviceId, some, withIds);
    }
  }

  async tree(serviceId: number, windows: WindowRow[], options: TreeOptions = {}): Promise<CallTree> {
    const { frames, split, checkpoint } = options;
    const tree = new CallTree();
    const filled = windows.filter(({ entries }) => entries !== null);
    for await (const [dictionary, ofDictionary] of this.byDictionary(serviceId, filled, checkpoint)) {
      const builder = new TreeBuilder(dictionary, tree, frames);
      for await (const some of this.entries(serviceId, ofDictionary)) {
        const sizeBefore = tree.size;
        for (const [{ scale, tagQuery }, entries] of some) {
          const ends = split && new Int32Array(entries.stacks.length);
          builder.add(entries, scale, ends);
          if (ends) split.addEntries(entries, ends, tagQuery?.labels ?? {}, scale);
        }
        await checkpoint?.(
          builder.bytes + (split?.bytes ?? 0),
          some.length / 8 + (tree.size - sizeBefore) / NODES_A_STEP,
        );
      }
    }
    return tree;
  }

  /** For each window, the weight of the entries that hold each of these functions. One counts for its outermost. */
  async *frameTotals(
    serviceId: number,
    windows: WindowRow[],
    functionNumbers: Set<number>,
    checkpoint: Checkpoint,
  ): AsyncGenerator<[WindowRow, Map<number, number>]> {
    const inOrder = windows.toSorted((a, b) => a.serial - b.serial);
    for await (const [dictionary, ofDictionary] of this.byDictionary(serviceId, inOrder, checkpoint)) {
      const outermost = dictionary.outermostFinder(functionNumbers);
      for await (const some of this.entries(serviceId, ofDictionary)) {
        for (const [window, entries] of some) {
          const totals = new Map<number, number>();
          for (const [entry, number] of outermost(entries).entries()) {
            const weight = entries.weights[entry] * (window.scale ?? 1);
            if (number > 0) totals.set(number, (totals.get(number) ?? 0) + weight);
          }
          yield [window, totals];
        }
        await checkpoint(0);
      }
    }
  }

  /** The function table of a tree of function numbers. */
  async functionTotals(serviceId: number, tree: CallTree): Promise<FunctionTotals> {
    const { isTag } = await this.keys(serviceId, [tree.highestKey()]);
    return new FunctionTotals().addTree(tree, isTag);
  }

  /** The windows of each dictionary, with as much of it as they need. */
  async *byDictionary(
    serviceId: number,
    windows: WindowRow[],
    checkpoint?: Checkpoint,
  ): AsyncGenerator<[Dictionary, WindowRow[]]> {
    for (const [name, ofOne] of groupBy(windows, ({ segment }) => `${segment.day}/${segment.dictionary}`)) {
      const needed = ofOne.reduce((most, { segment }) => Math.max(most, segment.dictionarySize), 0);
      let dictionary: Dictionary | undefined;
      let dictionaryKey = '';
      // A commit's stacks are read whole, so a step may find none, and the next must reach further.
      for (let reach = 0; !dictionary || dictionary.size < needed; ) {
        dictionary = await this.inTurn(serviceId, async (history) => {
          const key = `${history.key}/${name}`;
          const own = key === dictionaryKey ? dictionary : undefined;
          const loaded = own ?? (this.cache.get(key) as Dictionary | undefined) ?? new Dictionary();
          dictionaryKey = key;
          if (loaded.size >= needed && !history.isInDoubt) return loaded;
          reach = Math.min(needed, Math.max(reach, loaded.size) + DICTIONARY_A_READ);
          const value = newStacksBetween(this.sql, serviceId, ofOne[0].segment, loaded.size, reach);
          const isWhole = [...splitNewStacks(await this.read(serviceId, history, value))].every((added) =>
            loaded.add(added),
          );
          if (!isWhole || (reach === needed && loaded.size < needed))
            throw new StaleError('Stacks expired while they were read.');
          this.keep(key, loaded);
          return loaded;
        });
        if (dictionary.size < needed) await checkpoint?.(dictionary.bytes);
      }
      yield [dictionary, ofOne];
    }
  }

  private async selected(
    serviceId: number,
    read: [WindowRow, Entries][],
    withIds: boolean,
  ): Promise<[WindowRow, Entries][]> {
    const needingIds = read.filter(([{ tagQuery }]) => withIds || tagQuery?.used.some(({ idBytes }) => idBytes));
    const segments = needingIds.map(([{ segment }]) => segment);
    const idsByWindow = await readIds(this.sql, serviceId, segments);
    for (const [{ serial }, { tags, stacks }] of needingIds)
      tags.push(...idColumns(idsByWindow.get(serial)?.() ?? [], stacks.length));
    if (!read.some(([{ tagQuery }]) => tagQuery?.matchers.length)) return read;
    const numbers = read.map(([{ tagQuery }, entries]) => highestNumber(entries, tagQuery?.matchers ?? []));
    const names = await this.names(serviceId, numbers);
    return read.map(([window, entries]) => [window, matchingEntries(entries, window.tagQuery?.matchers ?? [], names)]);
  }

  private historyOf(serviceId: number): History {
    const history = this.histories.get(serviceId) ?? new History(++this.lastHistoryKey);
    this.histories.set(serviceId, history);
    return history;
  }

  /** If `follow` raised a doubt that proves right, the work starts over with empty caches. */
  private async inTurn<Result>(serviceId: number, work: (history: History) => Promise<Result>): Promise<Result> {
    const history = this.historyOf(serviceId);
    const result = history.reading.then(() => work(history));
    history.reading = result.catch(() => {});
    try {
      return await result;
    } catch (error) {
      if (!history.isInDoubt || this.histories.peek(serviceId) === history) throw error;
      const next = this.historyOf(serviceId);
      next.functionCount = history.functionCount;
      return this.inTurn(serviceId, work);
    }
  }

  /** Reads a value, and in the same snapshot makes sure that nothing which was read earlier is lost. */
  private async read(serviceId: number, history: History, value: Fragment): Promise<Buffer | null> {
    const { sql } = this;
    const [row] = await sql<(LastCommit & { isHeld: boolean; value: Buffer | null })[]>`
      select mark, mark_day as "markDay", mark_serial as "markSerial", ${value} as value,
        ${history.commit ? holdsCommit(sql, serviceId, history.commit) : sql`true`} as "isHeld"
      from services where id = ${serviceId}`;
    if (!row?.isHeld) {
      if (this.histories.peek(serviceId) === history) this.histories.delete(serviceId);
      throw new StaleError('The database lost commits, or the service, while it was read.');
    }
    history.commit = { mark: row.mark, markDay: row.markDay, markSerial: row.markSerial };
    history.isInDoubt = false;
    return row.value;
  }

  /** An LRU cache weighs an entry only when it is added. */
  private keep(key: string, value: Dictionary | FunctionNames): void {
    this.cache.delete(key);
    this.cache.set(key, value);
  }
}
