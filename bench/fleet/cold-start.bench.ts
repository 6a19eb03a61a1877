import type { Postgres } from '../../test/support/postgres.ts';
import type { BenchOptions } from '../main.ts';
import { cpuSeconds, duration, peakMegabytes } from '../measures.ts';
import { percentile, printTable } from '../report.ts';
import { deploy } from './deployment.ts';
import { FleetDriver, type Jvm, jvmsOf } from './driver.ts';
import { QUICK_FLEET, REFERENCE_FLEET, type SyntheticService, servicesOf } from './model.ts';
import { startPostgres } from './seed.ts';

/** Plays JVMs to an empty database, so that every stack must travel, until they have caught up or `steps` are over. */
async function startCold(
  postgres: Postgres,
  jvms: Jvm<SyntheticService>[],
  steps: number,
  seconds: number,
): Promise<void> {
  for (const { service } of jvms) service.prepare();
  const { parts, stop } = await deploy(postgres);
  const { pid } = parts.ingest.process.child;
  const driver = new FleetDriver(parts.ingest.grpcAddress, jvms.length);
  await driver.connected();

  const counters = async (): Promise<number[]> => [
    await parts.ingest.metric('fleetflame_ingest_stacks_received_total'),
    cpuSeconds(pid),
    (process.cpuUsage().user + process.cpuUsage().system) / 1e6,
  ];
  const rows: (string | number)[][] = [];
  let isBehind = true;
  for (let step = 1; isBehind && step <= steps; step++) {
    const before = await counters();
    const phase = await driver.play(jvms, seconds);
    const [stacks, ...cores] = (await counters()).map((value, i) => (value - before[i]) / phase.seconds);
    rows.push([
      `${step * seconds} s`,
      Math.round(phase.ackSeconds.length / phase.seconds),
      Math.round(stacks),
      duration(percentile(phase.ackSeconds, 0.99)),
      phase.backlog,
      peakMegabytes(pid),
      cores.map((share) => share.toFixed(2)).join(', '),
    ]);
    isBehind = phase.backlog > jvms.length / 2;
  }
  const measures = ['Stored /s', 'Stacks sent /s', 'Ack p99', 'Waiting', 'Ingest MB', 'Cores: ingest, generator'];
  printTable([`${jvms.length} JVMs, until`, ...measures], rows);
  if (!isBehind) await driver.checkStored(parts.query);
  await driver.stop();
  await stop();
}

export async function run({ quick }: BenchOptions): Promise<void> {
  const shape = quick ? QUICK_FLEET : REFERENCE_FLEET;
  const seconds = quick ? 5 : 30;
  const services = servicesOf(shape);
  const postgres = await startPostgres();
  await startCold(postgres, jvmsOf(services[0], shape.services[0]), 10, seconds);
  const fleet = services.flatMap((service, index) => jvmsOf(service, shape.services[index]));
  await startCold(postgres, fleet, 4, seconds);
  await postgres.stop();
}
