import { identifier } from '../pprof-types.ts';
import type { Chunk } from './chunk.ts';
import { cpuScale, processorCount } from './cpu-load.ts';
import { EXCEPTION_EVENT, throttledScale } from './exceptions.ts';
import type { CutAllocation } from './first-allocations.ts';
import { nanosOf, type Settings } from './jfr-settings.ts';
import type { Row } from './values.ts';

/** Events that measure one type in one way. */
export interface Source {
  type: string;
  unit: string;
  events: string;
  /** The value of the label `sampling_mode`, by which answers know what these events miss. */
  mode?: string;
}

const source = (type: string, unit: string, events: string, mode?: string): Source => ({ type, unit, events, mode });
const JDK_CPU = source('cpu', 'nanoseconds', 'jdk.ExecutionSample', 'jfr');
const CPU_TIME = source('cpu', 'nanoseconds', 'jdk.CPUTimeSample');
const DATADOG_CPU = source('cpu', 'nanoseconds', 'datadog.ExecutionSample');
const ASYNC_CPU = source('cpu', 'nanoseconds', 'CPU samples');
const RUNNABLE = source('cpu', 'nanoseconds', 'wall-clock samples', 'runnable');
const WALL = source('wall', 'nanoseconds', 'wall-clock samples');
const SAMPLED_ALLOC = source('alloc', 'bytes', 'jdk.ObjectAllocationSample');
const DATADOG_ALLOC = source('alloc', 'bytes', 'datadog.ObjectSample');
const TLAB_ALLOC = source('alloc', 'bytes', 'TLAB events');
const JDK_LOCK = source('lock', 'nanoseconds', 'lock events', 'jfr');
const ASYNC_LOCK = source('lock', 'nanoseconds', 'lock events');
const WAIT = source('wait', 'nanoseconds', 'wait events', 'jfr');
const EXCEPTIONS = source('exceptions', 'count', EXCEPTION_EVENT, 'jfr');

/** Events of different sources that measure one type twice, the most exact first. */
export const RIVALS: ReadonlyMap<string, Source> = new Map([
  ['datadog.ExecutionSample', DATADOG_CPU],
  ['jdk.CPUTimeSample', CPU_TIME],
  ['jdk.CPUTimeSamplesLost', CPU_TIME],
  ['jdk.ExecutionSample', JDK_CPU],
  ['datadog.ObjectSample', DATADOG_ALLOC],
  ['jdk.ObjectAllocationInNewTLAB', TLAB_ALLOC],
  ['jdk.ObjectAllocationOutsideTLAB', TLAB_ALLOC],
  ['jdk.ObjectAllocationSample', SAMPLED_ALLOC],
]);

const JDK_PERIOD_NANOS = 20e6;
const CPU_INTERVAL_NANOS = 10e6;
const WALL_INTERVAL_NANOS = 50e6;
/** async-profiler's events whose interval is a time. The others, such as `cache-misses`, count something. */
const CLOCKS = new Set(['', 'cpu', 'cpu-clock', 'itimer', 'ctimer', 'wall']);
/** A thread parked on anything else, such as a pool's queue, is idle and not contending. */
const CONTENDED = /^java.util.concurrent.(?:locks.(?:Reentrant(?:ReadWrite)?Lock|StampedLock)|Semaphore)\b/;

const because = (reason: string, names: string[]): [string, string][] => names.map((name) => [name, reason]);

/** Events that someone could look for in a profile, but that have no type here, and why. */
export const LEFT_OUT: ReadonlyMap<string, string> = new Map([
  ['jdk.JavaErrorThrow', `They are only the errors. ${EXCEPTION_EVENT} has those and all other exceptions.`],
  ['datadog.ExceptionSample', 'They do not say how many exceptions each stands for.'],
  ['jdk.NativeMethodSample', 'They do not tell running from blocked, so they are neither CPU nor wall time.'],
  ['jdk.GarbageCollection', 'Signals are kept with cpu samples, and the recording has none.'],
  ...because(
    'Only CPU, wall time, allocation, live objects, exceptions, locks and waits on monitors or parks are read.',
    [
      'jdk.ThreadSleep',
      'jdk.VirtualThreadPinned',
      'jdk.SocketRead',
      'jdk.SocketWrite',
      'jdk.FileRead',
      'jdk.FileWrite',
      'jdk.FileForce',
      'jdk.MethodTrace',
      'profiler.Malloc',
      'profiler.NativeLock',
    ],
  ),
]);

