import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import type { FunctionsAnswer } from '../../services/query/api/functions-schema.ts';
import { compileWorkloads, defaultJdk } from '../support/jvm.ts';
import { fleetflame, startFleetflame } from '../support/process.ts';
import { startOnPostgres } from '../support/server.ts';
import { expectTrueBytesAcrossIntervals, expectTrueBytesWhereTheJvmIsBiased } from './alloc-weights.ts';
import { ALL_TYPES, readApplied } from './control.ts';
import { nanosIn, nanosOf, profile, type Stack, stacksOf, windowsOf } from './profiled-run.ts';
import { expectTrueTypes } from './true-types.ts';
import { expectTrueWaits } from './true-waits.ts';

test('with all types on, wall, lock and alloc are true, and blocking calls time out as ever', async () => {
  await expectTrueTypes(defaultJdk(), false);
});

test('wall tells what each thread waits for, and which are idle', async () => {
  await expectTrueWaits(defaultJdk(), 'platform');
});

test('by default wall is on, and alloc writes no empty windows', async () => {
  const run = await profile({ agent: 'window=100ms', command: ['Scenes', 'garbage=1', 'sleep=600', 'garbage=1'] });
  expect(readApplied(run.folder)).toMatchObject({
    revision: '',
    types: ['cpu', 'wall', 'alloc', 'lock'],
    problems: [],
  });
  expect(nanosIn(stacksOf(run, 'wall'), 'java.lang.Thread.sleep')).toBeGreaterThan(0);
  const sequences = windowsOf(run, 'alloc').map(({ file }) => Number(/(\d+)\.alloc/.exec(file)?.[1]));
  expect(sequences).toEqual([...sequences.keys()]);
  expect(sequences.length).toBeGreaterThan(1);
  expect(sequences.length).toBeLessThan(run.windows.length);
});

test('an allocation sample weighs the interval that it was drawn at', async () => {
  await expectTrueBytesAcrossIntervals(defaultJdk());
});

test('alloc is true where large objects follow small ones, and in threads that come and go', async () => {
  await expectTrueBytesWhereTheJvmIsBiased(defaultJdk());
});

test('among many idle threads each has its whole time, and a new name does not wait for the window', async () => {
  const run = await profile({
    agent: 'types=wall,window=10m',
    command: ['Scenes', 'idleThreads=300', 'sleep=200', 'rename', 'sleep=2000', 'burn=200'],
  });
  expect(run.windows).toEqual([]);
  const stacks = stacksOf(run, 'wall');
  const namesIn = (method: string) =>
    new Set(stacks.filter(({ names }) => names.includes(method)).map(({ thread }) => thread));
  const isMain = ({ thread }: Stack) => ['main', 'renamed while running'].includes(thread);
  const park = 'java.util.concurrent.locks.LockSupport.park';
  expect([...namesIn(park)].filter((name) => /^Thread-[1-9]/.test(name))).toHaveLength(299);
  expect(namesIn(park)).toContain('renamed while idle');
  expect(namesIn('Scenes.burn')).toEqual(new Set(['renamed while running']));
  expect(nanosIn(stacks, park) / 300).toBeGreaterThan(0.95 * 2.4e9);
  expect(nanosIn(stacks, park) / 300).toBeLessThan(1.01 * nanosOf(stacks, isMain));
});

test('safepoint mode says that it gives only cpu', async () => {
  const run = await profile({ agent: 'mode=safepoint,types=cpu+wall', command: ['Scenes', 'burn=100'] });
  const problem = 'wall is unsupported: safepoint mode gives only cpu';
  expect(readApplied(run.folder)).toMatchObject({ types: ['cpu'], problems: [problem] });
  expect(run.jvm.stderr).toBe(`[fleetflame] ${problem}\n`);
});

test('each type reaches a query and an export in its own unit', async () => {
  const server = await startOnPostgres();
  onTestFinished(async () => void (await server.stop()));
  const classes = await compileWorkloads();
  const java = [join(defaultJdk().home, 'bin/java'), `-Dnatives=${classes}/libnatives.so`, '-cp', classes];
  const flags = ['--service', 'mixed', '--server', server.grpcAddress, '--options', `${ALL_TYPES},alloc-interval=16k`];
  const run = startFleetflame(['run', ...flags, '--', ...java, 'Mixed', '300', '16384']);
  await run.waitForOutput(/waiting/);
  run.child.stdin?.write('\n');
  expect(await run.exited).toBe(0);
  const truth = JSON.parse(run.stdout.split('\n')[1]);

  for (const [type, unit, method, amount, leaf] of [
    ['wall', 'nanoseconds', 'Mixed.nap', truth['wall Mixed.nap'], 'java.lang.Thread.sleep'],
    ['lock', 'nanoseconds', 'Mixed.awaitMonitor', truth['lock Mixed$Till'], 'Mixed.awaitMonitor;[class: Mixed$Till] '],
    ['alloc', 'bytes', 'Mixed.large', truth['alloc Mixed.large'], 'Mixed.large;[class: byte[]] '],
  ]) {
    const query = `${type}{service_name="mixed"}`;
    const answer = await server.get<FunctionsAnswer>('functions', { query, limit: 1000 });
    expect(answer.unit).toBe(unit);
    expect(answer.functions.find(({ name }) => name === method).total / amount, type).toBeCloseTo(1, 0);
    const { stdout } = await fleetflame(['export', query, '--url', server.url, '--format', 'collapsed']);
    const weights = stdout.match(/\d+$/gm).map(Number);
    expect(weights.reduce((total, weight) => total + weight)).toBe(answer.total);
    expect(stdout).toContain(leaf);
  }
});
