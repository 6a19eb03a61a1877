import { copyFileSync, existsSync, readdirSync, readFileSync, utimesSync } from 'node:fs';
import { constants } from 'node:os';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { AGENT_PATH, defaultJdk, startJvm } from '../support/jvm.ts';
import { temporaryFolder } from '../support/process.ts';
import { attach } from './attach.ts';
import { nanosIn, nanosOf, profile, readRun, runFolders, startProfiled } from './profiled-run.ts';
import { stress } from './stress.ts';

const { SIGPROF, SIGSTKFLT } = constants.signals;
const NO_CORE = ['prlimit', '--core=0'];

describe('the crash guard', () => {
  const nextRun = (spool, agent) => profile({ agent, command: ['Scenes'] }, spool);

  test.each([
    ['faultInWalk', 'SIGSEGV'],
    ['abortInWalk', 'SIGABRT'],
  ])('after %s, starts that service in safepoint mode for a week', async (scene, signal) => {
    const spool = temporaryFolder();
    const jvm = await startProfiled(spool, {
      wrapper: NO_CORE,
      agent: 'service=a',
      command: ['Scenes', scene, 'burn=5000'],
    });
    expect(await jvm.exited).toBe('SIGABRT');
    const reason = `JVM ${jvm.pid} died of ${signal} in a stack walk`;
    expect(JSON.parse(readFileSync(join(readRun(spool, jvm).folder, 'crash.json'), 'utf8'))).toEqual({ reason });

    const guarded = await nextRun(spool, 'service=a');
    expect(guarded.info).toMatchObject({ mode: 'safepoint', modeReason: expect.stringContaining(reason) });
    expect(guarded.jvm.stderr).toContain(reason);
    expect((await nextRun(spool, 'service=b')).info.mode).toBe('async');
    expect((await nextRun(spool, 'service=a,mode=async')).info.mode).toBe('async');

    const eightDaysAgo = new Date(Date.now() - 8 * 86_400_000);
    utimesSync(join(spool, 'guard', readdirSync(join(spool, 'guard'))[0]), eightDaysAgo, eightDaysAgo);
    expect((await nextRun(spool, 'service=a')).info.mode).toBe('async');
  });

  test.each(['crash', 'SIGKILL', 'SIGABRT'])('does not blame a walk for %s', async (cause) => {
    const spool = temporaryFolder();
    const command = ['Scenes', 'printThreads', ...(cause === 'crash' ? ['burn=100', 'crash'] : ['burn=60000'])];
    const jvm = await startProfiled(spool, { wrapper: NO_CORE, agent: 'interval=1ms', command });
    await jvm.printed('threads');
    if (cause !== 'crash') jvm.child.kill(cause);
    expect(await jvm.exited).toBe(cause === 'crash' ? 'SIGABRT' : cause);
    expect(readdirSync(readRun(spool, jvm).folder)).not.toContain('crash.json');
    expect(readdirSync(join(spool, 'guard'))).toEqual([]);
    expect(existsSync(join(spool, `hs_err_pid${jvm.pid}.log`))).toBe(cause === 'crash');
  });
});

