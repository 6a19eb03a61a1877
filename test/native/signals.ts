import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { sum } from '../../profile/model.ts';
import type { SignalName } from '../../profile/signals.ts';
import type { Jdk } from '../support/jvm.ts';
import { temporaryFolder } from '../support/process.ts';
import { profile, type Run } from './profiled-run.ts';

/** What Signals.java keeps alive, and the heap that it is given. */
const LIVE_BYTES = 48 << 20;
const HEAP_BYTES = 256 << 20;
const CONCURRENT = ['Z', 'Shenandoah'];

/** The signal's value in each window that has it. */
export function signalValues({ windows }: Pick<Run, 'windows'>, name: SignalName): number[] {
  return windows.flatMap(({ comments }) => comments[`signal.${name}`] ?? []).map(Number);
}

export interface CollectingRun extends Run {
  stderr: string;
  /** By `-Xlog:gc`. */
  loggedPauses: number;
  loggedPauseNanos: number;
  /** The operations that `-Xlog:safepoint` names. */
  safepoints: string[];
}

/** Runs a JVM of JDK 11 or later that collects garbage for some time, and reads its log. */
export async function runCollecting(
  jdk: Jdk,
  collector: string,
  millis: number,
  { jvmArgs = [], agent = 'window=1s' }: { jvmArgs?: string[]; agent?: string } = {},
): Promise<CollectingRun> {
  const spool = temporaryFolder();
  const log = join(spool, 'gc.log');
  // ZGC lists its pauses among its phases.
  const topics = `gc,safepoint${collector === 'Z' ? ',gc+phases' : ''}`;
  const flags = [`-XX:+Use${collector}GC`, `-Xmx${HEAP_BYTES}`, '-XX:TieredStopAtLevel=1', ...jvmArgs];
  if (jdk.version > 8) flags.push(`-Xlog:${topics}:file=${log}`);
  const run = await profile({ jdk, agent, jvmArgs: flags, command: ['Signals', `collect=${millis}`] }, spool);
  const text = jdk.version > 8 ? readFileSync(log, 'utf8') : '';
  const pausesMs = Array.from(text.matchAll(/ Pause .* ([\d.]+)ms$/gm), ([, ms]) => Number(ms));
  return {
    ...run,
    stderr: run.jvm.stderr + run.jvm.stdout,
    loggedPauses: pausesMs.length,
    loggedPauseNanos: sum(pausesMs) * 1e6,
    safepoints: Array.from(text.matchAll(/Safepoint "(\w+)"/g), ([, name]) => name),
  };
}

/** Checks what holds for any collector on any JDK. */
export function expectTrueSignals(run: CollectingRun, collector: string): void {
  const last = (name: SignalName): number | undefined => signalValues(run, name).at(-1);
  const pauseNanos = sum(signalValues(run, 'gc_pause'));
  expect([run.stderr, pauseNanos > 0], collector).toEqual(['', true]);
  // Pauses of microseconds, on a busy machine, are mostly the writing of the log. bench/agent/signals has those.
  if (run.loggedPauses > 0 && !CONCURRENT.includes(collector))
    expect(Math.abs(pauseNanos / run.loggedPauseNanos - 1), collector).toBeLessThan(0.25);
  expect(last('heap_after_gc'), collector).toBeGreaterThan(LIVE_BYTES);
  expect(last('heap_after_gc'), collector).toBeLessThan(LIVE_BYTES * (CONCURRENT.includes(collector) ? 3 : 1.2));
  expect(last('heap_limit'), collector).toBeGreaterThan(0.85 * HEAP_BYTES);
  expect(last('heap_limit'), collector).toBeLessThanOrEqual(HEAP_BYTES);
  expect(last('resident_memory'), collector).toBeGreaterThan(LIVE_BYTES);
  expect(last('resident_memory'), collector).toBeLessThan(2 * HEAP_BYTES);
  expect(last('threads'), collector).toBeGreaterThan(3);
  expect(last('code_cache'), collector).toBeLessThan(last('code_cache_limit') ?? 0);
}
