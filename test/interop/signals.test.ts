import { test } from 'vitest';
import { expectTrueSignals, runCollecting } from '../native/signals.ts';
import { findJdk } from '../support/jdks.ts';

// Each JDK names the fields of its collectors in its own way. Without its counters, those are all that there is.
test.each([
  [8, 'Parallel', '+'],
  [8, 'G1', '-'],
  [11, 'G1', '-'],
  [11, 'Serial', '-'],
  [17, 'Z', '+'],
  [17, 'Shenandoah', '+'],
  [21, 'Serial', '+'],
  [21, 'Parallel', '-'],
  [25, 'Serial', '-'],
  [25, 'G1', '+'],
  [25, 'Z', '-'],
  [25, 'Shenandoah', '-'],
])('on JDK %i with %s and -XX:%sUsePerfData, signals are true', async (version, collector, sign) => {
  const jvmArgs = [`-XX:${sign}UsePerfData`];
  expectTrueSignals(await runCollecting(await findJdk(version), collector, 200, { jvmArgs }), collector);
});
