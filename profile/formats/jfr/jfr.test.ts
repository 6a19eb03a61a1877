import { describe, expect, test } from 'vitest';
import { fuzz, stacksOf } from '../../../test/support/imported.ts';
import { jfrChunk, unfinished } from '../../../test/support/jfr-writer.ts';
import { sum } from '../../model.ts';
import { readHeaders } from './headers.ts';
import { importJfr } from './import.ts';
import { decodeModifiedUtf8 } from './modified-utf8.ts';

const startMs = 1.9e12;
const SAMPLE = 'jdk.ExecutionSample';
const ASYNC_PROFILER = { 'profiler.Log': [] };
const work = ['shop/Cart price', 'shop/Main main'];
const sample = (at = 0, more = {}) => ({ type: SAMPLE, at, frames: work, ...more });
const chunk = (events, more = {}) =>
  jfrChunk({ startMs, seconds: 30, events, settings: [[SAMPLE, 'period', '10 ms']], ...more });
const read = (events, more = {}) => importJfr(chunk(events, more));
const totals = ({ profiles }) => Object.fromEntries(profiles.map(({ type, profile }) => [type, sum(profile.weights)]));
const timeline = ({ profiles }) => profiles[0].slices.map(({ offsetMs, counts }) => [offsetMs, sum(counts)]);
const modes = ({ profiles }) =>
  Object.fromEntries(profiles.map(({ type, slices }) => [type, slices[0].labels.sampling_mode]));
const joined = (...chunks) => importJfr(Buffer.concat(chunks));
const byAsyncProfiler = (options, events, more = {}) => {
  const settings = Object.entries(options).map((setting) => [SAMPLE, ...setting]);
  return read(events, { settings, types: { ...ASYNC_PROFILER, [SAMPLE]: ['startTime:long'] }, ...more });
};
const allocated = (at, weight, thread = undefined) => ({
  type: 'jdk.ObjectAllocationSample',
  at,
  thread,
  frames: work,
  fields: { weight },
});
const inNewTlab = (at, tlabSize) => ({ type: 'jdk.ObjectAllocationInNewTLAB', at, fields: { tlabSize } });

test('each chunk is read by its own type ids and keys, and samples keep their time', () => {
  const later = { startMs: startMs + 60_000, firstId: 23, firstKey: 2n ** 63n, settings: [] };
  const other = sample(11, { frames: ['shop/Tax rate', 'shop/Tax due'], thread: 'pool-1-thread-7' });
  const file = importJfr(Buffer.concat([chunk([sample(25), sample(1), sample(-4)]), chunk([other], later)]));
  expect(stacksOf(file, 'cpu')).toEqual({
    'shop.Main.main;shop.Cart.price': 30e6,
    '[thread: pool-N-thread-N];shop.Tax.due;shop.Tax.rate': 10e6,
  });
  expect([file.startMs, file.durationMs, file.warnings]).toEqual([startMs, 90_000, []]);
  expect(timeline(file)).toEqual([
    [0, 2],
    [20_000, 1],
    [70_000, 1],
  ]);
});

test('a sample weighs the period that held when it was taken, and a guess is owned up to', () => {
  const settings = [
    [SAMPLE, 'period', '1 ms', 10],
    [SAMPLE, 'period', '20 ms', 0],
  ];
  expect(totals(read([sample(5), sample(15)], { settings }))).toEqual({ cpu: 21e6 });
  const unstated = chunk([sample()], { settings: [] });
  expect(importJfr(unstated).warnings).toEqual([expect.stringContaining('20 ms is assumed')]);
  expect(totals(importJfr(unstated, { periodNanos: 5 }))).toEqual({ cpu: 5 });
});

test.each([
  [{ event: 'ctimer', interval: '0' }, ['DEFAULT', 'RUNNABLE'], { cpu: 20e6 }],
  [{ event: 'wall', interval: '0' }, ['RUNNABLE', 'SLEEPING'], { cpu: 50e6, wall: 100e6 }],
  [{ event: 'cpu', interval: '1000', wall: '7000' }, ['DEFAULT', 'RUNNABLE', 'SLEEPING'], { cpu: 1000, wall: 14_000 }],
  [{ event: 'cache-misses', interval: '1000' }, ['DEFAULT'], { cache_misses: 1000 }],
])('async-profiler with %j and samples that are %j gives %j', (options, states, expected) => {
  const events = states.map((state) => sample(0, { fields: { state: `STATE_${state}` } }));
  expect(totals(byAsyncProfiler(options, events, { types: ASYNC_PROFILER }))).toEqual(expected);
});

