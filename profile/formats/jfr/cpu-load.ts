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

/** The time up to one `jdk.CPULoad` event, which by default is a second. Loads are shares of the whole machine. */
interface Interval {
  endTicks: number;
  jvmLoad: number;
  machineLoad: number;
  samples: number;
  sampledNanos: number;
  threads: Set<Key>;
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

function readIntervals(chunk: Chunk): Interval[] {
  const intervals: Interval[] = [];
  chunk.readEvents((row) => {
    if (row.type.name !== 'jdk.CPULoad') return undefined;
    return () => {
      if (intervals.length === MAX_INTERVALS) return;
      intervals.push({
        endTicks: row.number('startTime'),
        jvmLoad: row.number('jvmUser') + row.number('jvmSystem'),
        machineLoad: row.number('machineTotal'),
        samples: 0,
        sampledNanos: 0,
        threads: new Set(),
      });
    };
  });
  return intervals.sort((a, b) => a.endTicks - b.endTicks);
}

/** The index of the interval that holds a moment, or their number if it is after the last. */
function indexAt(intervals: Interval[], ticks: number): number {
  let low = 0;
  for (let high = intervals.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (intervals[middle].endTicks < ticks) low = middle + 1;
    else high = middle;
  }
  return low;
}

function scaleOf(interval: Interval, lengthNanos: number, processors: number): number {
  const { jvmLoad, machineLoad, samples, sampledNanos, threads } = interval;
  const measuredNanos = Math.min(jvmLoad * processors, threads.size) * lengthNanos;
  if (!(measuredNanos > 0 && sampledNanos > 0)) return 1;
  const scale = measuredNanos / sampledNanos;
  // More than the whole JVM used, and by more than chance: threads were sampled while they waited for a processor.
  if (scale < 1) return scale < 1 - 2 / Math.sqrt(samples) ? scale : 1;
  // Otherwise what is missing may be native code or the collector, whose time no Java stack should get.
  const isSaturated = sampledNanos >= lengthNanos * THREADS_A_PERIOD * SATURATED;
  return threads.size >= THREADS_A_PERIOD && (isSaturated || machineLoad >= BUSY_MACHINE) ? scale : 1;
}

/**
 * The JDK's recorder samples a few threads that could run, not those that do. Returns the factor that brings the
 * samples of a moment to the JVM's measured CPU time, where that is what made them wrong, and else 1.
 */
export function cpuScale(chunk: Chunk, periodNanosAt: (ticks: number) => number): (ticks: number) => number {
  const intervals = readIntervals(chunk);
  if (intervals.length < 2) return () => 1;
  chunk.readEvents((row) => {
    if (row.type.name !== 'jdk.ExecutionSample') return undefined;
    const threadAt = Math.max(row.indexOf('sampledThread'), row.indexOf('eventThread'));
    return () => {
      const ticks = row.number('startTime');
      const interval = intervals.at(indexAt(intervals, ticks));
      if (!interval) return;
      interval.samples++;
      interval.sampledNanos += periodNanosAt(ticks);
      if (interval.threads.size < MAX_THREADS) interval.threads.add(row.values[threadAt]);
    };
  });
  const processors = processorCount(chunk);
  // The first event has no known start, so the chunk's two ends take the factors next to them.
  const scales = intervals.slice(1).map((interval, before) => {
    const lengthNanos = (interval.endTicks - intervals[before].endTicks) * chunk.header.nanosPerTick;
    return scaleOf(interval, lengthNanos, processors);
  });
  return (ticks) => scales[Math.min(scales.length - 1, Math.max(0, indexAt(intervals, ticks) - 1))];
}
