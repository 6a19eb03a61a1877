import { isSignalValue, SIGNALS, type SignalName, type SignalValues } from '../../signals.ts';
import { WINDOW_MS } from '../../time.ts';
import type { Slice } from '../imported.ts';
import type { Chunk } from './chunk.ts';
import type { Row } from './values.ts';

/** Steps of ten seconds: eleven days. */
const MAX_CELLS = 100_000;
const MAX_CODE_HEAPS = 8;
const YOUNG_COLLECTORS = new Set(['DefNew', 'ParNew', 'ParallelScavenge', 'G1New', 'ZGC Minor']);
/** Recorders state these once a chunk, often at its end, and they hold for the time before too. */
const LIMITS: SignalName[] = ['heap_limit', 'memory_limit', 'code_cache_limit'];

interface Cell {
  values: SignalValues;
  /** Of each level, since events are not in order of time. */
  readAtMs: SignalValues;
}

/** The signals that the JDK's own events give, in steps of ten seconds from the start of a file. */
export class JfrSignals {
  isCutShort = false;
  private spreadSteps = 0;
  private readonly cells = new Map<number, Cell>();
  private readonly throttled: { atMs: number; nanos: number }[] = [];

  constructor(private readonly startMs: number) {}

  /** Where the steps that have any signal start. */
  get offsetsMs(): number[] {
    return Array.from(this.cells.keys(), (cell) => cell * WINDOW_MS);
  }

  /** What to do with each event of a row's type in this chunk. */
  readersOf(chunk: Chunk): (row: Row) => (() => void) | undefined {
    const fromMs = chunk.header.startMs - this.startMs;
    const toMs = fromMs + chunk.header.durationMs;
    const hasPhases = chunk.has('jdk.GCPhasePause');
    const hasCollections = chunk.has('jdk.GarbageCollection');
    // A recorder that states how the collector is set up also records its collections, if there are any.
    const seesGc = hasCollections || chunk.has('jdk.GCConfiguration');
    if (seesGc)
      for (const name of ['gc_collections', 'gc_old_collections'] as const) this.spread(name, fromMs, toMs, 0);
    if (seesGc || hasPhases) this.spread('gc_pause', fromMs, toMs, 0);
    const codeHeaps = new Map<number, { used: number; reserved: number }>();

    return (row) => {
      const atMs = (): number => Math.min(toMs, fromMs + Math.max(0, chunk.offsetMs(row.number('startTime'))));
      const nanosIn = (field: string): number => row.number(field) * chunk.nanosPerTick;
      const level = (name: SignalName, field: string) => () => this.setLevel(name, atMs(), row.number(field));
      switch (row.type.name) {
        case 'jdk.GCPhasePause':
          return () => this.add('gc_pause', atMs(), nanosIn('duration'));
        case 'jdk.GarbageCollection':
          return () => {
            this.add('gc_collections', atMs(), 1);
            if (!YOUNG_COLLECTORS.has(chunk.text(row, 'name'))) this.add('gc_old_collections', atMs(), 1);
            if (!hasPhases) this.add('gc_pause', atMs(), nanosIn('sumOfPauses'));
          };
        case 'jdk.GCHeapSummary':
          return () => {
            if (chunk.text(row, 'when') === 'After GC') this.setLevel('heap_after_gc', atMs(), row.number('heapUsed'));
          };
        case 'jdk.GCHeapConfiguration':
          return level('heap_limit', 'maxSize');
        case 'jdk.ResidentSetSize':
          return level('resident_memory', 'size');
        case 'jdk.ContainerConfiguration':
          return level('memory_limit', 'memoryLimit');
        case 'jdk.JavaThreadStatistics':
          return level('threads', 'activeCount');
        case 'jdk.ClassLoadingStatistics':
          return () =>
            this.setLevel('loaded_classes', atMs(), row.number('loadedClassCount') - row.number('unloadedClassCount'));
        case 'jdk.ContainerCPUThrottling':
          return () => {
            const nanos = row.number('cpuThrottledTime');
            if (nanos >= 0 && this.throttled.length < MAX_CELLS) this.throttled.push({ atMs: atMs(), nanos });
          };
        case 'jdk.CodeCacheStatistics':
          return () => {
            const start = row.number('startAddress');
            if (codeHeaps.size === MAX_CODE_HEAPS && !codeHeaps.has(start)) return;
            const reserved = row.number('reservedTopAddress') - start;
            codeHeaps.set(start, { used: reserved - row.number('unallocatedCapacity'), reserved });
            const total = (field: 'used' | 'reserved'): number =>
              [...codeHeaps.values()].reduce((bytes, heap) => bytes + heap[field], 0);
            this.setLevel('code_cache', atMs(), total('used'));
            this.setLevel('code_cache_limit', atMs(), total('reserved'));
          };
        default:
          return undefined;
      }
    };
  }

