import { identifier } from '../pprof-types.ts';
import type { Chunk } from './chunk.ts';
import { nanosOf, type Settings } from './settings.ts';
import type { Row } from './values.ts';

/** Events that measure one type in one way. Two sources of a type measure the same thing twice, so one is kept. */
export interface Source {
  type: string;
  unit: string;
  events: string;
  /** The higher, the more exact. */
  rank: number;
}

const source = (type: string, unit: string, events: string, rank = 0): Source => ({ type, unit, events, rank });
const CPU = source('cpu', 'nanoseconds', 'jdk.ExecutionSample');
const CPU_TIME = source('cpu', 'nanoseconds', 'jdk.CPUTimeSample', 1);
const DATADOG_CPU = source('cpu', 'nanoseconds', 'datadog.ExecutionSample', 2);
const WALL = source('wall', 'nanoseconds', 'wall-clock samples');
const SAMPLED_ALLOC = source('alloc', 'bytes', 'jdk.ObjectAllocationSample');
const DATADOG_ALLOC = source('alloc', 'bytes', 'datadog.ObjectSample', 1);
const TLAB_ALLOC = source('alloc', 'bytes', 'TLAB events', 2);
const LOCK = source('lock', 'nanoseconds', 'lock events');
const WAIT = source('wait', 'nanoseconds', 'wait events');

const JDK_PERIOD_NANOS = 20e6;
const CPU_INTERVAL_NANOS = 10e6;
const WALL_INTERVAL_NANOS = 50e6;
/** async-profiler's events whose interval is a time. The others, such as `cache-misses`, count something. */
const CLOCKS = new Set(['', 'cpu', 'cpu-clock', 'itimer', 'ctimer', 'wall']);
/** A thread parked on anything else, such as a pool's queue, is idle and not contending. */
const CONTENDED = /^java.util.concurrent.(?:locks.(?:Reentrant(?:ReadWrite)?Lock|StampedLock)|Semaphore)\b/;

/** Sample events that have no type here, and why. */
export const LEFT_OUT: ReadonlyMap<string, string> = new Map([
  ['jdk.NativeMethodSample', 'They do not tell running from blocked, so they are neither CPU nor wall time.'],
  ...['jdk.OldObjectSample', 'profiler.LiveObject', 'datadog.HeapLiveObject'].map((name): [string, string] => [
    name,
    'They are a few surviving objects, not the whole heap.',
  ]),
  ...['datadog.ExceptionSample', 'jdk.MethodTrace', 'profiler.Malloc', 'profiler.NativeLock'].map(
    (name): [string, string] => [name, 'Only CPU, wall time, allocation, locks and waits are read.'],
  ),
]);

export interface EventContext {
  chunk: Chunk;
  settings: Settings;
  /** The interval to use where the recording states none, given the writer's default. */
  unstatedInterval(defaultNanos: number): number;
  /** Returns a function that adds the event now in `row` to a source. `frame` stands in for its stack. */
  recorder(row: Row, options?: { classField?: string; frame?: string }): Recorder;
}

export type Recorder = (source: Source, samples: number, weight: number) => void;
type Reader = (row: Row, context: EventContext) => () => void;

function intervalOf(row: Row, context: EventContext, setting: string, defaultNanos: number): () => number {
  const stated = context.settings.intervalAt(`${row.type.name} ${setting}`);
  return () => stated(row.number('startTime')) || context.unstatedInterval(defaultNanos);
}

function asyncProfilerWallNanos({ settings, unstatedInterval }: EventContext): number {
  const stated = settings.last('wall') ?? settings.last('jdk.ExecutionSample interval');
  return stated === undefined ? unstatedInterval(WALL_INTERVAL_NANOS) : nanosOf(stated) || WALL_INTERVAL_NANOS;
}

/** async-profiler writes the samples of all its engines as the JDK's event, and tells them apart by their state. */
const asyncProfilerSample: Reader = (row, context) => {
  const { chunk, settings } = context;
  const record = context.recorder(row);
  const event = settings.last('event') ?? '';
  const stated = settings.last('jdk.ExecutionSample interval');
  const interval = nanosOf(stated);
  const counted = CLOCKS.has(event) ? undefined : source(identifier(event, 'events'), 'count', event);
  const hasWall = event === 'wall' || settings.last('wall') !== undefined;
  const stateOf = chunk.cached(row, row.indexOf('state'), () => chunk.text(row, 'state'));
  return () => {
    const state = stateOf();
    if (event === 'wall' || state === 'STATE_SLEEPING' || (hasWall && state === 'STATE_RUNNABLE'))
      record(WALL, 1, asyncProfilerWallNanos(context));
    else if (counted) record(counted, 1, interval || 1);
    else if (stated === undefined) record(CPU, 1, context.unstatedInterval(CPU_INTERVAL_NANOS));
    else record(CPU, 1, interval || CPU_INTERVAL_NANOS);
  };
};

