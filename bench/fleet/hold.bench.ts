import { setTimeout as sleep } from 'node:timers/promises';
import { chunksOf } from '../../profile/lists.ts';
import { DAY_MS } from '../../profile/time.ts';
import type { TimelineAnswer } from '../../services/query/api/timeline.ts';
import type { Sql } from '../../store/database.ts';
import { listServices } from '../../store/services.ts';
import { storedBytes } from '../../store/sizes.ts';
import type { Postgres } from '../../test/support/postgres.ts';
import { waitUntil } from '../../test/support/process.ts';
import type { BenchOptions } from '../main.ts';
import { cpuSeconds, duration, peakMegabytes, progress, secondsOf } from '../measures.ts';
import { percentile, printTable, verdict } from '../report.ts';
import { type Deployment, deploy } from './deployment.ts';
import { FleetDriver, type Jvm, jvmsOf, type Phase } from './driver.ts';
import { QUICK_FLEET, REFERENCE_FLEET, SAMPLES_A_WINDOW, SyntheticService, servicesOf, WINDOW_MS } from './model.ts';
import { ranksUpTo, seedStacks, startPostgres } from './seed.ts';

interface Bench extends Deployment {
  postgres: Postgres;
  driver: FleetDriver;
  services: SyntheticService[];
  jvms: Jvm[];
}

const LOAD_STEPS = [0.6, 0.8, 1.2, 1.5, 2, 3];
const ackP99 = ({ ackSeconds }: Phase): number => percentile(ackSeconds, 0.99);

/** Repeats a measurement, with pauses, until a phase ends. */
async function during(phase: Promise<unknown>, pauseMs: number, measure: () => Promise<number>): Promise<number[]> {
  let isOver = false;
  void phase.finally(() => {
    isOver = true;
  });
  const values: number[] = [];
  for (; !isOver; await Promise.race([sleep(pauseMs), phase])) values.push(await measure());
  return values;
}

/** Names every usual stack once, which fills the caches of ingest and the worker. */
async function warmUp({ driver, services, jvms, sql }: Bench, seconds: number): Promise<void> {
  for (const service of services) {
    const [jvm] = jvmsOf(service, 1);
    for (const ranks of chunksOf(ranksUpTo(service.zipf.size), 20_000)) {
      driver.send(0, jvm, Date.now(), { ranks, counts: ranks.map(() => 1) });
    }
    await driver.settled();
  }
  const isSummarised = async (): Promise<boolean> =>
    (await listServices(sql)).every((s) => s.summarisedSerial === s.lastSerial);
  await waitUntil('the warm-up to be summarised', isSummarised, 600_000);
  await driver.play(jvms, seconds);
}

/** From the start of a window, ten seconds before its daemon has it, until a query counts it. */
async function secondsUntilVisible({ driver, parts }: Bench, probe: Jvm): Promise<number> {
  const readyMs = Date.now();
  driver.send(0, probe, readyMs);
  const parameters = {
    query: `cpu{service_name="${probe.service.name}",pod="${probe.service.name}-${probe.index}"}`,
    from: readyMs - WINDOW_MS,
  };
  while ((await parts.query.get<TimelineAnswer>('timeline', parameters)).total === 0) await sleep(500);
  return (Date.now() - readyMs + WINDOW_MS) / 1000;
}

async function counters({ sql, parts, postgres }: Bench): Promise<Record<string, number>> {
  const [{ wal }] = await sql<{ wal: number }[]>`select pg_current_wal_lsn() - '0/0' as wal`;
  const { user, system } = process.cpuUsage();
  const cpu = Object.entries(parts).map(([name, part]) => [name, cpuSeconds(part.process.child.pid)]);
  return {
    bytes: await storedBytes(sql),
    wal,
    ...Object.fromEntries(cpu),
    postgres: cpuSeconds(postgres.pid),
    generator: (user + system) / 1e6,
  };
}

async function stackBytes(sql: Sql): Promise<number> {
  const [{ bytes }] = await sql<
    { bytes: number }[]
  >`select sum(pg_total_relation_size(relid)) as bytes from pg_partition_tree('stacks')`;
  return bytes;
}