  /** Gives the signals to the slices of one set of labels, which are in order of time. A level holds until its next. */
  fill(slices: Slice[]): void {
    // The events tell the total so far, by default twice a minute.
    this.throttled.sort((a, b) => a.atMs - b.atMs);
    for (const [index, { atMs, nanos }] of this.throttled.entries()) {
      const before = this.throttled[index - 1];
      if (before && nanos >= before.nanos) this.spread('throttled', before.atMs, atMs, nanos - before.nanos);
    }
    const cells = [...this.cells].sort(([a], [b]) => a - b);
    const levels: SignalValues = {};
    for (const name of LIMITS) levels[name] = cells.find(([, { values }]) => values[name])?.[1].values[name];
    let next = 0;
    for (const [index, slice] of slices.entries()) {
      const sums: SignalValues = {};
      const endMs = slices[index + 1]?.offsetMs ?? Number.POSITIVE_INFINITY;
      for (; next < cells.length && cells[next][0] * WINDOW_MS < endMs; next++) {
        for (const { name, kind } of SIGNALS) {
          const value = cells[next][1].values[name];
          if (value !== undefined && kind === 'level') levels[name] = value;
          else if (value !== undefined) sums[name] = (sums[name] ?? 0) + value;
        }
      }
      const rounded = Object.entries({ ...levels, ...sums }).map(([name, value]) => [name, Math.round(value)] as const);
      slice.signals = Object.fromEntries(rounded.filter(([, value]) => isSignalValue(value)));
    }
  }

  private cellAt(atMs: number): Cell | undefined {
    const index = Math.floor(atMs / WINDOW_MS);
    if (!this.cells.has(index) && this.cells.size < MAX_CELLS) this.cells.set(index, { values: {}, readAtMs: {} });
    this.isCutShort ||= !this.cells.has(index);
    return this.cells.get(index);
  }

  private add(name: SignalName, atMs: number, amount: number): void {
    const values = this.cellAt(atMs)?.values;
    if (values && amount >= 0) values[name] = (values[name] ?? 0) + amount;
  }

  /** Shares an amount among the steps of a stretch. */
  private spread(name: SignalName, fromMs: number, toMs: number, amount: number): void {
    for (let atMs = fromMs; atMs < toMs && !this.isCutShort; ) {
      // Chunks may overlap, so a small file could otherwise ask for endless work.
      this.isCutShort = ++this.spreadSteps > 10 * MAX_CELLS;
      const endMs = Math.min(toMs, (Math.floor(atMs / WINDOW_MS) + 1) * WINDOW_MS);
      this.add(name, atMs, (amount * (endMs - atMs)) / (toMs - fromMs));
      atMs = endMs;
    }
  }

  /** Recorders write 0 or -1 for what they do not know. */
  private setLevel(name: SignalName, atMs: number, value: number): void {
    const cell = value > 0 ? this.cellAt(atMs) : undefined;
    if (!cell || atMs < (cell.readAtMs[name] ?? 0)) return;
    cell.values[name] = value;
    cell.readAtMs[name] = atMs;
  }
}
