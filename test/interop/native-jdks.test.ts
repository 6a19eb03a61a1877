import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { expectLightBriefThreads, expectTrueBytesAcrossIntervals } from '../native/alloc-weights.ts';
import { readApplied } from '../native/control.ts';
import { expectKnownAnswers } from '../native/expectations.ts';
import { collectorsOf } from '../native/peers.ts';
import { muslJdk, withReleasedAgent } from '../native/portable-jdks.ts';
import { failedPercent, nanosIn, profile, stacksOf } from '../native/profiled-run.ts';
import { attachAfter, attachNativeThreads, exitAfter, stress } from '../native/stress.ts';
import { expectTrueTypes } from '../native/true-types.ts';
import { condaPackage } from '../support/conda.ts';
import { asyncProfilerArg, findJdk, JDK_VERSIONS } from '../support/jdks.ts';
import { type Jdk, jdkAt } from '../support/jvm.ts';

beforeAll(() => asyncProfilerArg('').then(() => undefined));

describe.each([
  ...JDK_VERSIONS.map((version) => ({
    version,
    libc: 'glibc',
    find: async () => withReleasedAgent(await findJdk(version)),
  })),
  { version: 17, libc: 'musl', find: muslJdk },
])('the released agent on JDK $version with $libc', ({ version, find }) => {
  let jdk: Jdk;
  beforeAll(async () => {
    jdk = await find();
  });

  test('workloads with known answers get their true stacks', async () => {
    const run = await expectKnownAnswers(jdk, '');
    expect(run.info.javaVersion).toMatch(new RegExp(`^(1\\.)?${version}\\b`));
    expect(run.stacks.flatMap((stack) => stack.frames)).toContainEqual({
      name: 'Split.scramble',
      file: 'Split.java',
      line: 9,
      kind: 'java',
    });
  });

  test('wall, lock and alloc are true with all types on', async () => {
    await expectTrueTypes(jdk, version === 8 || version === 21);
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

  test('native threads attach to the JVM while sampling goes off and on', async () => {
    const run = await attachNativeThreads(jdk);
    if (version > 8) expect(nanosIn(stacksOf(run, 'alloc'), 'Brief.allocate')).toBeGreaterThan(0);
    expect(run.end).toBeDefined();
  });

  test('exits and attaches under stress do no harm', async () => {
    await exitAfter(jdk, 0, false);
    await exitAfter(jdk, 200, true);
    await attachAfter(jdk, 0, 30);
    expect(await attachAfter(jdk, 100, 3000)).toBe(true);
  });
});

test.each(['20.0.2', '21.0.1'])('JDK %s, which alloc would crash, goes without it', async (version) => {
  const prefix = await condaPackage(`jdk-${version}`, `openjdk=${version}`);
  const run = await attachNativeThreads(jdkAt(join(prefix, 'lib/jvm')));
  expect(readApplied(run.folder)).toMatchObject({
    types: ['cpu', 'wall', 'lock'],
    problems: [expect.stringContaining('use 21.0.2 or later')],
  });
});

test.each([11, 25])('on JDK %i, new threads and new intervals do not inflate alloc', async (version) => {
  const jdk = await findJdk(version);
  await expectLightBriefThreads(jdk);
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
