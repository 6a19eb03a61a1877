import { beforeAll, test } from 'vitest';
import { withReleasedAgent } from '../native/portable-jdks.ts';
import { expectTrueWaits } from '../native/true-waits.ts';
import { findJdk } from '../support/jdks.ts';

const COMPILED_AND_MOVED = ['-XX:+UseZGC', '-XX:CompileThresholdScaling=0.02'];

// Building the released library can take longer than a test may.
beforeAll(async () => {
  await withReleasedAgent(await findJdk(21));
});

test.each([
  [21, 'some are pinned', {}],
  [25, 'their frames are compiled', { jvmArgs: COMPILED_AND_MOVED }],
  [25, 'there are too many to look at them all', { sleepers: 5000 }],
])('on JDK %i, the waits of virtual threads are true where %s', async (version, _, options) => {
  await expectTrueWaits(await withReleasedAgent(await findJdk(version)), 'virtual', options);
});