test('CPU that is taken from wall samples is marked, and is not added to that of a CPU engine', () => {
  const events = ['RUNNABLE', 'SLEEPING'].map((state) =>
    sample(0, { type: 'profiler.WallClockSample', fields: { state: `STATE_${state}`, samples: 1 } }),
  );
  const file = byAsyncProfiler({ event: 'wall', interval: '700' }, events);
  expect(totals(file)).toEqual({ cpu: 700, wall: 1400 });
  expect(modes(file)).toEqual({ cpu: 'runnable', wall: undefined });
  expect(totals(byAsyncProfiler({ event: 'ctimer', wall: '700' }, events))).toEqual({ wall: 1400 });
});

test.each([
  ['by their stated span', { timeSpan: 39.8 * 2e9 }, [50, 50, 50, 50]],
  ['by a span that is longer than their intervals', { timeSpan: 59.7 * 2e9 }, [34, 33, 33, 34, 33, 33]],
  ['by their interval, where no span is stated', {}, [50, 50, 50, 50]],
])('batched wall samples are spread %s', (_, span, counts) => {
  const batch = sample(0.05, { type: 'profiler.WallClockSample', fields: { samples: 200, ...span } });
  const file = byAsyncProfiler({ wall: '200000000' }, [batch], { seconds: 60 });
  expect(timeline(file)).toEqual(counts.map((count, step) => [step * 10_000, count]));
  expect(totals(file)).toEqual({ wall: 40e9 });
});

test.each([
  ['4.0', 2 * 10e6 + 30e6, []],
  ['3.0', 2 * 1e6 + 30e6, [expect.stringContaining('waits under its lock option, here 10 ms')]],
])('the short lock waits of async-profiler %s weigh what they stand for', (version, lock, warnings) => {
  const wait = (type, milliseconds) => ({ type, fields: { duration: milliseconds * 2e6 } });
  const waits = [wait('jdk.JavaMonitorEnter', 1), wait('jdk.ThreadPark', 1), wait('jdk.ThreadPark', 30)];
  const file = byAsyncProfiler({ version, lock: '10000000' }, waits);
  expect([totals(file), modes(file), file.warnings]).toEqual([{ lock }, { lock: undefined }, warnings]);
});

test("async-profiler's sampled allocation buffers, as on JDK 8, weigh at least its interval", () => {
  expect(totals(byAsyncProfiler({ alloc: '5000' }, [inNewTlab(0, 100), inNewTlab(0, 9000)]))).toEqual({
    alloc: 14_000,
  });
});

test('lost samples of CPU time weigh what the others do, else what the setting says', () => {
  const lost = { type: 'jdk.CPUTimeSamplesLost', fields: { lostSamples: 3 } };
  const taken = sample(0, { type: 'jdk.CPUTimeSample', fields: { samplingPeriod: 5 * 2e6 } });
  const machine = { type: 'jdk.CPUInformation', fields: { hwThreads: 2 } };
  for (const [throttle, events, cpu] of [
    ['500/s', [lost, taken], 20e6],
    ['500/s', [lost, machine], 12e6],
    ['1ms', [lost], 3e6],
  ]) {
    const types = events.includes(taken) ? {} : { 'jdk.CPUTimeSample': [] };
    const file = read(events, { settings: [['jdk.CPUTimeSample', 'throttle', throttle]], types });
    expect([totals(file), modes(file), file.warnings]).toEqual([{ cpu }, { cpu: undefined }, []]);
  }
  expect(read([lost], { settings: [] }).warnings).toEqual([expect.stringContaining('10 ms is assumed')]);
});

