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

test('on JDK 8, live declines with the reason', async () => {
  const run = await profile({ jdk: await findJdk(8), agent: 'types=+live', command: ['Leaks', 'gc'] });
  expect(readApplied(run.folder).types).not.toContain('live');
  expect(run.jvm.stderr).toContain('live is unsupported: it needs JDK 11');
});