const jdkSample: Reader = (row, context) => {
  const [record, period] = [context.recorder(row), intervalOf(row, context, 'period', JDK_PERIOD_NANOS)];
  return () => record(CPU, 1, period());
};

/** A sample stands for `weight` intervals. */
const datadogSample =
  (into: Source, defaultNanos: number): Reader =>
  (row, context) => {
    const [record, interval] = [context.recorder(row), intervalOf(row, context, 'interval', defaultNanos)];
    return () => record(into, 1, Math.max(1, row.number('weight')) * interval());
  };

const weighed =
  (into: Source, classField: string, weightOf: (row: Row, nanosPerTick: number) => number): Reader =>
  (row, { chunk, recorder }) => {
    const record = recorder(row, { classField });
    return () => record(into, 1, weightOf(row, chunk.header.nanosPerTick));
  };

const durationOf = (row: Row, nanosPerTick: number): number => row.number('duration') * nanosPerTick;

const READERS: Record<string, Reader> = {
  'jdk.ExecutionSample': (row, context) =>
    (context.chunk.isFromAsyncProfiler ? asyncProfilerSample : jdkSample)(row, context),
  'jdk.CPUTimeSample': weighed(CPU_TIME, '', (row, nanosPerTick) => row.number('samplingPeriod') * nanosPerTick),
  'jdk.CPUTimeSamplesLost': (row, { recorder, settings, unstatedInterval }) => {
    const record = recorder(row, { frame: '[lost samples]' });
    const stated = nanosOf(settings.last('jdk.CPUTimeSample throttle'));
    return () => {
      const lost = row.number('lostSamples');
      record(CPU_TIME, lost, lost * (stated || unstatedInterval(CPU_INTERVAL_NANOS)));
    };
  },
  'profiler.WallClockSample': (row, context) => {
    const [record, interval] = [context.recorder(row), asyncProfilerWallNanos(context)];
    return () => record(WALL, row.number('samples'), row.number('samples') * interval);
  },
  'datadog.ExecutionSample': datadogSample(DATADOG_CPU, CPU_INTERVAL_NANOS),
  'datadog.MethodSample': datadogSample(WALL, WALL_INTERVAL_NANOS),
  // The object that did not fit stands for the whole buffer that it opened.
  'jdk.ObjectAllocationInNewTLAB': weighed(
    TLAB_ALLOC,
    'objectClass',
    (row) => row.number('tlabSize') || row.number('allocationSize'),
  ),
  'jdk.ObjectAllocationOutsideTLAB': weighed(TLAB_ALLOC, 'objectClass', (row) => row.number('allocationSize')),
  'jdk.ObjectAllocationSample': weighed(SAMPLED_ALLOC, 'objectClass', (row) => row.number('weight')),
  'datadog.ObjectSample': weighed(DATADOG_ALLOC, 'objectClass', (row) => row.number('size') * row.number('weight')),
  'jdk.JavaMonitorEnter': weighed(LOCK, 'monitorClass', durationOf),
  'jdk.JavaMonitorWait': weighed(WAIT, 'monitorClass', durationOf),
  'jdk.ThreadPark': (row, { chunk, recorder }) => {
    const record = recorder(row, { classField: 'parkedClass' });
    const isLock = chunk.cached(row, row.indexOf('parkedClass'), () => CONTENDED.test(chunk.text(row, 'parkedClass')));
    // async-profiler records only parks on locks.
    return () =>
      record(chunk.isFromAsyncProfiler || isLock() ? LOCK : WAIT, 1, durationOf(row, chunk.header.nanosPerTick));
  },
};

/** What to do with each event of a row's type. All other events, with whatever secrets they hold, are never decoded. */
export function eventReader(row: Row, context: EventContext): (() => void) | undefined {
  return Object.hasOwn(READERS, row.type.name) ? READERS[row.type.name](row, context) : undefined;
}
