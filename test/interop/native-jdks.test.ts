import { join } from 'node:path';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { expectTrueBytesAcrossIntervals, expectTrueBytesWhereTheJvmIsBiased } from '../native/alloc-weights.ts';
import { attach } from '../native/attach.ts';
import { readApplied } from '../native/control.ts';
import { expectTrueExitCauses } from '../native/endings.ts';
import { expectTrueExceptions } from '../native/exceptions.ts';
import { expectKnownAnswers } from '../native/expectations.ts';
import { expectTrueDeadlocks, expectTrueHolders } from '../native/lock-watch.ts';
import { expectTrueNativeBytes, jemallocEnv } from '../native/native-memory.ts';
import { collectorsOf } from '../native/peers.ts';
import { withReleasedAgent } from '../native/portable-jdks.ts';
import { failedPercent, nanosIn, profile, stacksOf } from '../native/profiled-run.ts';
import { attachAfter, attachNativeThreads, exitAfter, stress } from '../native/stress.ts';
import { expectTrueTypes } from '../native/true-types.ts';
import { condaPackage } from '../support/conda.ts';
import { asyncProfilerArg, findJdk, JDK_VERSIONS } from '../support/jdks.ts';
import { type Jdk, type Jvm, jdkAt, startJvm } from '../support/jvm.ts';
import { temporaryFolder } from '../support/process.ts';

const releasedOn = async (version: number): Promise<Jdk> => withReleasedAgent(await findJdk(version));

// Downloads, and building the released library, can take longer than a test may.
beforeAll(async () => {
  await asyncProfilerArg('');
  for (const version of JDK_VERSIONS) await releasedOn(version);
});

// Each JDK lays out its frames and methods in its own way.
test.each(JDK_VERSIONS)('on JDK %i, workloads with known answers get their true stacks', async (version) => {
  const run = await expectKnownAnswers(await releasedOn(version), '');
  expect(run.info.javaVersion).toMatch(new RegExp(`^(1\\.)?${version}\\b`));
  expect(run.stacks.flatMap((stack) => stack.frames)).toContainEqual({
    name: 'Split.scramble',
    file: 'Split.java',
    line: 9,
    kind: 'java',
  });
});

// JDK 17 has its turn in test/native.
test.each([8, 11, 21, 25])('on JDK %i, wall, lock and alloc are true with all types on', async (version) => {
  await expectTrueTypes(await releasedOn(version), version === 8 || version === 21);
});

test.each([8, 21, 25])('on JDK %i, exceptions and live_native are true', async (version) => {
  const jdk = await releasedOn(version);
  await expectTrueExceptions(jdk, version !== 21);
  await expectTrueNativeBytes(jdk, version === 21 ? undefined : jemallocEnv());
});

// Each of these keeps the owner of a monitor, or the class of an object, in its own way.
test('deadlocks are found on each kind of JDK', async () => {
  const setups: [number, string[]][] = [
    [8, []],
    [21, []],
    [25, ['-XX:+UseZGC', '-XX:+UseCompactObjectHeaders']],
  ];
  await Promise.all(setups.map(async ([version, flags]) => expectTrueDeadlocks(await releasedOn(version), flags)));
});

test.each([8, 25])('on JDK %i, holders of locks are named, and exits say why', async (version) => {
  await expectTrueHolders(await releasedOn(version), [], version > 8);
  await expectTrueExitCauses(await releasedOn(version));
});

