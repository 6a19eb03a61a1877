// Signals are what a JVM and its kernel count beside the samples: numbers with no stacks. They ride on windows of cpu.
import { SECOND_MS, WINDOW_MS } from './time.ts';

/** The type of the windows that carry them. */
export const SIGNALS_TYPE = 'cpu';

const NO_PERF_DATA = 'A JVM with -XX:-UsePerfData does not count it, and a JFR recording may lack it.';
const NO_LAYOUT = "It is read from HotSpot's memory.";

/** The stream and the store name a signal by its place here, so a new one goes at the end. */
const DESCRIPTORS = {
  gc_pause: { kind: 'sum', unit: 'nanoseconds', title: 'GC pauses', whenAbsent: 'The JVM does not report its pauses.' },
  run_queue: {
    kind: 'sum',
    unit: 'nanoseconds',
    title: 'Run queue',
    whenAbsent: 'JFR recordings, gVisor and kernels without CONFIG_SCHED_INFO lack it.',
  },
  throttled: {
    kind: 'sum',
    unit: 'nanoseconds',
    title: 'Throttled',
    whenAbsent: 'It needs a cgroup with the cpu controller, mounted where the JVM can read it.',
  },
  safepoint_time: { kind: 'sum', unit: 'nanoseconds', title: 'Time in safepoints', whenAbsent: NO_PERF_DATA },
  safepoints: { kind: 'sum', unit: 'count', title: 'Safepoints', whenAbsent: NO_PERF_DATA },
  gc_collections: { kind: 'sum', unit: 'count', title: 'Collections', whenAbsent: 'Shenandoah does not count them.' },
  gc_old_collections: {
    kind: 'sum',
    unit: 'count',
    title: 'Old collections',
    whenAbsent: 'Shenandoah does not count them, nor does G1 on JDK 8 or with -XX:-UsePerfData.',
  },
  heap_after_gc: {
    kind: 'level',
    unit: 'bytes',
    title: 'Heap after GC',
    whenAbsent: 'A JVM has none before its first collection.',
    limit: 'heap_limit',
  },
  heap_limit: { kind: 'level', unit: 'bytes', title: 'Heap limit', whenAbsent: NO_LAYOUT },
  resident_memory: {
    kind: 'level',
    unit: 'bytes',
    title: 'Resident memory',
    whenAbsent: 'It needs /proc, or a JFR recording of JDK 21 or later.',
    limit: 'memory_limit',
  },
  memory_limit: {
    kind: 'level',
    unit: 'bytes',
    title: 'Container limit',
    whenAbsent: 'No cgroup that the JVM can see limits its memory.',
  },
  threads: { kind: 'level', unit: 'count', title: 'Threads', whenAbsent: 'The JVM does not report them.' },
  loaded_classes: { kind: 'level', unit: 'count', title: 'Loaded classes', whenAbsent: NO_PERF_DATA },
  code_cache: { kind: 'level', unit: 'bytes', title: 'Code cache', whenAbsent: NO_LAYOUT, limit: 'code_cache_limit' },
  code_cache_limit: { kind: 'level', unit: 'bytes', title: 'Code cache limit', whenAbsent: NO_LAYOUT },
} as const;

export type SignalName = keyof typeof DESCRIPTORS;

export interface Signal {
  name: SignalName;
  /** A sum is what happened during a window. A level is what there was at its end. */
  kind: 'sum' | 'level';
  unit: string;
  title: string;
  /** Why a JVM that has other signals may lack it. */
  whenAbsent: string;
  /** The level that it cannot pass. */
  limit?: SignalName;
}

export const SIGNAL_NAMES = Object.keys(DESCRIPTORS) as SignalName[];
export const SIGNALS: Signal[] = SIGNAL_NAMES.map((name) => ({ name, ...DESCRIPTORS[name] }));

export function signalOf(name: SignalName): Signal {
  return SIGNALS[SIGNAL_NAMES.indexOf(name)];
}

/** The signals of one window, as whole numbers. One that is not known is absent. */
export type SignalValues = Partial<Record<SignalName, number>>;

/** Four petabytes, or 52 days in nanoseconds. */
export const MAX_SIGNAL_VALUE = 2 ** 52 - 1;

export function isSignalValue(value: number): boolean {
  return Number.isInteger(value) && value >= 0 && value <= MAX_SIGNAL_VALUE;
}

/** One signal over some JVMs and some time. */
export interface SignalFigure {
  /** Of a sum, what all JVMs had together. Of a level, the mean of one JVM, weighted by time. */
  value: number;
  /** The most that one JVM had in one window: of a sum, in each second of it. */
  max: number;
  /** The time for which it is known, added up over the JVMs. */
  coveredMs: number;
}

/** Adds up the signals of any windows, of one JVM or many, in any order. Its lists follow `SIGNALS`. */
export class SignalTotals {
  windows = 0;
  durationMs = 0;
  readonly coveredMs = SIGNALS.map(() => 0);
  /** A level is multiplied by its milliseconds. */
  readonly sums = SIGNALS.map(() => 0);
  /** A sum is scaled to a window of the usual length. */
  readonly maxima = SIGNALS.map(() => 0);

  addValue(index: number, value: number, durationMs: number): void {
    const isLevel = SIGNALS[index].kind === 'level';
    this.coveredMs[index] += durationMs;
    this.sums[index] += isLevel ? value * durationMs : value;
    // The last window of a run can be so short that one pause would fill it.
    const peak = isLevel ? value : Math.round((value * WINDOW_MS) / Math.max(SECOND_MS, durationMs));
    if (peak > this.maxima[index]) this.maxima[index] = peak;
  }

  add(other: SignalTotals): this {
    this.windows += other.windows;
    this.durationMs += other.durationMs;
    for (let index = 0; index < SIGNALS.length; index++) {
      this.coveredMs[index] += other.coveredMs[index];
      this.sums[index] += other.sums[index];
      this.maxima[index] = Math.max(this.maxima[index], other.maxima[index]);
    }
    return this;
  }

  get(name: SignalName): SignalFigure | undefined {
    const index = SIGNAL_NAMES.indexOf(name);
    const coveredMs = this.coveredMs[index];
    if (coveredMs === 0) return undefined;
    return SIGNALS[index].kind === 'level'
      ? { value: Math.round(this.sums[index] / coveredMs), max: this.maxima[index], coveredMs }
      : { value: this.sums[index], max: this.maxima[index] / (WINDOW_MS / SECOND_MS), coveredMs };
  }
}
