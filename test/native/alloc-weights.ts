import { expect } from 'vitest';
import type { Jdk } from '../support/jvm.ts';
import { temporaryFolder } from '../support/process.ts';
import { readApplied, writeControl } from './control.ts';
import { nanosIn, nanosOf, profile, readRun, runFolders, stacksOf, startProfiled } from './profiled-run.ts';

const KIB = 1 << 10;
const MIB = 1 << 20;

/** The cases in which the JVM's own samples, taken at face value, give the wrong bytes. */
export async function expectTrueBytesWhereTheJvmIsBiased(jdk: Jdk): Promise<void> {
  const command = ['Scenes', 'alternate=4000', 'briefThreads=1000', 'tinyThreads=300', 'twoPools=1000'];
  const run = await profile({ jdk, agent: 'types=alloc', jvmArgs: ['-Xmx256m', '-XX:+UseG1GC'], command });
  const stacks = stacksOf(run, 'alloc');
  const inThreads = (prefix: string) => stacks.filter(({ thread }) => thread.startsWith(prefix));
  for (const method of ['Brief.allocate', 'Scenes.allocateLarge']) {
    expect(Math.abs(nanosIn(inThreads('main'), method) / (4000 * 300 * KIB) - 1), method).toBeLessThan(0.1);
  }
  expect(Math.abs(nanosOf(inThreads('brief')) / (1000 * 200 * KIB) - 1)).toBeLessThan(0.05);
  // What a thread leaves at its end stays in its own pool.
  expect(nanosOf(inThreads('Thread-')) / (1000 * 24 * KIB)).toBeGreaterThan(0.4);
  // JDK 11 samples the first object of every thread. The truth is 0.3 MiB, and an interval for each would be 150.
  expect(nanosOf(inThreads('tiny'))).toBeLessThan(5 * MIB);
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
