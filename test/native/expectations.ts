import { expect } from 'vitest';
import type { Jdk } from '../support/jvm.ts';
import { failedPercent, nanosIn, nanosOf, profile, truthsOf, worstShareError } from './profiled-run.ts';

const WORKLOADS = ['Split', 'Dispatch', 'Intrinsics', 'Exceptions', 'Strings'];

/**
 * A second of CPU is as few as 100 scheduler ticks, so shares are checked loosely here and tightly in bench/. The
 * sharp check is that no stack skips a frame or stops short, which chance does not blur.
 */
export async function expectKnownAnswers(jdk: Jdk, agent: string, jvmArgs: string[] = [], workloads = WORKLOADS) {
  const run = await profile({ jdk, jvmArgs, agent: `interval=1ms,${agent}`, command: ['InTurn', '1', ...workloads] });
  expect(run.info.mode).toBe('async');
  expect(failedPercent(run.stacks)).toBeLessThan(1);
  const truths = truthsOf(run.jvm);
  expect(truths).toHaveLength(workloads.length);
  for (const [index, truth] of truths.entries()) {
    const methods = Object.keys(truth);
    const found = run.stacks.filter((stack) => methods.some((method) => stack.names.includes(method)));
    expect(worstShareError(truth, found), workloads[index]).toBeLessThan(20);
    expect(nanosOf(found) / nanosIn(run.stacks, `${workloads[index]}.main`), workloads[index]).toBeGreaterThan(0.75);

    // JDK 8's math code moves sp inside a compiled frame, which can add a stale caller: see docs/sampler.md.
    const between = jdk.version === 8 && workloads[index] === 'Intrinsics' ? '(\\S+ )*' : '(\\S+Lambda\\S+ )?';
    const callers = new RegExp(`(${methods.join('|')}) ${between}Phases.run ${workloads[index]}.main .*InTurn.main$`);
    const wrong = found.map((stack) => stack.names.join(' ')).filter((names) => !callers.test(names));
    // About one walk in 10,000 from the stubs that unwind an exception stops short, and says so.
    if (workloads[index] === 'Exceptions' && wrong[0]?.endsWith('[walk failed: cut short]')) wrong.shift();
    expect(wrong).toEqual([]);
  }
  return run;
}
