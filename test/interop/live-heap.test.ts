import { expect, test } from 'vitest';
import { readApplied } from '../native/control.ts';
import { expectTrueLiveHeap } from '../native/live-heap.ts';
import { profile } from '../native/profiled-run.ts';
import { findJdk } from '../support/jdks.ts';

test.each([
  [11, 'G1'],
  [11, 'Parallel'],
  [17, 'Shenandoah'],
  [21, 'Serial'],
  [21, 'Z'],
  [25, 'G1'],
  [25, 'Z'],
])('live is true on JDK %i with %s', async (version, collector) => {
  await expectTrueLiveHeap(await findJdk(version), [`-XX:+Use${collector}GC`]);
});

test.each([
  [8, [], 'it needs JDK 11'],
  [25, ['-XX:+UseZGC'], 'generational ZGC'],
])('unless it is named, live declines quietly on JDK %i %s', async (version, jvmArgs, reason) => {
  const run = await profile({ jdk: await findJdk(version), agent: '', jvmArgs, command: ['Leaks', 'gc'] });
  expect(readApplied(run.folder).types).not.toContain('live');
  expect(readApplied(run.folder).problems).toContainEqual(expect.stringMatching(`^live is unsupported: ${reason}`));
  expect(run.jvm.stderr).toBe('');
});