test.each([
  ['up, when more threads ran than it takes at a time', { threads: 12, samples: 95, cores: 12, machine: 0.75 }, 12],
  ['up, when it got too little of a full machine', { threads: 12, samples: 12, cores: 3, machine: 1 }, 3],
  ['up, when its few turns were full', { threads: 12, samples: 12, native: 3, cores: 3, machine: 1 }, 3],
  ['up by no more than the turns that it lost', { threads: 8, samples: 8, native: 25, cores: 3, machine: 1 }, 0.8],
  ['not at all, when it kept up on a full machine', { threads: 8, samples: 8, native: 51, cores: 3, machine: 1 }, 0.4],
  ['up to no more than its threads can use', { threads: 6, samples: 95, cores: 15, machine: 1 }, 6],
  ['down, when threads waited for a processor', { threads: 4, samples: 80, cores: 1, machine: 1 }, 1],
  ['not at all, when the rest may be native code', { threads: 12, samples: 20, cores: 3, machine: 0.5 }, 1],
  ['not at all, when the rest may be the compiler', { threads: 1, samples: 20, cores: 3, machine: 1 }, 1],
  ['not at all, when a few samples are more by chance', { threads: 1, samples: 2, cores: 0.05, machine: 0.1 }, 0.1],
])(
  "the CPU of the JDK's recorder is scaled %s",
  (_, { threads, samples, native = 0, cores, machine }, expectedCores) => {
    const events = [0, 1, 2].flatMap((second) => [
      ...Array.from({ length: samples }, (_, index) =>
        sample(second + (index + 0.5) / samples, { thread: `worker ${index % threads}` }),
      ),
      ...Array.from({ length: native }, (_, index) => ({
        type: 'jdk.NativeMethodSample',
        at: second + (index + 0.5) / native,
      })),
      // The JVM's first reading is always 0.
      { type: 'jdk.CPULoad', at: second + 1, fields: { jvmUser: second && cores / 16, machineTotal: machine } },
    ]);
    const file = read([...events, { type: 'jdk.CPUInformation', fields: { hwThreads: 16 } }], {
      settings: [[SAMPLE, 'period', '50 ms']],
    });
    expect(totals(file).cpu / 3e9).toBeCloseTo(expectedCores, 3);
    expect([sum(file.profiles[0].profile.counts), modes(file)]).toEqual([3 * samples, { cpu: 'jfr' }]);
    expect(file.warnings).toEqual(expectedCores === samples / 20 ? [] : [expect.stringContaining('scaled')]);
  },
);

test("ticks that outrun their stated rate are measured by the chunk's length", () => {
  const wait = { type: 'jdk.JavaMonitorEnter', fields: { duration: 5 * 2e9 } };
  expect(totals(read([wait, sample(30.5)])).lock).toBe(5e9);
  const file = read([wait, ...[1, 12, 13, 24, 26, 37.5].map((at) => sample(at))]);
  expect([totals(file), timeline(file).map(([, count]) => count)]).toEqual([{ cpu: 60e6, lock: 4e9 }, [2, 2, 2]]);
});

test('a burst after the last measure of load keeps its samples', () => {
  const idle = [1, 2].map((at) => ({ type: 'jdk.CPULoad', at, fields: { jvmUser: 0.01 } }));
  const burst = Array.from({ length: 90 }, (_, index) => sample(2.01 + index / 100));
  const events = [...idle, ...burst, { type: 'jdk.CPUInformation', fields: { hwThreads: 2 } }];
  expect(totals(read(events, { seconds: 3 }))).toEqual({ cpu: 900e6 });
});

