import { duration, secondsOf } from '../measures.ts';
import { percentile, printTable } from '../report.ts';
import { jvmsOf } from './driver.ts';
import type { SyntheticService } from './model.ts';
import { ackP99, type Bench, during } from './running-fleet.ts';

const LOAD_STEPS = [0.6, 0.8, 1.2, 1.5, 2, 3];

export async function queryUnderLoad({ driver, jvms, parts, services }: Bench, seconds: number): Promise<void> {
  const playing = driver.play(jvms, seconds);
  const query = `cpu{service_name="${services[0].name}"}`;
  const [first, ...later] = await during(playing, 1000, () =>
    secondsOf(() => parts.query.get('flamegraph', { query })),
  );
  printTable(
    ["The largest service's last hour, under full load", 'First', `p95 of ${later.length} more`, 'Ack p99 meanwhile'],
    [['Flame graph', duration(first), duration(percentile(later, 0.95)), duration(ackP99(await playing))]],
  );
}

/** `successor` has only yesterday's stacks, as the largest service has in the minute when its day changes. */
export async function changeDay(
  { driver, jvms, parts, services }: Bench,
  successor: SyntheticService,
  seconds: number,
): Promise<void> {
  const moved = jvms.filter(({ service }) => service === services[0]).length;
  const fleet = [...jvms.filter(({ service }) => service !== services[0]), ...jvmsOf(successor, moved)];
  const received = (): Promise<number> => parts.ingest.metric('fleetflame_ingest_stacks_received_total');
  driver.send(0, jvmsOf(successor, 1)[0], Date.now(), successor.everyFunction());
  await driver.settled();
  const before = await received();
  const phase = await driver.play(fleet, seconds);
  printTable(
    ["Change of the largest service's day", 'Ack p99', 'Slowest', 'Stacks sent a window'],
    [
      [
        `First ${seconds} s`,
        duration(ackP99(phase)),
        duration(percentile(phase.ackSeconds, 1)),
        (((await received()) - before) / phase.offered).toFixed(2),
      ],
    ],
  );
}

export async function findMost({ driver, jvms, parts }: Bench, seconds: number): Promise<void> {
  const rows: (string | number)[][] = [];
  const larger = jvms.toSorted((a, b) => (a.runId < b.runId ? -1 : 1));
  for (const factor of LOAD_STEPS) {
    while (larger.length < jvms.length * factor) {
      const { service } = jvms[(larger.length * 7919) % jvms.length];
      larger.push({ ...jvmsOf(service, 1)[0], index: larger.length + 1 });
    }
    await driver.settled();
    const phase = await driver.play(larger.slice(0, jvms.length * factor), seconds);
    const lag = await parts.worker.metric('fleetflame_summary_lag_seconds');
    rows.push([
      jvms.length * factor,
      Math.round(phase.ackSeconds.length / phase.seconds),
      duration(ackP99(phase)),
      duration(lag),
    ]);
    if (ackP99(phase) > 1) break;
  }
  printTable([`JVMs, for ${seconds} s each`, 'Windows stored /s', 'Ack p99', 'Summary lag'], rows);
}
