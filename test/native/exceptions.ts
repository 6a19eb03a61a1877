import { readFileSync } from 'node:fs';
import { expect } from 'vitest';
import { type Jdk, startJvm } from '../support/jvm.ts';
import { temporaryFolder } from '../support/process.ts';
import { attach } from './attach.ts';
import { readApplied } from './control.ts';
import { nanosOf, readRun, runFolders, stacksOf, windowsOf } from './profiled-run.ts';

/** Enough to use up the budget, so that most are counted by scaling. */
const ROUNDS = 50_000;

/** Runs Throwing.java, and holds each site against what the program made there. */
export async function expectTrueExceptions(jdk: Jdk, attachesLate: boolean): Promise<void> {
  const spool = temporaryFolder();
  const agent = `spool=${spool},types=exceptions`;
  const command = ['Throwing', `${ROUNDS}`];
  const jvm = await startJvm({
    jdk,
    agent: attachesLate ? undefined : agent,
    jvmArgs: ['-Xmx32m'],
    command,
    cwd: spool,
  });
  await jvm.printed('waiting');
  if (attachesLate) expect(await attach(jvm, agent, jdk.agentPath)).toBe(0);
  await expect.poll(() => readApplied(runFolders(spool)[0]), { timeout: 20_000 }).toBeDefined();
  jvm.resume();
  expect(await jvm.exited, jvm.stdout + jvm.stderr).toBe(0);

  const run = readRun(spool, jvm);
  expect(readApplied(run.folder)).toMatchObject({ types: ['exceptions'], problems: [] });
  expect(jvm.stdout).toBe('waiting\n');
  const stacks = stacksOf(run, 'exceptions');
  const made = (leaf: string, className: string): number =>
    nanosOf(stacks, (stack) => stack.names[0] === leaf && stack.className === className && stack.thread === 'main');
  expect(made('Throwing.cast', 'java.lang.ClassCastException')).toBe(10);
  for (const [leaf, className] of [
    ['Throwing.refuse', 'Throwing$Refused'],
    ['Throwing.wrap', 'Throwing$Wrapped'],
    ['Throwing$Wrapped.<init>', 'Throwing$Refused'],
  ]) {
    expect(Math.abs(made(leaf, className) / ROUNDS - 1), leaf).toBeLessThan(0.2);
  }
  expect(stacks.reduce((total, { count }) => total + count, 0)).toBeLessThan(ROUNDS);
  expect(stacks.filter(({ names }) => names.includes('Throwing.refill'))).toEqual([]);
  for (const { file } of windowsOf(run, 'exceptions')) expect(readFileSync(file).includes('4111 was')).toBe(false);
}
