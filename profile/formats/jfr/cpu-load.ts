import type { Chunk } from './chunk.ts';
import type { Key } from './input.ts';

/** The most threads that the JDK's recorder samples in one period. */
const THREADS_A_PERIOD = 5;
/** Shares of that limit, and of the machine's processors, from which on the recorder misses samples. */
const SATURATED = 0.8;
const BUSY_MACHINE = 0.9;
/** Bounds on memory, for one chunk. */
const MAX_INTERVALS = 100_000;
const MAX_THREADS = 1024;

type ByTicks = (ticks: number) => number;

/** Shares of the whole machine. */
interface Load {
  jvmLoad: number;
  machineLoad: number;
}

/** The time up to one `jdk.CPULoad` event, which by default is a second. */
interface Interval extends Load {
  endTicks: number;
  samples: number;
  sampledNanos: number;
  threads: Set<Key>;
  /** Of threads in native code, of which the recorder takes one in each period that it gets to run in. */
  nativeSamples: number;
  nativeNanos: number;
}

/** Of the machine. 0 if the chunk does not say. */
export function processorCount(chunk: Chunk): number {
  let count = 0;
  chunk.readEvents((row) => {
    if (row.type.name !== 'jdk.CPUInformation') return undefined;
    return () => {
      count = row.number('hwThreads');
    };
  });
  return count;
}

function newInterval(endTicks: number, { jvmLoad, machineLoad }: Load): Interval {
  return {
    endTicks,
    jvmLoad,
    machineLoad,
    samples: 0,
    sampledNanos: 0,
    threads: new Set(),
    nativeSamples: 0,
    nativeNanos: 0,
  };
}

function readIntervals(chunk: Chunk): Interval[] {
  const intervals: Interval[] = [];
  chunk.readEvents((row) => {
    if (row.type.name !== 'jdk.CPULoad') return undefined;
    return () => {
      if (intervals.length === MAX_INTERVALS) return;
      const jvmLoad = row.number('jvmUser') + row.number('jvmSystem');
      intervals.push(newInterval(row.number('startTime'), { jvmLoad, machineLoad: row.number('machineTotal') }));
    };
  });
  return intervals.sort((a, b) => a.endTicks - b.endTicks);
}

/** The index of the interval that holds a moment. The last one has no end. */
export function indexAt(intervals: { endTicks: number }[], ticks: number): number {
  let low = 0;
  for (let high = intervals.length - 1; low < high; ) {
    const middle = (low + high) >> 1;
    if (intervals[middle].endTicks < ticks) low = middle + 1;
    else high = middle;
  }
  return low;
}

function scaleOf(interval: Interval, lengthNanos: number, processors: number): number {
  const { jvmLoad, machineLoad, samples, sampledNanos, threads, nativeSamples, nativeNanos } = interval;
  const measuredNanos = Math.min(jvmLoad * processors, threads.size) * lengthNanos;
  if (!(measuredNanos > 0 && sampledNanos > 0)) return 1;
  const scale = measuredNanos / sampledNanos;
  // More than the whole JVM used, and by more than chance: threads were sampled while they waited for a processor.
  if (scale < 1) return scale < 1 - 2 / Math.sqrt(samples) ? scale : 1;
  // Otherwise what is missing may be native code or the collector, whose time no Java stack should get.
  if (threads.size < THREADS_A_PERIOD) return 1;
  if (sampledNanos >= lengthNanos * THREADS_A_PERIOD * SATURATED) return scale;
  if (machineLoad < BUSY_MACHINE) return 1;
  // The recorder had to wait for a processor. Unless its turns were full, it missed no more than the turns that it lost.
  if (samples >= nativeSamples * THREADS_A_PERIOD * SATURATED) return scale;
  return Math.min(scale, Math.max(1, lengthNanos / nativeNanos));
}

/**
 * The JDK's recorder samples a few threads that could run, not those that do. Returns the factor that brings the
 * samples of a moment to the JVM's measured CPU time, where that is what made them wrong, and else 1.
 */
export function cpuScale(chunk: Chunk, periodNanosAt: ByTicks, nativePeriodNanosAt: ByTicks): ByTicks {
  const intervals = readIntervals(chunk);
  if (intervals.length < 2) return () => 1;
  // The first event has no known start, and none ends the chunk. So both ends borrow the loads next to them.
  const { startTicks, durationMs } = chunk.header;
  const { nanosPerTick } = chunk;
  const last = intervals.length;
  intervals[0] = newInterval(intervals[0].endTicks, intervals[1]);
  intervals[last] = newInterval(startTicks + (durationMs * 1e6) / nanosPerTick, intervals[last - 1]);
  chunk.readEvents((row) => {
    if (row.type.name === 'jdk.NativeMethodSample') {
      return () => {
        const ticks = row.number('startTime');
        const interval = intervals[indexAt(intervals, ticks)];
        interval.nativeSamples++;
        interval.nativeNanos += nativePeriodNanosAt(ticks);
      };
    }
    if (row.type.name !== 'jdk.ExecutionSample') return undefined;
    const threadAt = Math.max(row.indexOf('sampledThread'), row.indexOf('eventThread'));
    return () => {
      const ticks = row.number('startTime');
      const interval = intervals[indexAt(intervals, ticks)];
      interval.samples++;
      interval.sampledNanos += periodNanosAt(ticks);
      if (interval.threads.size < MAX_THREADS) interval.threads.add(row.values[threadAt]);
    };
  });
  const processors = processorCount(chunk);
  const scales = intervals.map((interval, index) => {
    const lengthTicks = interval.endTicks - (intervals[index - 1]?.endTicks ?? startTicks);
    return scaleOf(interval, lengthTicks * nanosPerTick, processors);
  });
  // A borrowed load may be wrong, so it changes no more than it did where it was measured.
  const median = (a: number, b: number): number => [a, b, 1].sort((x, y) => x - y)[1];
  scales[0] = median(scales[0], scales[1]);
  scales[last] = median(scales[last], scales[last - 1]);
  return (ticks) => scales[indexAt(intervals, ticks)];
}