describe("a thread's first allocation sample", () => {
  const counted = (at, allocated) => ({
    type: 'jdk.ThreadAllocationStatistics',
    at,
    fields: { allocated, thread: 'old' },
  });
  const samples = [allocated(3, 300, 'old'), allocated(2, 2e9, 'old'), allocated(4, 100, 'old')];
  const virtual = [2e9, 3e9, 100, 100, 100, 100].map((weight, at) => allocated(at, weight, `virtual ${at}`));

  test.each([
    ['is taken to be like its later ones', samples, 600],
    ['loses what the JVM had counted before', [...samples, counted(1, 2e9 - 70)], 470],
    ['is bounded by the counts around it', [...samples, counted(1, 5e9), counted(9, 5e9 + 450)], 450],
    ["is bounded by other threads' if it is alone", [...samples, allocated(5, 1e9, 'other')], 900],
    ['is whole if the thread is new', [...samples, { type: 'jdk.ThreadStart', fields: { thread: 'old' } }], 2e9 + 400],
    ['is that of a carrier, for virtual threads', virtual, 600],
  ])('%s', (_, events, alloc) => expect(totals(read(events))).toEqual({ alloc }));

  test('says what it lost, and is in the first of the chunks that follow each other', () => {
    const first = chunk(samples);
    const later = (seconds) => chunk([allocated(1, 5e9, 'old')], { startMs: startMs + seconds * 1000 });
    const file = joined(first, later(30));
    expect(totals(file)).toEqual({ alloc: 5e9 + 600 });
    expect(file.skipped).toEqual([
      { type: 'allocation before the recording', reason: expect.stringContaining('1,999,999,800 bytes') },
    ]);
    expect(totals(joined(first, later(3600)))).toEqual({ alloc: 600 + (2 << 20) });
  });
});

test("Datadog's samples stand for their weight in intervals, and displace the JDK's", () => {
  const [cpu, wall] = ['datadog.ExecutionSample', 'datadog.MethodSample'];
  const events = [cpu, wall].map((type) => sample(0, { type, fields: { weight: 3 } }));
  const settings = [
    [cpu, 'interval', '100'],
    [wall, 'interval', '5000'],
  ];
  const file = importJfr(Buffer.concat([chunk([sample()]), chunk(events, { settings, types: ASYNC_PROFILER })]));
  expect([totals(file), file.skipped.map(({ type }) => type)]).toEqual([{ cpu: 300, wall: 15_000 }, [SAMPLE]]);
  const afterIt = chunk([sample()], { startMs: startMs + 29_900 });
  expect(totals(joined(chunk(events, { settings }), afterIt)).cpu).toBe(300 + 10e6);
});

test('allocation counts once, though two kinds of event measured it', () => {
  const allocation = (type, fields) => ({ type: `jdk.ObjectAllocation${type}`, frames: ['A a'], fields });
  const file = read([
    allocation('InNewTLAB', { objectClass: '[[B', allocationSize: 24, tlabSize: 4096 }),
    allocation('OutsideTLAB', { objectClass: '[Ljava/lang/String;', allocationSize: 900 }),
    allocation('Sample', { objectClass: 'A', weight: 5000 }),
  ]);
  expect(stacksOf(file, 'alloc')).toEqual({ 'A.a;[class: byte[][]]': 4096, 'A.a;[class: java.lang.String[]]': 900 });
  expect(file.skipped).toEqual([{ type: 'jdk.ObjectAllocationSample', reason: expect.stringContaining('again') }]);
});

test('a brief second recording with other events takes nothing from the first', () => {
  const during = (seconds, events) => chunk(events, { startMs: startMs + seconds * 1000 });
  const timed = sample(0, { type: 'jdk.CPUTimeSample', fields: { samplingPeriod: 2 * 7e6 } });
  const file = joined(
    during(0, [allocated(1, 500), sample()]),
    during(30, [allocated(1, 48), inNewTlab(1, 50), sample(), timed]),
    // Its last events may be in the next chunk.
    during(60, [inNewTlab(0, 2), allocated(1, 500), timed, sample(5), sample(15)]),
  );
  expect(totals(file)).toEqual({ cpu: 37e6, alloc: 1050 });
});

test("the events of Oracle's JDK 9 and 10 are read under their own names", () => {
  const type = `com.oracle.${SAMPLE}`;
  expect(totals(read([sample(0, { type })], { settings: [[type, 'period', '3 ms']] }))).toEqual({ cpu: 3e6 });
});

test('socket reads and errors are listed as left out', () => {
  const types = ['jdk.SocketRead', 'jdk.JavaErrorThrow'];
  expect(read([sample(), ...types.map((type) => ({ type }))]).skipped.map(({ type }) => type)).toEqual(types);
});

