import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { defaultJdk, WORKLOAD_SOURCES } from '../support/jvm.ts';
import { expectKnownAnswers } from './expectations.ts';
import { commentTotal, isFailed, nanosIn, nanosOf, profile } from './profiled-run.ts';

function lineOf(file, text) {
  return (
    readFileSync(join(WORKLOAD_SOURCES, file), 'utf8')
      .split('\n')
      .findIndex((line) => line.includes(text)) + 1
  );
}

function printedCpuNanos(run) {
  return Number(/cpu (\d+)/.exec(run.jvm.stdout)[1]);
}

test('stubs, intrinsics, exceptions and inlined methods get their true stacks', async () => {
  const { stacks } = await expectKnownAnswers(defaultJdk(), '');
  const inlined = stacks.filter((stack) => stack.names.includes('Split.inlined'));
  expect(nanosOf(inlined, (stack) => stack.names[0] === 'Split.scramble') / nanosOf(inlined)).toBeGreaterThan(0.5);
  expect(inlined.flatMap((stack) => stack.frames)).toContainEqual({
    name: 'Split.inlined',
    file: 'Split.java',
    line: lineOf('Split.java', 'state = scramble(state)'),
    kind: 'java',
  });
  expect(stacks.some(({ frames: [leaf] }) => leaf.name.includes('arraycopy') && leaf.kind === 'jvm')).toBe(true);
});

test("the agent's own walker alone gives the same stacks, compiled or interpreted", async () => {
  await expectKnownAnswers(defaultJdk(), 'walker=vm', [], ['Dispatch']);
  await expectKnownAnswers(defaultJdk(), 'walker=vm', ['-Xint'], ['Dispatch']);
});

describe('a JVM that does a bit of everything', () => {
  let run: Awaited<ReturnType<typeof profile>>;
  const stacksWith = (name) => run.stacks.filter((stack) => stack.names.includes(name));

  beforeAll(async () => {
    const scenes = [
      'native=400 upcall=200 interrupted=400 plainThread=600 plainThread=600 deep=3000 deep=2000 unicode=200 garbage=3',
      'shortThreads=1000 redefine rename sleep=300 burn=400 printCpu',
    ].join(' ');
    run = await profile({
      agent: 'interval=2ms,window=200ms',
      jvmArgs: ['-XX:+UseG1GC'],
      command: ['Scenes', ...scenes.split(' ')],
    });
  });

  test('has a total that matches its CPU clock', () => {
    expect(nanosOf(run.stacks) / printedCpuNanos(run)).toBeGreaterThan(0.999);
    expect(nanosOf(run.stacks) / printedCpuNanos(run)).toBeLessThan(1.03);
    expect(nanosIn(run.stacks, '[unsampled]')).toBeGreaterThan(0);
    expect(commentTotal(run, 'failed_samples')).toBe(
      run.stacks.filter(isFailed).reduce((sum, { count }) => sum + count, 0),
    );
  });

  test('shows native frames above Java ones, and Java called from native code', () => {
    const spinning = stacksWith('Natives.spin').find(
      (stack) => stack.names[0] === 'fixture::churn' && !isFailed(stack),
    );
    expect(spinning.frames.slice(0, 3).map(({ name, kind, file }) => `${kind} ${name} ${file}`)).toEqual([
      'native fixture::churn libnatives.so',
      'native Java_Natives_spin libnatives.so',
      'java Natives.spin Natives.java',
    ]);
    const upcalls = stacksWith('Natives.callBack').filter((stack) => stack.names.includes('Scenes.burn'));
    expect(new Set(upcalls.map((stack) => stack.names.at(-1)))).toEqual(new Set(['Scenes.main']));
  });

  test("walks through another tool's signal handler, and charges it only with what it ran", () => {
    const interrupted = stacksWith('Scenes.interrupted');
    const inHandler = stacksWith('fixture::onInterruption');
    expect(nanosIn(interrupted, 'Split.inlined')).toBeGreaterThan(300e6);
    expect(nanosOf(inHandler)).toBeGreaterThan(20e6);
    expect(nanosOf(inHandler)).toBeLessThan(80e6);
    const callers = /fixture::onInterruption .*Scenes.repeat Scenes.burn Scenes.interrupted Scenes.play Scenes.main$/;
    expect(inHandler.map(({ names }) => names.join(' ')).filter((names) => !callers.test(names))).toEqual([]);
  });

  test('shows GC, compiler and plain native threads under their names', () => {
    const threads = new Set(run.stacks.map((stack) => stack.thread));
    expect([...threads].some((name) => name.startsWith('GC Thread'))).toBe(true);
    expect([...threads].some((name) => /^C[12] CompilerThread/.test(name))).toBe(true);
    expect(stacksWith('fixture::plainThread')[0].thread).toBe('plain');
    // The second starts just as the first ends, which leaves the number of threads as it was.
    expect(nanosIn(run.stacks, 'fixture::plainThread')).toBeGreaterThan(650e6);
    expect(run.stacks.find((stack) => stack.thread.startsWith('GC')).frames.map(({ kind }) => kind)).toContain('jvm');
  });

  test('cuts stacks at 2,048 frames, and no sooner', () => {
    const depths = (stacks) => new Set(stacks.map((stack) => stack.names.length));
    expect(depths(stacksWith('[truncated]'))).toEqual(new Set([2049]));
    const whole = stacksWith('Scenes.descend').filter((stack) => stack.names.at(-1) === 'java.lang.Thread.run');
    expect(whole.map((stack) => stack.names.filter((name) => name === 'Scenes.descend').length)).toContain(2001);
  });

  test('keeps long, changed and non-ASCII names, and those of redefined classes', () => {
    expect(stacksWith('Scenes.größe𝑥')[0].thread).toBe('worker 🔥 with a long name');
    expect(stacksWith('Split.inlined').map((stack) => stack.thread)).toContain('renamed while running');
  });
});

