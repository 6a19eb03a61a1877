import { JDK_VERSIONS } from '../../test/support/jdks.ts';
import type { BenchOptions } from '../main.ts';
import { asyncProfiler, fleetflame, flightRecorder } from './peers.ts';
import { compareShares } from './shares.ts';

export async function run({ quick }: BenchOptions): Promise<void> {
  const shapes = { workloads: ['Dispatch', 'Intrinsics', 'Exceptions', 'Strings'], seconds: quick ? 0.5 : 12 };
  // At 250 Hz these shorter runs get as many samples as Split.
  const ours = fleetflame('Fleetflame', 'interval=4ms');
  console.log(`Each run takes ${shapes.seconds} s: Fleetflame at 250 Hz, its peers at 100 Hz on the newest JDK.`);
  await compareShares([
    ...(quick ? [25] : JDK_VERSIONS).map((version) => ({ version, profiler: ours, ...shapes })),
    ...[asyncProfiler(), flightRecorder].map((profiler) => ({ version: 25, profiler, ...shapes })),
  ]);
}
