import { JDK_VERSIONS } from '../../test/support/jdks.ts';
import type { BenchOptions } from '../main.ts';
import { asyncProfiler, fleetflame, flightRecorder } from './peers.ts';
import { compareShares } from './shares.ts';

export async function run({ quick }: BenchOptions): Promise<void> {
  const split = { workloads: ['Split'], seconds: quick ? 1 : 30 };
  const profilers = [fleetflame(), asyncProfiler(), flightRecorder];
  console.log(`Each run takes ${split.seconds} s at 100 Hz.`);
  await compareShares(
    (quick ? [25] : JDK_VERSIONS).flatMap((version) => profilers.map((profiler) => ({ version, profiler, ...split }))),
  );
}
