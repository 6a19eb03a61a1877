import type { BenchOptions } from '../main.ts';
import { percentile, printTable } from '../report.ts';
import { deploy } from './deployment.ts';
import { FleetDriver, jvmsOf } from './driver.ts';
import { QUICK_FLEET, REFERENCE_FLEET, servicesOf } from './model.ts';
import { duration, peakMegabytes } from './probes.ts';
import { startPostgres } from './seed.ts';

/** The whole fleet meets an empty database at once, so that every stack must travel. */
export async function run({ quick }: BenchOptions): Promise<void> {
  const shape = quick ? QUICK_FLEET : REFERENCE_FLEET;
  const [steps, seconds] = quick ? [2, 5] : [3, 20];
  const services = servicesOf(shape);
  for (const [index, service] of services.entries()) service.prepare((shape.services[index] * steps * seconds) / 10);
  const jvms = services.flatMap((service, index) => jvmsOf(service, shape.services[index]));
  const postgres = await startPostgres();
  const { parts, stop } = await deploy(postgres);
  const driver = new FleetDriver(parts.ingest.grpcAddress, jvms.length);
  await driver.connected();

  const rows: (string | number)[][] = [];
  for (let step = 1, stacksBefore = 0; step <= steps; step++) {
    const phase = await driver.play(jvms, seconds);
    const stacks = await parts.ingest.metric('fleetflame_ingest_stacks_received_total');
    const perSecond = [phase.offered, phase.ackSeconds.length, stacks - stacksBefore].map((count) =>
      Math.round(count / phase.seconds),
    );
    const p99 = duration(percentile(phase.ackSeconds, 0.99));
    rows.push([
      `${(step - 1) * seconds} to ${step * seconds} s`,
      ...perSecond,
      p99,
      phase.backlog,
      peakMegabytes(parts.ingest.process.child.pid),
    ]);
    stacksBefore = stacks;
  }
  printTable(
    [
      'From a cold start',
      'Windows offered /s',
      'Stored /s',
      'Stacks sent /s',
      'Ack p99',
      'Waiting on hosts',
      'Ingest MB',
    ],
    rows,
  );
  await stop();
  await driver.stop();
  await postgres.stop();
}
