import { expect } from 'vitest';
import type { Jdk } from '../support/jvm.ts';
import { nanosIn, nanosOf, profile, type Stack, windowsOf } from './profiled-run.ts';

export const MB = 1 << 20;
export const SMALL_JVM = ['-Xmx128m', '-XX:TieredStopAtLevel=1'];

/** Checks `live` against a known leak, and that it names and lets go of a class that unloads. */
export async function expectTrueLiveHeap(jdk: Jdk, collector: string[], options = 'types=live'): Promise<Stack[]> {
  const run = await profile({
    jdk,
    agent: `${options},live-interval=64k,window=200ms`,
    jvmArgs: [...SMALL_JVM, ...collector],
    command: ['Leaks', 'plugin', 'leak=40', 'gc', 'gc'],
  });
  expect(run.jvm.stdout + run.jvm.stderr).toBe('unloaded\n');
  const windows = windowsOf(run, 'live');
  const { stacks, comments } = windows[windows.length - 1];
  expect(comments.began_late).toBe('0');
  expect(Math.abs(nanosIn(stacks, 'Leaks.leak') / (40 * MB) - 1)).toBeLessThan(0.2);
  expect(nanosIn(stacks, 'Leaks.decoy') / (40 * MB)).toBeLessThan(0.05);
  const ofPlugin = ({ names, className }: Stack): boolean =>
    names[0] === 'Leaks$Plugin.accept' && className === 'long[]';
  expect(nanosOf(stacks, ofPlugin) / (4 * MB)).toBeCloseTo(1, 0);
  // At no moment does garbage that no collection has met count as held.
  for (const window of windows) expect(nanosIn(window.stacks, 'Leaks.decoy') / (40 * MB)).toBeLessThan(0.2);
  return stacks;
}
