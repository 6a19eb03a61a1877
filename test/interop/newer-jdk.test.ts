import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { attach } from '../native/attach.ts';
import { readApplied } from '../native/control.ts';
import { expectTrueLiveHeap } from '../native/live-heap.ts';
import {
  isFailed,
  nanosIn,
  nanosOf,
  profile,
  readRun,
  runFolders,
  type Stack,
  stacksOf,
  truthsOf,
} from '../native/profiled-run.ts';
import { findJdk } from '../support/jdks.ts';
import { compileWorkloads, type Jdk, startJvm } from '../support/jvm.ts';
import { temporaryFolder } from '../support/process.ts';

const WHY = 'this agent knows the insides of Java 8 to 25, not 26';

// conda-forge has no JDK 26, so JDK 25 plays its part; see test/workloads/newer_jdk.cpp.
let jdk: Jdk;
beforeAll(async () => {
  jdk = { ...(await findJdk(25)), firstAgent: join(await compileWorkloads(), 'libnewer_jdk.so') };
});

test('alloc and lock are true after a late attach, and the types that need the layout say why not', async () => {
  const spool = temporaryFolder();
  const jvm = await startJvm({ jdk, command: ['Mixed', '1500', '65536'], cwd: spool });
  await jvm.printed('waiting');
  expect(await attach(jvm, `spool=${spool},alloc-interval=64k,types=+live+live_native+exceptions`)).toBe(0);
  await expect.poll(() => readApplied(runFolders(spool)[0])).toBeDefined();
  jvm.resume();
  expect(await jvm.exited, jvm.stderr).toBe(0);

  const run = readRun(spool, jvm);
  expect(run.info).toMatchObject({ mode: 'safepoint', modeReason: WHY });
  expect(readApplied(run.folder)).toMatchObject({
    types: ['cpu', 'alloc', 'lock', 'live'],
    problems: ['wall is', 'live_native is', 'exceptions is', 'lock_holder and deadlocks are'].map(
      (what) => `${what} unsupported: ${WHY}`,
    ),
  });
  const truths = Object.entries(truthsOf(jvm)[0]).filter(([key]) => !key.startsWith('wall'));
  expect(truths.map(([key]) => key)).toContain('lock java.util.concurrent.locks.ReentrantLock');
  for (const [key, amount] of truths) {
    const [type, name] = key.split(' ');
    const isIt = ({ className, names }: Stack): boolean =>
      type === 'lock' ? className === name && names.some((each) => /^Mixed\.await/.test(each)) : names.includes(name);
    expect.soft(Math.abs(nanosOf(stacksOf(run, type), isIt) / amount - 1), key).toBeLessThan(0.1);
  }
});

test('live is true', async () => {
  await expectTrueLiveHeap(jdk, ['-XX:+UseG1GC'], 'mode=async,types=live');
});

test('virtual threads have their own stacks in cpu and lock, and -Xcheck:jni has no complaint', async () => {
  const working = await profile({ jdk, jvmArgs: ['-Xcheck:jni'], command: ['Scenes', 'virtualThreads=60'] });
  const roots = working.stacks.flatMap(({ names }) =>
    names.some((name) => /^Split\./.test(name)) ? names.at(-1) : [],
  );
  expect([new Set(roots), working.jvm.stdout]).toEqual([new Set(['[virtual thread]']), '']);

  const run = await profile({ jdk, jvmArgs: ['-Xlog:safepoint'], command: ['Waits', 'virtual', '2500'] });
  expect(run.jvm.stdout).not.toMatch(/Safepoint "\w*(Stack|Thread|Jvmti)/);
  const [truth] = truthsOf(run.jvm);
  for (const method of ['Waits.lock', 'Waits.stuckOnLock', 'Waits.stuckOnMonitor']) {
    expect.soft(Math.abs(nanosIn(stacksOf(run, 'lock'), method) / truth[method] - 1), method).toBeLessThan(0.15);
  }
});

test('mode=async gives true times with AsyncGetCallTrace alone, also to a thread older than the agent', async () => {
  const run = await profile({ jdk, agent: 'mode=async,interval=1ms', command: ['InTurn', '2', 'Split'] });
  expect([run.info.mode, run.jvm.stderr]).toEqual(['async', '']);
  const [truth] = truthsOf(run.jvm);
  expect(Math.abs(nanosIn(run.stacks, 'Split.inlined') / truth['Split.inlined'] - 1)).toBeLessThan(0.2);
  // It fails in stubs and in calls straight into the C library, and that time must show as failed.
  const ofMain = run.stacks.filter(({ thread }) => thread === 'main');
  const missing = ['Split.stub', 'Split.system'].reduce((sum, name) => sum + truth[name] - nanosIn(ofMain, name), 0);
  expect(nanosOf(ofMain, isFailed)).toBeGreaterThan(missing - 0.2e9);
  expect(run.stacks.flatMap(({ frames }) => frames)).toContainEqual(
    expect.objectContaining({ name: 'Split.scramble', file: 'Split.java', line: 9 }),
  );

  const spool = temporaryFolder();
  const jvm = await startJvm({ jdk, command: ['Scenes', 'await', 'burn=500'], cwd: spool });
  await jvm.printed('waiting');
  expect(await attach(jvm, `spool=${spool},mode=async`)).toBe(0);
  await expect.poll(() => readApplied(runFolders(spool)[0])).toBeDefined();
  jvm.resume();
  expect(await jvm.exited).toBe(0);
  expect(nanosIn(readRun(spool, jvm).stacks, 'Scenes.burn')).toBeGreaterThan(400e6);
});

test.each(['auto', 'async'])('mode=%s survives stress', async (mode) => {
  const run = await profile({ jdk, agent: `mode=${mode},interval=1ms,window=300ms`, command: ['Stress', '1500'] });
  expect(nanosIn(run.stacks, 'java.lang.Thread.run')).toBeGreaterThan(0);
  expect(run.end).toBeDefined();
});
