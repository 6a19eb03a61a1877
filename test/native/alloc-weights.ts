import { expect } from 'vitest';
import type { Jdk } from '../support/jvm.ts';
import { temporaryFolder } from '../support/process.ts';
import { readApplied, writeControl } from './control.ts';
import { nanosIn, profile, readRun, runFolders, stacksOf, startProfiled } from './profiled-run.ts';

const MIB = 1 << 20;

/** JDK 11 samples the first object of every thread, which must then stand for itself alone. */
export async function expectLightBriefThreads(jdk: Jdk): Promise<void> {
  const run = await profile({ jdk, agent: 'types=alloc', command: ['Brief', '300', '1'] });
  // The truth is 0.3 MiB, and an interval for each thread would be 150.
  expect(nanosIn(stacksOf(run, 'alloc'), 'Brief.allocate')).toBeLessThan(50 * MIB);
}

/** After a change of interval, each thread takes one more sample at the old one. */
export async function expectTrueBytesAcrossIntervals(jdk: Jdk): Promise<void> {
  const spool = temporaryFolder();
  const agent = 'types=alloc,alloc-interval=16k,window=200ms';
  const jvm = await startProfiled(spool, { jdk, agent, command: ['Brief', '100', '1024', 'await'] });
  await jvm.printed('waiting');
  const [folder] = runFolders(spool);
  writeControl(folder, ['alloc-interval=4m']);
  await expect.poll(() => readApplied(folder)?.allocIntervalBytes).toBe(4 * MIB);
  jvm.resume();
  expect(await jvm.exited).toBe(0);
  const bytes = nanosIn(stacksOf(readRun(spool, jvm), 'alloc'), 'Brief.allocate');
  // The truth is 100 MiB, in about 25 samples. At the new interval, the threads' first would add 400.
  expect(bytes).toBeGreaterThan(15 * MIB);
  expect(bytes).toBeLessThan(250 * MIB);
}