const THROW = 'jdk.JavaExceptionThrow';
const thrown = (at, thrownClass, constructors) => ({
  type: THROW,
  at,
  frames: [...constructors.map((holder) => `${holder} <init>`), ...work],
  fields: { thrownClass },
});

test('an exception is charged to the code that made it, and an error once', () => {
  const file = read([
    thrown(0, 'shop/Refused', ['java/lang/Throwable', 'java/lang/Exception', 'shop/Refused', 'shop/Order']),
    thrown(0, 'java/lang/Error', ['java/lang/Throwable', 'java/lang/Error']),
    thrown(0, 'java/lang/Error', ['java/lang/Error']),
  ]);
  expect(stacksOf(file, 'exceptions')).toEqual({
    'shop.Main.main;shop.Cart.price;shop.Order.<init>;[class: shop.Refused]': 1,
    'shop.Main.main;shop.Cart.price;[class: java.lang.Error]': 1,
  });
});

test("throttled exceptions are scaled to the JVM's count, or else said to read low", () => {
  const settings = [[THROW, 'throttle', '100/s']];
  const events = [1.2, 1.4, 2.5].map((at) => thrown(at, 'A', ['java/lang/Throwable', 'A']));
  const counts = [50, 1051, 1052].map((throwables, index) => ({
    type: 'jdk.ExceptionStatistics',
    at: 1 + index,
    fields: { throwables },
  }));
  expect(totals(read([...events, ...counts], { settings }))).toEqual({ exceptions: 1002 });
  expect(read(events, { settings }).warnings).toEqual([expect.stringContaining('may read low')]);
});

test('durations are in ticks, and an idle thread is not a contended lock', () => {
  const park = (parkedClass, duration) => ({ type: 'jdk.ThreadPark', fields: { duration, parkedClass } });
  const file = read([
    { type: 'jdk.JavaMonitorEnter', fields: { duration: 2000, monitorClass: 'A' } },
    park('java/util/concurrent/locks/ReentrantLock$NonfairSync', 40),
    park('java/util/concurrent/locks/ReentrantLock$NonfairSync', -6n),
    park('java/util/concurrent/locks/AbstractQueuedSynchronizer$ConditionObject', 600),
  ]);
  expect(totals(file)).toEqual({ lock: 1020, wait: 300 });
  expect(modes(file)).toEqual({ lock: 'jfr', wait: 'jfr' });
});

test('frames get the names that the agent gives them, and a cut stack says so', () => {
  const frames = [
    ' not_walkable_Java ()L;',
    'libjvm.so Parker::park ()L;',
    'java/lang/invoke/LambdaForm$MH+0x00007f8177090218/543846639 invoke',
    'shop/Cart$$Lambda$669.0x0000000800fd7318.12 run',
  ];
  const file = read([sample(0, { frames, truncated: true })]);
  expect(Object.keys(stacksOf(file, 'cpu'))).toEqual([
    '[truncated];shop.Cart$$Lambda.run;java.lang.invoke.LambdaForm$MH.invoke;Parker::park;[not_walkable_Java]',
  ]);
  expect(file.warnings).toEqual([expect.stringContaining('stackdepth')]);
});

test('names keep their characters past U+FFFF', () => {
  const file = read([sample(0, { frames: ['shop/𠮷野家 größe😀', 'A half\ud83d'], thread: '🧵' })]);
  expect(stacksOf(file, 'cpu')).toEqual({ '[thread: 🧵];A.half\ufffd;shop.𠮷野家.größe😀': 10e6 });
});

test("text may mix the JVM's UTF-8 with the standard one, and other bad bytes are still told", () => {
  const mixed = Buffer.from('f09f9880c080eda0bdedb880ed9fbf', 'hex');
  expect(decodeModifiedUtf8(mixed, { fatal: true })).toBe('😀\0😀\ud7ff');
  expect(decodeModifiedUtf8(Buffer.from('61e962', 'hex'))).toBe('a\ufffdb');
  expect(() => decodeModifiedUtf8(Buffer.from('61eda0', 'hex'), { fatal: true })).toThrow('not valid');
});