export interface EventContext {
  chunk: Chunk;
  settings: Settings;
  /** By the position of the event. */
  cutAllocations: ReadonlyMap<number, CutAllocation>;
  /** The interval to use where the recording states none, given the writer's default. */
  unstatedInterval(defaultNanos: number): number;
  warn(warning: string): void;
  /** Returns a function that adds the event now in `row` to a source. `frame` stands in for its stack. */
  recorder(row: Row, options?: { classField?: string; frame?: string; isCreation?: boolean }): Recorder;
}

/** With `gapMs`, the samples were taken that far apart, from the event's start on. */
export type Recorder = (source: Source, samples: number, weight: number, gapMs?: number) => void;
type Reader = (row: Row, context: EventContext) => () => void;

function intervalAt(row: Row, context: EventContext, setting: string, defaultNanos: number): (ticks: number) => number {
  const stated = context.settings.intervalAt(`${row.type.name} ${setting}`);
  return (ticks) => stated(ticks) || context.unstatedInterval(defaultNanos);
}

function asyncProfilerWallNanos({ settings, unstatedInterval }: EventContext): number {
  const stated = settings.last('wall') ?? settings.last('jdk.ExecutionSample interval');
  return stated === undefined ? unstatedInterval(WALL_INTERVAL_NANOS) : nanosOf(stated) || WALL_INTERVAL_NANOS;
}

/** With `event=wall` no engine samples CPU, so the threads that were not asleep stand for it, as in Pyroscope. */
function wallRecorder(row: Row, context: EventContext): (samples: number) => void {
  const { chunk, settings } = context;
  const record = context.recorder(row);
  const isOnlyClock = settings.last('event') === 'wall';
  const stateOf = chunk.cached(row, row.indexOf('state'), () => chunk.text(row, 'state'));
  const spanAt = row.indexOf('timeSpan');
  let intervalNanos = 0;
  return (samples) => {
    intervalNanos ||= asyncProfilerWallNanos(context);
    // An idle thread's samples come in batches, whose length is stated from version 4.3 on.
    const gapNanos = spanAt < 0 ? intervalNanos : (row.numberAt(spanAt) * chunk.nanosPerTick) / (samples - 1);
    record(WALL, samples, samples * intervalNanos, samples > 1 ? gapNanos / 1e6 : 0);
    if (isOnlyClock && stateOf() === 'STATE_RUNNABLE') record(RUNNABLE, samples, samples * intervalNanos);
  };
}

/** async-profiler writes the samples of all its engines as the JDK's event, and tells them apart by their state. */
const asyncProfilerSample: Reader = (row, context) => {
  const { chunk, settings } = context;
  const record = context.recorder(row);
  const recordWall = wallRecorder(row, context);
  const event = settings.last('event') ?? '';
  const stated = settings.last('jdk.ExecutionSample interval');
  const interval = nanosOf(stated);
  const counted = CLOCKS.has(event) ? undefined : source(identifier(event, 'events'), 'count', event);
  const hasWall = event === 'wall' || settings.last('wall') !== undefined;
  const stateOf = chunk.cached(row, row.indexOf('state'), () => chunk.text(row, 'state'));
  return () => {
    const state = stateOf();
    if (event === 'wall' || state === 'STATE_SLEEPING' || (hasWall && state === 'STATE_RUNNABLE')) recordWall(1);
    else if (counted) record(counted, 1, interval || 1);
    else if (stated === undefined) record(ASYNC_CPU, 1, context.unstatedInterval(CPU_INTERVAL_NANOS));
    else record(ASYNC_CPU, 1, interval || CPU_INTERVAL_NANOS);
  };
};