async function hold(bench: Bench, seconds: number, dayOfStacksBytes: number): Promise<void> {
  const { driver, jvms, parts, services } = bench;
  const probe = { ...jvmsOf(services[0], 1)[0], index: jvms.length };
  const before = await counters(bench);
  const playing = driver.play(jvms, seconds);
  const [phase, visible, lags] = await Promise.all([
    playing,
    during(playing, 10_000, () => secondsUntilVisible(bench, probe)),
    during(playing, 10_000, () => parts.worker.metric('fleetflame_summary_lag_seconds')),
  ]);
  const after = await counters(bench);
  const perSecond = (name: string): number => (after[name] - before[name]) / phase.seconds;
  const bytesADay = perSecond('bytes') * 86_400 + dayOfStacksBytes;
  const bytesASample = bytesADay / ((phase.offered * SAMPLES_A_WINDOW * 86_400) / phase.seconds);
  const [slowest, lag] = [Math.max(...visible), Math.max(...lags)];
  const memory = Object.entries(parts).map(([name, part]) => ({
    name,
    megabytes: peakMegabytes(part.process.child.pid),
  }));
  printTable(
    [`${jvms.length} JVMs for ${Math.round(phase.seconds)} s`, 'Measured', 'Target', ''],
    [
      ['Acknowledged, p50', duration(percentile(phase.ackSeconds, 0.5)), '', ''],
      ['Acknowledged, p99', duration(ackP99(phase)), '1 s', verdict(ackP99(phase) < 1)],
      [
        `Visible to queries, from the window's start, slowest of ${visible.length}`,
        duration(slowest),
        '15 s',
        verdict(slowest < 15),
      ],
      ['Longest wait for a summary, with a round every 30 s', duration(lag), 'keeps up', verdict(lag < 90)],
      ...memory.map(({ name, megabytes }) => [
        `Peak memory of ${name}`,
        `${megabytes} MB`,
        '2 GB',
        verdict(megabytes < 2048),
      ]),
      [
        "Growth, with a day's stacks spread over the day",
        `${bytesASample.toFixed(2)} bytes a sample`,
        '4',
        verdict(bytesASample < 4),
      ],
      ['Growth a day', `${(bytesADay / 1e9).toFixed(0)} GB`, '', ''],
      ['WAL a day', `${((perSecond('wal') * 86_400) / 1e9).toFixed(0)} GB`, '', ''],
      ...['ingest', 'worker', 'postgres', 'generator'].map((name) => [
        `Cores of ${name}`,
        perSecond(name).toFixed(2),
        '',
        '',
      ]),
    ],
  );
}

async function queryUnderLoad({ driver, jvms, parts, services }: Bench, seconds: number): Promise<void> {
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
async function changeDay(
  { driver, jvms, parts, services }: Bench,
  successor: SyntheticService,
  seconds: number,
): Promise<void> {
  const moved = jvms.filter(({ service }) => service === services[0]).length;
  const fleet = [...jvms.filter(({ service }) => service !== services[0]), ...jvmsOf(successor, moved)];
  const received = (): Promise<number> => parts.ingest.metric('fleetflame_ingest_stacks_received_total');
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

async function findMost({ driver, jvms, parts }: Bench, seconds: number): Promise<void> {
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

export async function run({ quick }: BenchOptions): Promise<void> {
  const shape = quick ? QUICK_FLEET : REFERENCE_FLEET;
  const [holdSeconds, phaseSeconds] = quick ? [15, 4] : [600, 30];
  const services = servicesOf(shape);
  const successor = new SyntheticService('successor', services[0].zipf);
  const postgres = await startPostgres();
  const deployment = await deploy(postgres);
  const { sql, parts } = deployment;

  progress('seeding stacks');
  await seedStacks(sql, services, Date.now());
  const dayOfStacksBytes = await stackBytes(sql);
  await seedStacks(sql, [successor], Date.now() - DAY_MS);
  await sql`analyze`;
  const jvms = services.flatMap((service, index) => jvmsOf(service, shape.services[index]));
  const driver = new FleetDriver(parts.ingest.grpcAddress, jvms.length);
  const bench = { ...deployment, postgres, driver, services, jvms };
  await driver.connected();
  progress('warming up');
  await warmUp(bench, phaseSeconds);
  progress('holding');
  await hold(bench, holdSeconds, dayOfStacksBytes);
  await queryUnderLoad(bench, phaseSeconds);
  await changeDay(bench, successor, phaseSeconds);
  await findMost(bench, Math.min(phaseSeconds, 20));

  await driver.checkStored(parts.query);
  await driver.stop();
  await deployment.stop();
  await postgres.stop();
}