// bench/agent/stress.bench.ts stresses the versions between these two as well.
describe.each([Math.min(...JDK_VERSIONS), Math.max(...JDK_VERSIONS)])('on JDK %i', (version) => {
  let jdk: Jdk;
  beforeAll(async () => {
    jdk = await releasedOn(version);
  });

  test('safepoint mode survives stress', async () => {
    const run = await profile({ jdk, agent: 'mode=safepoint,interval=1ms', command: ['Stress', '1500'] });
    expect(nanosIn(run.stacks, 'java.lang.Thread.run')).toBeGreaterThan(0);
  });

  test('each collector survives stress beside another profiler', async () => {
    for (const collector of collectorsOf(jdk)) {
      const run = await stress(jdk, collector, 2500);
      const { stacks } = run;
      expect(nanosIn(stacksOf(run, 'wall'), 'Stress.main'), collector).toBeGreaterThan(0);
      expect(stacksOf(run, 'lock'), collector).not.toEqual([]);
      expect(nanosIn(stacks, 'Stress.nullChecks'), collector).toBeGreaterThan(0);
      expect(failedPercent(stacks), collector).toBeLessThan(10);
    }
  });

  test('exits and attaches under stress do no harm', async () => {
    await exitAfter(jdk, 0, false);
    await exitAfter(jdk, 200, true);
    await attachAfter(jdk, 0, 30);
    expect(await attachAfter(jdk, 100, 3000)).toBe(true);
  });
});

test.each([8, 21, 25])('on JDK %i, native threads attach while sampling goes off and on', async (version) => {
  const run = await attachNativeThreads(await releasedOn(version));
  if (version > 8) expect(nanosIn(stacksOf(run, 'alloc'), 'Brief.allocate')).toBeGreaterThan(0);
  expect(run.end).toBeDefined();
});

/** In a heap this small, an attaching thread often waits for a collection before it has a Thread object. */
async function startAttachingThreads(version: number, cwd: string, scenes: string[]): Promise<Jvm> {
  const jvmArgs = ['-Xmx32m', '-XX:+UseG1GC'];
  const jvm = await startJvm({ jdk: await findJdk(version), cwd, jvmArgs, command: ['Scenes', ...scenes] });
  onTestFinished(async () => void (await jvm.stop()));
  await jvm.printed('waiting');
  return jvm;
}

test.each([21, 25])('JDK %i survives a late attach while native threads keep attaching to it', async (version) => {
  for (let round = 0; round < 4; round++) {
    const spool = temporaryFolder();
    const jvm = await startAttachingThreads(version, spool, ['keepAttaching=16', 'sleep=200', 'await']);
    expect(await attach(jvm, `spool=${spool}`), jvm.stdout).toBe(0);
    jvm.resume();
    expect(await jvm.exited).toBe(0);
  }
});

test('a late attach is put off while a native thread is stuck in attaching', async () => {
  const spool = temporaryFolder();
  const scenes = ['stallAttaches=1', 'keepAttaching=1', 'await', 'stallAttaches=0', 'await'];
  const jvm = await startAttachingThreads(25, spool, scenes);
  expect(await attach(jvm, `spool=${spool}`)).toBe(5);
  await expect.poll(() => jvm.stderr).toContain('a native thread is still attaching');
  jvm.resume();
  await jvm.printed('waiting\nwaiting');
  expect(await attach(jvm, `spool=${spool}`)).toBe(0);
});

test.each(['20.0.2', '21.0.1'])('JDK %s, which alloc would crash, goes without it', async (version) => {
  const prefix = await condaPackage(`jdk-${version}`, `openjdk=${version}`);
  const run = await attachNativeThreads(jdkAt(join(prefix, 'lib/jvm')));
  expect(readApplied(run.folder)).toMatchObject({
    types: ['cpu', 'wall', 'lock'],
    problems: [expect.stringContaining('use 21.0.2 or later')],
  });
});

test.each([11, 25])('on JDK %i, alloc is true for mixed sizes, new threads and new intervals', async (version) => {
  const jdk = await findJdk(version);
  await expectTrueBytesWhereTheJvmIsBiased(jdk);
  await expectTrueBytesAcrossIntervals(jdk);
});

test.each([21, 25])('on JDK %i, the frames of virtual threads have a root of their own', async (version) => {
  const run = await profile({
    jdk: await findJdk(version),
    agent: 'interval=1ms',
    command: ['Scenes', 'virtualThreads=60'],
  });
  const working = run.stacks.filter((stack) => stack.names.includes('Split.scramble'));
  expect(new Set(working.map((stack) => stack.names.at(-1)))).toEqual(new Set(['[virtual thread]']));
  expect(nanosIn(working, '[frames on the heap]')).toBeGreaterThan(0);
  expect(failedPercent(run.stacks)).toBeLessThan(2);
});
