import type { BenchOptions } from '../main.ts';
import { cpuSeconds, duration, peakMegabytes, progress } from '../measures.ts';
import { percentile, printTable } from '../report.ts';
import { deploy } from './deployment.ts';
import { FleetDriver, jvmsOf } from './driver.ts';
import { QUICK_FLEET, REFERENCE_FLEET, servicesOf, WINDOW_MS } from './model.ts';
import { startPostgres } from './seed.ts';

const MAX_STEPS = 20;

/** The whole fleet meets an empty database at once, so that every stack must travel. It plays until it has caught up. */
export async function run({ quick }: BenchOptions): Promise<void> {
  const shape = quick ? QUICK_FLEET : REFERENCE_FLEET;
  const seconds = quick ? 5 : 30;
  const services = servicesOf(shape);
  for (const service of services) service.prepare();
  const jvms = services.flatMap((service, index) => jvmsOf(service, shape.services[index]));
  const postgres = await startPostgres();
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
  for (let step = 1, isBehind = true; isBehind && step <= MAX_STEPS; step++) {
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
    progress(rows[step - 1].join(' | '));
    isBehind = phase.backlog > jvms.length / 2;
  }
  const measures = ['Stored /s', 'Stacks sent /s', 'Ack p99', 'Waiting', 'Ingest MB', 'Cores: ingest, generator'];
  printTable([`Offering ${(jvms.length * 1000) / WINDOW_MS} windows a second, until`, ...measures], rows);
  await driver.checkStored(parts.query);
  await driver.stop();
  await stop();
  await postgres.stop();
}