const jdkSample: Reader = (row, context) => {
  const record = context.recorder(row);
  const periodAt = intervalAt(row, context, 'period', JDK_PERIOD_NANOS);
  const nativePeriodAt = context.settings.intervalAt('jdk.NativeMethodSample period');
  const scaleAt = cpuScale(context.chunk, periodAt, (ticks) => nativePeriodAt(ticks) || JDK_PERIOD_NANOS);
  return () => {
    const ticks = row.number('startTime');
    const scale = scaleAt(ticks);
    if (scale !== 1)
      context.warn("Where the JDK's recorder could not keep up, cpu is scaled to the JVM's measured CPU time.");
    record(JDK_CPU, 1, periodAt(ticks) * scale);
  };
};

/** What a sample of CPU time usually weighs in a chunk. Its setting is a time, or a rate such as `500/s`. */
function cpuTimePeriodNanos({ chunk, settings, unstatedInterval }: EventContext): number {
  let samples = 0;
  let ticks = 0;
  chunk.readEvents((row) => {
    if (row.type.name !== 'jdk.CPUTimeSample') return undefined;
    return () => {
      samples++;
      ticks += row.number('samplingPeriod');
    };
  });
  if (samples > 0) return (ticks / samples) * chunk.header.nanosPerTick;
  const throttle = settings.last('jdk.CPUTimeSample throttle') ?? '';
  const [count, unit] = throttle.split('/');
  // A rate is shared by all processors.
  const nanos = unit ? (nanosOf(`1${unit.trim()}`) * (processorCount(chunk) || 1)) / Number(count) : nanosOf(throttle);
  return Number.isFinite(nanos) && nanos > 0 ? nanos : unstatedInterval(CPU_INTERVAL_NANOS);
}

/** A sample stands for `weight` intervals. */
const datadogSample =
  (into: Source, defaultNanos: number): Reader =>
  (row, context) => {
    const record = context.recorder(row);
    const interval = intervalAt(row, context, 'interval', defaultNanos);
    return () => record(into, 1, Math.max(1, row.number('weight')) * interval(row.number('startTime')));
  };

const weighed =
  (into: Source, classField: string, weightOf: (row: Row, chunk: Chunk) => number): Reader =>
  (row, { chunk, recorder }) => {
    const record = recorder(row, { classField });
    return () => record(into, 1, weightOf(row, chunk));
  };

const durationOf = (row: Row, chunk: Chunk): number => row.number('duration') * chunk.nanosPerTick;

/** async-profiler keeps the event with which a sum passes its interval, so a smaller one stands for the interval. */
const tlabEvent =
  (bytesField: string): Reader =>
  (row, { chunk, settings, recorder }) => {
    const record = recorder(row, { classField: 'objectClass' });
    const intervalBytes = (chunk.isFromAsyncProfiler && Number(settings.last('alloc'))) || 0;
    const bytesAt = row.indexOf(bytesField);
    return () => record(TLAB_ALLOC, 1, Math.max(intervalBytes, row.numberAt(bytesAt) || row.number('allocationSize')));
  };

/** It samples lock waits in the same way from version 4.0 on. Before, the same option was a threshold. */
function asyncProfilerLock(
  row: Row,
  { chunk, settings, recorder, warn }: EventContext,
  classField: string,
): () => void {
  const record = recorder(row, { classField });
  const statedNanos = nanosOf(settings.last('lock'));
  // Builds between releases, and forks, have the event that came in the same month.
  const isSampled =
    Number.parseInt(settings.last('version') ?? '', 10) >= 4 || chunk.declares('profiler.WallClockSample');
  if (!isSampled && statedNanos > 0)
    warn(`Before version 4.0, async-profiler leaves out waits under its lock option, here ${statedNanos / 1e6} ms.`);
  const leastNanos = isSampled ? statedNanos : 0;
  return () => record(ASYNC_LOCK, 1, Math.max(leastNanos, durationOf(row, chunk)));
}

