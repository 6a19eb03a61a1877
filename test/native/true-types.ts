import { expect } from 'vitest';
import { type Jdk, startJvm } from '../support/jvm.ts';
import { temporaryFolder } from '../support/process.ts';
import { attach } from './attach.ts';
import { ALL_TYPES, readApplied } from './control.ts';
import { nanosOf, readRun, runFolders, type Stack, stacksOf, truthsOf } from './profiled-run.ts';

const SAMPLE_BYTES = 64 << 10;
const TOLERANCES: Record<string, number> = { wall: 0.05, lock: 0.05, alloc: 0.1 };
const ALLOCATED = { 'Mixed.small': 'long[]', 'Mixed.medium': 'int[]', 'Mixed.large': 'byte[]' };

/** Runs Mixed.java with all types on, and holds each against what the program measured itself. */
export async function expectTrueTypes(jdk: Jdk, attachesLate: boolean): Promise<void> {
  const spool = temporaryFolder();
  const agent = `spool=${spool},${ALL_TYPES},alloc-interval=${SAMPLE_BYTES >> 10}k,window=2s`;
  const command = ['Mixed', '1500', `${SAMPLE_BYTES}`];
  const jvm = await startJvm({ jdk, agent: attachesLate ? undefined : agent, command, cwd: spool });
  await jvm.printed('waiting');
  if (attachesLate) expect(await attach(jvm, agent, jdk.agentPath)).toBe(0);
  await expect.poll(() => readApplied(runFolders(spool)[0])).toBeDefined();
  jvm.resume();
  // The program fails if a blocking call is interrupted or times out early, and hangs if one never does.
  expect(await jvm.exited, jvm.stderr).toBe(0);

  const run = readRun(spool, jvm);
  const [truth] = truthsOf(jvm);
  const problems = jdk.version === 8 ? ['alloc is unsupported: it needs JDK 11 or later, and this is JDK 8'] : [];
  expect(readApplied(run.folder)).toMatchObject({ problems });
  expect(jvm.stdout).toMatch(/^waiting\n\{.*\}\n$/);
  expect(jvm.stderr.match(/^\[fleetflame\].*/gm) ?? []).toEqual(problems.map((text) => `[fleetflame] ${text}`));
  expect(Object.keys(truth)).toHaveLength(13);

  const stacks = Object.fromEntries(Object.keys(TOLERANCES).map((type) => [type, stacksOf(run, type)]));
  for (const [key, amount] of Object.entries(truth)) {
    const [type, name] = key.split(' ');
    if (type === 'alloc' && jdk.version === 8) continue;
    const isIt = (stack: Stack): boolean =>
      type === 'lock'
        ? stack.className === name && stack.names.some((each) => each.startsWith('Mixed.await'))
        : stack.names.includes(name) && stack.className === (ALLOCATED[name as keyof typeof ALLOCATED] ?? '');
    const share = nanosOf(stacks[type], isIt) / amount;
    expect.soft(Math.abs(share - 1), `${key} is ${share.toFixed(3)} of the truth`).toBeLessThan(TOLERANCES[type]);
  }

  const isIdle = (stack: Stack): boolean => /^(idle|pool-)/.test(stack.thread);
  expect(nanosOf(stacks.wall, isIdle)).toBeGreaterThan(20e9);
  expect(nanosOf(stacks.lock, isIdle)).toBeLessThan(0.02 * nanosOf(stacks.wall, isIdle));
  expect(nanosOf(run.stacks, (stack) => stack.names.includes('Mixed.compute'))).toBeGreaterThan(0);
}
