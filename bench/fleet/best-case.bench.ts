import type { BenchOptions } from '../main.ts';
import { jvmsOf } from './driver.ts';
import { QUICK_FLEET, REFERENCE_FLEET, servicesOf } from './model.ts';
import { RunningFleet } from './running-fleet.ts';

/** Holds one service of `--jvms` for `--seconds`. Its stacks are made up, and soon nearly all repeat. */
export async function run({ quick, jvms = quick ? 20 : 1000, seconds = quick ? 10 : 60 }: BenchOptions): Promise<void> {
  const [service] = servicesOf({ ...(quick ? QUICK_FLEET : REFERENCE_FLEET), services: [jvms] });
  service.prepare();
  const fleet = await RunningFleet.start(jvmsOf(service, jvms));
  await fleet.play(seconds);
  await fleet.driver.settled();
  await fleet.hold(seconds);
  await fleet.stop();
}
