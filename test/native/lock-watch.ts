import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import type { Jdk } from '../support/jvm.ts';
import { temporaryFolder } from '../support/process.ts';
import { nanosIn, nanosOf, profile, readRun, stacksOf, startProfiled, windowsOf } from './profiled-run.ts';

const ACCOUNT = 'Deadlocks$Account';
const [REENTRANT, READ_WRITE] = ['ReentrantLock', 'ReentrantReadWriteLock'].map(
  (name) => `java.util.concurrent.locks.${name}`,
);

/** The classes that each deadlock's threads wait for. */
function deadlocksOn({ version }: Jdk): Record<string, string[]> {
  return {
    monitors: [ACCOUNT, ACCOUNT],
    locks: [REENTRANT, REENTRANT],
    mixed: [ACCOUNT, REENTRANT, READ_WRITE],
    afterWait: [ACCOUNT, ACCOUNT],
    ...(version >= 21 && { virtualLocks: [REENTRANT, REENTRANT] }),
    // Later JDKs unmount a virtual thread that waits for a monitor.
    ...(version === 21 && { virtualMixed: [ACCOUNT, REENTRANT] }),
  };
}

/** Each deadlock is one window, threads that merely wait long are in none, and nothing stops the world to find them. */
export async function expectTrueDeadlocks(jdk: Jdk, flags: string[] = []): Promise<void> {
  const spool = temporaryFolder();
  const expected = deadlocksOn(jdk);
  const log = join(spool, 'safepoints.log');
  const logging = jdk.version >= 17 ? [`-Xlog:safepoint:file=${log}`] : [];
  const jvm = await startProfiled(spool, {
    jdk,
    jvmArgs: ['-Xmx64m', '-Djdk.virtualThreadScheduler.parallelism=4', ...logging, ...flags],
    // The healthy threads come first, so that a false report of them would be among the first.
    command: ['Deadlocks', 'healthy', ...Object.keys(expected)],
  });
  await jvm.printed('blocked');
  const pauses = () => (logging.length > 0 ? readFileSync(log, 'utf8').match(/Safepoint "(?!Clean|G1|Z)\w+/g) : []);
  const pausesBefore = pauses();
  const windows = () => windowsOf(readRun(spool, jvm), 'deadlock');
  await expect.poll(() => windows().length).toBeGreaterThanOrEqual(Object.keys(expected).length);
  expect(pauses()).toEqual(pausesBefore);
  jvm.resume();
  expect([await jvm.exited, jvm.stderr]).toEqual([0, '']);

  const found = windows().map(({ stacks }) => {
    for (const { names } of stacks) expect(names.join()).toMatch(/Deadlocks\.lambda.*Deadlocks\.lambda\$start/);
    const classes = stacks.flatMap(({ className, count }) => Array(count).fill(className));
    return [[...new Set(stacks.map(({ thread }) => thread))].join(), classes.sort()];
  });
  expect(found.sort()).toEqual(Object.entries(expected).sort());
}

/** For each class of lock, the shares of its waits that are charged to each kind of work. */
export async function measureHolders(jdk: Jdk, millis: number, flags: string[] = [], isVirtual = false) {
  const command = ['Holders', `${millis}`, ...(isVirtual ? ['virtual'] : [])];
  const run = await profile({ jdk, jvmArgs: ['-Xmx64m', ...flags], command });
  const truth: Record<string, number> = JSON.parse(run.jvm.stdout);
  return Object.entries(truth).map(([lockClass, waitedNanos]) => {
    const stacks = stacksOf(run, 'lock_holder').filter(({ className }) => className === lockClass);
    const total = nanosOf(stacks);
    const [sleeping, computing, outside, unsampled] = [
      'Holders.sleepHolding',
      'Holders.computeHolding',
      'Holders.computeOutside',
      '[holder not sampled]',
    ].map((name) => nanosIn(stacks, name) / total);
    return { lockClass, ofTruth: total / waitedNanos, sleeping, computing, outside, unsampled };
  });
}

/** Holders that sleep and holders that compute are both named, and their work outside the lock is not. */
export async function expectTrueHolders(jdk: Jdk, flags: string[] = [], isVirtual = false): Promise<void> {
  for (const shares of await measureHolders(jdk, 3000, flags, isVirtual)) {
    const { sleeping, computing, outside, ofTruth } = shares;
    const isTrue = Math.min(sleeping, computing) > 0.1 && outside < 0.03 && ofTruth > 0.3 && ofTruth < 1.4;
    expect(isTrue, JSON.stringify(shares)).toBe(true);
  }
}