describe('as a neighbour, the agent', () => {
  test('leaves SIGPROF free, and moves on when its own signal is taken', async () => {
    const scenes = `takeSignal=${SIGPROF} takeSignal=${SIGSTKFLT} unicode=500 printSignal=${SIGPROF} printSignal=${SIGSTKFLT}`;
    const run = await profile({ agent: 'window=100ms', command: ['Scenes', ...scenes.split(' ')] });
    expect(run.jvm.stdout).toBe(`signal ${SIGPROF} true\nsignal ${SIGSTKFLT} true\n`);
    expect(nanosIn(run.stacks, 'Scenes.burn')).toBeGreaterThan(0);
  });

  test('prints nothing and adds no thread that the program counts', async () => {
    const { jvm } = await profile({ command: ['Scenes', 'printThreads'] });
    expect([jvm.stdout, jvm.stderr]).toEqual(['threads 1\n', '']);
  });

  test('detaches its thread at the exit, which would otherwise wait 0.3 s for it', async () => {
    const { jvm } = await profile({ jvmArgs: ['-Xlog:os+thread'], command: ['Scenes'] });
    const [, agentTid] = Array.from(jvm.stdout.matchAll(/Thread attached \(tid: (\d+)/g), ([, tid]) => tid);
    expect(jvm.stdout).toContain(`JavaThread detaching (tid: ${agentTid})`);
  });

  test('falls back to safepoint mode rather than make -Xcheck:jni print warnings', async () => {
    const run = await profile({ jvmArgs: ['-Xcheck:jni'], command: ['Scenes', 'idleThreads=100', 'burn=300'] });
    expect(run.info).toMatchObject({ mode: 'safepoint', modeReason: expect.stringContaining('-Xcheck:jni') });
    expect(run.jvm.stdout).toBe('');
  });

  test('loads once when two copies are given', async () => {
    const spool = temporaryFolder();
    copyFileSync(AGENT_PATH, join(spool, 'copy.so'));
    const { jvm } = await profile(
      { jvmArgs: [`-agentpath:${spool}/copy.so=spool=${spool}`], command: ['Scenes'] },
      spool,
    );
    expect(runFolders(spool)).toHaveLength(1);
    expect(jvm.stderr).toContain('already runs');
  });
});

test('an attach says how it went, and counts only the CPU that follows it', async () => {
  const spool = temporaryFolder();
  copyFileSync(AGENT_PATH, join(spool, 'copy.so'));
  const jvm = await startJvm({
    command: ['Scenes', `takeSignal=${SIGSTKFLT}`, 'native=1500', 'await', 'burn=500', `printSignal=${SIGSTKFLT}`],
  });
  await jvm.printed('waiting');
  expect(await attach(jvm, 'mode=fast')).toBe(1);
  expect(await attach(jvm, 'spool=/proc/none')).toBe(3);
  expect(await attach(jvm, `spool=${spool},window=100ms`)).toBe(0);
  expect(await attach(jvm, `spool=${spool}`)).toBe(2);
  expect(await attach(jvm, `spool=${spool}`, join(spool, 'copy.so'))).toBe(2);
  await expect.poll(() => readRun(spool, jvm).windows.length).toBeGreaterThan(0);
  jvm.resume();
  expect(await jvm.exited).toBe(0);

  const run = readRun(spool, jvm);
  expect(run.info).toMatchObject({ attachedLate: true, mode: 'async' });
  expect(
    nanosOf(run.stacks, (stack) => stack.thread === 'main' && stack.names.includes('Scenes.burn')) / 500e6,
  ).toBeCloseTo(1, 0);
  expect(nanosOf(run.stacks)).toBeLessThan(1500e6);
  expect(jvm.stdout).toContain(`signal ${SIGSTKFLT} true`);
});

test('an attach that insists on async mode is refused where that cannot work', async () => {
  const spool = temporaryFolder();
  const jvm = await startJvm({ jvmArgs: ['-Xcheck:jni'], command: ['Scenes', 'await'] });
  await jvm.printed('waiting');
  expect(await attach(jvm, `spool=${spool},mode=async`)).toBe(4);
  expect(await attach(jvm, `spool=${spool},mode=safepoint,reason=it crashed%2C twice`)).toBe(0);
  await jvm.stop('SIGTERM');
  expect(readRun(spool, jvm).info).toMatchObject({ mode: 'safepoint', modeReason: 'it crashed, twice' });
});

test('a JVM under every kind of stress survives, beside the flight recorder', async () => {
  const run = await stress(defaultJdk(), 'G1', 3000);
  expect(nanosIn(run.stacks, 'Stress.overflow')).toBeGreaterThan(0);
  expect(nanosIn(run.stacks, 'Stress$Disposable.applyAsInt') + nanosIn(run.stacks, 'Stress.unloading')).toBeGreaterThan(
    0,
  );
});
