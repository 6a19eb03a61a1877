import { expect, test } from 'vitest';
import { fuzz, stacksOf } from '../../../test/support/imported.ts';
import { jfrChunk } from '../../../test/support/jfr-writer.ts';
import { sum } from '../../model.ts';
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
  [{ event: 'wall', interval: '0' }, ['RUNNABLE', 'SLEEPING'], { wall: 100e6 }],
  [{ event: 'cpu', interval: '1000', wall: '7000' }, ['DEFAULT', 'RUNNABLE', 'SLEEPING'], { cpu: 1000, wall: 14_000 }],
  [{ event: 'cache-misses', interval: '1000' }, ['DEFAULT'], { cache_misses: 1000 }],
])('async-profiler with %j and samples that are %j gives %j', (options, states, expected) => {
  const events = states.map((state) => sample(0, { fields: { state: `STATE_${state}` } }));
  const settings = Object.entries(options).map((setting) => [SAMPLE, ...setting]);
  expect(totals(read(events, { settings, types: ASYNC_PROFILER }))).toEqual(expected);
});

test('lost samples of CPU time weigh the stated period, and a guess is owned up to', () => {
  const lost = [{ type: 'jdk.CPUTimeSamplesLost', fields: { lostSamples: 3 } }];
  const withThrottle = (throttle) =>
    read(lost, { settings: [['jdk.CPUTimeSample', 'throttle', throttle]], types: { 'jdk.CPUTimeSample': [] } });
  expect([totals(withThrottle('1ms')), withThrottle('1ms').warnings]).toEqual([{ cpu: 3e6 }, []]);
  expect(withThrottle('500/s').warnings).toEqual([expect.stringContaining('10 ms is assumed')]);
});

test("Datadog's samples stand for their weight in intervals, and displace the JDK's", () => {
  const [cpu, wall] = ['datadog.ExecutionSample', 'datadog.MethodSample'];
  const events = [cpu, wall].map((type) => sample(0, { type, fields: { weight: 3 } }));
  const settings = [
    [cpu, 'interval', '100'],
    [wall, 'interval', '5000'],
  ];
  const file = importJfr(Buffer.concat([chunk([sample()]), chunk(events, { settings })]));
  expect([totals(file), file.skipped.map(({ type }) => type)]).toEqual([{ cpu: 300, wall: 15_000 }, [SAMPLE]]);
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

test('durations are in ticks, and an idle thread is not a contended lock', () => {
  const park = (parkedClass, duration) => ({ type: 'jdk.ThreadPark', fields: { duration, parkedClass } });
  const file = read([
    { type: 'jdk.JavaMonitorEnter', fields: { duration: 2000, monitorClass: 'A' } },
    park('java/util/concurrent/locks/ReentrantLock$NonfairSync', 40),
    park('java/util/concurrent/locks/ReentrantLock$NonfairSync', -6n),
    park('java/util/concurrent/locks/AbstractQueuedSynchronizer$ConditionObject', 600),
  ]);
  expect(totals(file)).toEqual({ lock: 1020, wait: 300 });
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
  const [{ slices }] = importJfr(chunk(events), { labelsOf: (id) => ({ odd: String(id % 2) }) }).profiles;
  expect(slices.map(({ labels, counts }) => [labels.odd, sum(counts)])).toEqual([
    [undefined, 1],
    ['1', 2],
    ['0', 1],
  ]);
});

test('a recording is refused wherever it is cut', () => {
  const whole = chunk([sample()]);
  const twice = Buffer.concat([whole, whole]);
  for (let length = 4; length < twice.length; length++) {
    if (length !== whole.length) expect(() => importJfr(twice.subarray(0, length))).toThrow('cut off');
  }
});

test('types that hold themselves, or that take no bytes however many there are, cost no time', () => {
  expect(() => read([sample()], { types: { Loop: ['next:Loop'] } })).toThrow('nest more than');
  const empty = { T0: [] };
  for (let level = 1; level < 14; level++) empty[`T${level}`] = Array(40).fill(`part:T${level - 1}`);
  const types = { ...empty, [SAMPLE]: ['startTime:long', 'nothing:T13', 'stackTrace:*Trace', 'eventThread:*Thread'] };
  expect(totals(read([sample()], { types }))).toEqual({ cpu: 10e6 });
});

test('a damaged recording is read or refused, and never breaks the reader', () => {
  const sound = chunk([
    sample(1, { thread: 'main' }),
    { type: 'jdk.ObjectAllocationSample', frames: work, fields: { objectClass: '[B', weight: 9 } },
    { type: 'jdk.ThreadPark', at: 20, fields: { duration: 50, parkedClass: 'A' } },
  ]);
  const refusals = fuzz(sound, importJfr, 5000);
  expect(refusals).toBeGreaterThan(1500);
  expect(refusals).toBeLessThan(4750);
});