const exceptionEvent: Reader = (row, { chunk, settings, recorder, warn }) => {
  const record = recorder(row, { classField: 'thrownClass', isCreation: true });
  const throttle = settings.last(`${EXCEPTION_EVENT} throttle`) ?? 'off';
  const scaleAt = throttle === 'off' ? () => 1 : throttledScale(chunk);
  let owed = 0;
  return () => {
    const scale = scaleAt?.(row.number('startTime')) ?? 1;
    if (!scaleAt) warn('The recorder kept only some exceptions and did not count the rest, so totals may read low.');
    if (scale > 1)
      warn("Where the recorder kept only some exceptions, they are scaled to the JVM's count, and are rough.");
    // Weights are whole, so what rounding leaves goes to the next.
    owed += scale;
    const weight = Math.round(owed);
    owed -= weight;
    record(EXCEPTIONS, 1, weight);
  };
};

const READERS: Record<string, Reader> = {
  'jdk.ExecutionSample': (row, context) =>
    (context.chunk.isFromAsyncProfiler ? asyncProfilerSample : jdkSample)(row, context),
  // The JVM made these ticks from a time, by the rate that it states.
  'jdk.CPUTimeSample': weighed(CPU_TIME, '', (row, { header }) => row.number('samplingPeriod') * header.nanosPerTick),
  'jdk.CPUTimeSamplesLost': (row, context) => {
    const record = context.recorder(row, { frame: '[lost samples]' });
    const periodNanos = cpuTimePeriodNanos(context);
    return () => record(CPU_TIME, row.number('lostSamples'), row.number('lostSamples') * periodNanos);
  },
  'profiler.WallClockSample': (row, context) => {
    const recordWall = wallRecorder(row, context);
    return () => recordWall(row.number('samples'));
  },
  'datadog.ExecutionSample': datadogSample(DATADOG_CPU, CPU_INTERVAL_NANOS),
  'datadog.MethodSample': datadogSample(WALL, WALL_INTERVAL_NANOS),
  // The object that did not fit stands for the whole buffer that it opened.
  'jdk.ObjectAllocationInNewTLAB': tlabEvent('tlabSize'),
  'jdk.ObjectAllocationOutsideTLAB': tlabEvent('allocationSize'),
  'jdk.ObjectAllocationSample': (row, { chunk, recorder, cutAllocations }) => {
    const record = recorder(row, { classField: 'objectClass' });
    return () => record(SAMPLED_ALLOC, 1, cutAllocations.get(chunk.eventAt)?.keptBytes ?? row.number('weight'));
  },
  'datadog.ObjectSample': weighed(DATADOG_ALLOC, 'objectClass', (row) => row.number('size') * row.number('weight')),
  [EXCEPTION_EVENT]: exceptionEvent,
  'jdk.JavaMonitorEnter': (row, context) =>
    context.chunk.isFromAsyncProfiler
      ? asyncProfilerLock(row, context, 'monitorClass')
      : weighed(JDK_LOCK, 'monitorClass', durationOf)(row, context),
  'jdk.JavaMonitorWait': weighed(WAIT, 'monitorClass', durationOf),
  'jdk.ThreadPark': (row, context) => {
    const { chunk } = context;
    // async-profiler records only parks on locks.
    if (chunk.isFromAsyncProfiler) return asyncProfilerLock(row, context, 'parkedClass');
    const record = context.recorder(row, { classField: 'parkedClass' });
    const isLock = chunk.cached(row, row.indexOf('parkedClass'), () => CONTENDED.test(chunk.text(row, 'parkedClass')));
    return () => record(isLock() ? JDK_LOCK : WAIT, 1, durationOf(row, chunk));
  },
};

/** What to do with each event of a row's type. All other events, with whatever secrets they hold, are never decoded. */
export function eventReader(row: Row, context: EventContext): (() => void) | undefined {
  return Object.hasOwn(READERS, row.type.name) ? READERS[row.type.name](row, context) : undefined;
}
