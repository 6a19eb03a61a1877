import { test } from 'vitest';
import { defaultJdk } from '../support/jvm.ts';
import { expectTrueDeadlocks, expectTrueHolders } from './lock-watch.ts';

test.concurrent('deadlocks of monitors, of locks and of both are each reported once, with no pause', async () => {
  await expectTrueDeadlocks(defaultJdk());
});

test.concurrent('the time that threads wait for a lock is charged to what its holder does', async () => {
  await expectTrueHolders(defaultJdk());
});
