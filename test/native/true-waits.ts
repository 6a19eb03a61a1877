import { expect } from 'vitest';
import type { Jdk } from '../support/jvm.ts';
import { failedPercent, nanosIn, nanosOf, profile, type Stack, stacksOf, truthsOf } from './profiled-run.ts';

const TOLERANCE = 0.15;
const STATES: Record<string, string> = {
  'Waits.borrow': 'lock',
  'Waits.lock': 'lock',
  'Waits.awaitFuture': 'lock',
  'Waits.stuckOnLock': 'lock',
  'Waits.stuckOnMonitor': 'lock',
  'Waits.read': 'io',
  'Waits.nap': 'sleep',
  'Waits.sleepInMonitor': 'sleep',
  'Waits.amongMany': 'sleep',
};
const REENTRANT_LOCK = 'java.util.concurrent.locks.ReentrantLock';
const LOCKS = {
  'Waits.lock': REENTRANT_LOCK,
  'Waits.stuckOnLock': REENTRANT_LOCK,
  'Waits.stuckOnMonitor': 'Waits$Till',
};

/** Runs Waits.java, and holds each wait and its state against the program's own clock. */
export async function expectTrueWaits(
  jdk: Jdk,
  threads: 'platform' | 'virtual',
  { sleepers = 0, jvmArgs = [] as string[] } = {},
): Promise<void> {
  const run = await profile({
    jdk,
    agent: 'window=1s',
    // Pinned threads take two carriers.
    jvmArgs: ['-Djdk.virtualThreadScheduler.parallelism=4', '-Xlog:safepoint', ...jvmArgs],
    command: ['Waits', threads, '2500', `${sleepers}`],
  });
  expect(run.jvm.stderr).toBe('');
  expect(run.jvm.stdout).not.toMatch(/Safepoint "\w*(Stack|Thread|Jvmti)/);
  const [truth] = truthsOf(run.jvm);
  const [wall, lock] = [stacksOf(run, 'wall'), stacksOf(run, 'lock')];
  const expectTrue = (what: string, method: string, stacks: Stack[]): void => {
    const share = nanosIn(stacks, method) / truth[method];
    expect
      .soft(Math.abs(share - 1), `${what} of ${method} is ${share.toFixed(3)} of the truth`)
      .toBeLessThan(TOLERANCE);
  };

  expect(Object.keys(truth)).toHaveLength(sleepers > 0 ? 9 : 8);
  for (const method of Object.keys(truth)) {
    const root = threads === 'virtual' ? '[virtual thread]' : 'java.lang.Thread.run';
    const depth = method === 'Waits.amongMany' ? 0 : 61;
    const isWhole = ({ names }: Stack): boolean =>
      names.at(-1) === root && names.filter((name) => name === 'Waits.deep').length === depth;
    // On a busy machine, a wait goes on until its thread has a processor again.
    const inState = wall.filter((stack) => [STATES[method], 'runnable'].includes(stack.state) && isWhole(stack));
    expectTrue(STATES[method], method, inState);
    const waiting = inState.filter(({ state }) => state !== 'runnable');
    expect.soft(nanosIn(waiting, method), method).toBeGreaterThan(truth[method] / 2);
  }
  // The lock type counts a platform thread's wait when it ends.
  for (const [method, className] of Object.entries(LOCKS).slice(0, threads === 'virtual' ? 3 : 1)) {
    const ofClass = lock.filter((stack) => stack.className === className);
    expectTrue('the lock type', method, ofClass);
  }
  expect(nanosIn(lock, 'Waits.borrow')).toBeLessThan(0.02 * truth['Waits.borrow']);

  for (const name of ['idle acceptor', 'idle selector', 'idle worker', 'idle pool', 'Finalizer', 'Reference Handler']) {
    const own = wall.filter(({ thread }) => thread === name);
    expect.soft(nanosOf(own, ({ state }) => state === 'idle') / nanosOf(own), name).toBeGreaterThan(0.8);
  }
  expect(failedPercent(wall)).toBeLessThan(1);
}