test('contexts with the same labels share a slice', () => {
  const events = [0, 1, 2, 3].map((contextId) => sample(0, { fields: { contextId } }));
  const [{ slices }] = importJfr(chunk(events), {
    contextOf: (id) => ({ labels: { odd: String(id % 2) }, tags: {} }),
  }).profiles;
  expect(slices.map(({ labels, counts }) => [labels.odd, sum(counts)])).toEqual([
    [undefined, 1],
    ['1', 2],
    ['0', 1],
  ]);
});

test('a recording that is cut is refused in its first chunk, and keeps that with a warning anywhere later', () => {
  const first = chunk([sample()]);
  const both = Buffer.concat([first, chunk([sample(1), sample(2)])]);
  for (let length = 4; length < first.length; length++)
    expect(() => importJfr(both.subarray(0, length))).toThrow('cut off');
  for (let length = first.length + 1; length < both.length; length++) {
    const file = importJfr(both.subarray(0, length));
    expect([totals(file), file.warnings]).toEqual([{ cpu: 10e6 }, [expect.stringContaining('cut off')]]);
  }
});

test("a killed JVM's last chunk counts up to its last flush, if it had one", () => {
  const [first, last, next] = [1, 2, 4].map((count) => chunk(Array(count).fill(sample())));
  const neverFlushed = Buffer.from(last).fill(0, 8, 32);
  for (const [chunks, cpu] of [
    [[first, unfinished(last)], 30e6],
    [[first, neverFlushed], 10e6],
    [[first, Buffer.from(last).fill(0x95, 8, 56)], 10e6],
    [[unfinished(last), next], 60e6],
    [[first, neverFlushed, next], 50e6],
  ]) {
    const file = joined(...chunks);
    expect([totals(file), file.warnings]).toEqual([{ cpu }, [expect.stringContaining('unfinished')]]);
  }
});

test('a chunk counts once in a file, and only past the bytes that are stored of it', () => {
  const twice = chunk([sample(1), sample(2)]);
  expect(totals(joined(twice, twice))).toEqual({ cpu: 20e6 });
  const [{ id }] = readHeaders(twice).headers;
  const firstEventEnd = 68 + (twice[68] & 127);
  expect(totals(importJfr(twice, { storedBytes: new Map([[id, firstEventEnd]]) }))).toEqual({ cpu: 10e6 });
});

test('types that hold themselves, or that take no bytes however many there are, cost no time', () => {
  expect(() => read([sample()], { types: { Loop: ['next:Loop'] } })).toThrow('nest more than');
  const empty = { T0: [] };
  for (let level = 1; level < 14; level++) empty[`T${level}`] = Array(40).fill(`part:T${level - 1}`);
  const types = { ...empty, [SAMPLE]: ['startTime:long', 'nothing:T13', 'stackTrace:*Trace', 'eventThread:*Thread'] };
  expect(totals(read([sample()], { types }))).toEqual({ cpu: 10e6 });
});

test('many types under the name of one sample are refused', () => {
  const events = Array.from({ length: 25 }, (_, index) => sample(0, { type: `jdk.ExecutionSamp${10 + index}` }));
  const text = chunk(events, { settings: [] }).toString('latin1');
  const renamed = Buffer.from(text.replace(/ExecutionSamp\d\d/g, 'ExecutionSample'), 'latin1');
  expect(() => importJfr(renamed)).toThrow('types with the name of a sample');
});

test('a damaged recording is read or refused, and never breaks the reader', () => {
  const sound = chunk([
    sample(1, { thread: 'main' }),
    { type: 'jdk.ObjectAllocationSample', thread: 'main', frames: work, fields: { objectClass: '[B', weight: 9 } },
    ...[1, 2].map((at) => ({ type: 'jdk.CPULoad', at, fields: { jvmUser: 0.5 } })),
    { type: 'profiler.WallClockSample', fields: { samples: 9, timeSpan: 5e10 } },
    { type: 'jdk.ThreadPark', at: 20, fields: { duration: 50, parkedClass: 'A' } },
  ]);
  const refusals = fuzz(sound, importJfr, 3000);
  expect(refusals).toBeGreaterThan(900);
  expect(refusals).toBeLessThan(2850);
});
