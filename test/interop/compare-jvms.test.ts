import { expect, onTestFinished, test } from 'vitest';
import { comparePods, PLANTED, reported, runJvms, USUAL_ROUNDS } from '../../bench/compare/real-jvms.ts';
import { startOnPostgres } from '../support/server.ts';

test('on real JVMs, a planted slowdown is named first, and its twin is not blamed', async () => {
  const server = await startOnPostgres();
  onTestFinished(async () => void (await server.stop()));
  await runJvms(
    server,
    [1, 1, 8, 1, 1, 8, 1, 1, 8].map((factor) => factor * USUAL_ROUNDS),
    3,
    // With AVX-512, C2's debug information gives the inlined loop to Orders.count, for any profiler.
    ['-XX:CompileCommand=dontinline,Orders::sign'],
  );
  expect(reported(await comparePods(server, [0, 1, 3, 4, 6, 7], [2, 5, 8]))[0]).toBe(PLANTED);
  const equals = await comparePods(server, [0, 3, 6], [1, 4, 7]);
  expect(equals.method).toBe('jvms');
  expect(reported(equals)).not.toContain(PLANTED);
});