test('safepoint mode weighs stacks by CPU, and says that it made them', async () => {
  const command = ['Scenes', 'burn=900', 'sleep=500', 'unicode=300', 'printCpu'];
  const run = await profile({ agent: 'mode=safepoint,window=500ms', command });
  expect([run.info.mode, run.windows[0].comments.mode]).toEqual(['safepoint', 'safepoint']);
  expect(nanosIn(run.stacks, 'Scenes.burn') / 1.2e9).toBeCloseTo(1, 0);
  expect(nanosIn(run.stacks, 'Scenes.größe𝑥')).toBeGreaterThan(0);
  expect(nanosIn(run.stacks, 'java.lang.Thread.sleep')).toBeLessThan(250e6);
  expect(nanosOf(run.stacks) / printedCpuNanos(run)).toBeCloseTo(1, 1);
  expect(run.stacks.flatMap((stack) => stack.frames)).toContainEqual({
    name: 'Scenes.play',
    file: 'Scenes.java',
    line: lineOf('Scenes.java', 'case "burn"'),
    kind: 'java',
  });
});

test('threads that can have no timer are counted, their CPU is kept, and the agent says why', async () => {
  const run = await profile({
    wrapper: ['prlimit', '--sigpending=8'],
    agent: 'window=200ms',
    command: ['Scenes', 'idleThreads=20', 'unicode=500', 'printCpu'],
  });
  expect(Math.max(...run.windows.map((window) => Number(window.comments.untimed_threads)))).toBeGreaterThanOrEqual(20);
  expect(nanosIn(run.stacks, '[unsampled]')).toBeGreaterThan(450e6);
  expect(run.jvm.stderr).toMatch(/^\[fleetflame\] some threads have no timer.*raise ulimit -i.*\n$/);
  expect(nanosOf(run.stacks)).toBeGreaterThanOrEqual(printedCpuNanos(run));
});
