import { setTimeout as sleep } from 'node:timers/promises';
import type { TimelineAnswer } from '../../services/query/api/timeline.ts';
import { storedBytes } from '../../store/sizes.ts';
import { cpuSeconds, duration, peakMegabytes } from '../measures.ts';
import { percentile, printTable, verdict } from '../report.ts';
import { type Jvm, jvmsOf } from './driver.ts';
import { type ServiceModel, WINDOW_MS } from './model.ts';
import { ackP99, type Bench, during } from './running-fleet.ts';

/** From the start of a window, ten seconds before its daemon has it, until a query counts it. */
async function secondsUntilVisible({ driver, parts }: Bench<ServiceModel>, probe: Jvm): Promise<number> {
  const readyMs = Date.now();
  driver.send(0, probe, readyMs);
  const parameters = {
    query: `cpu{service_name="${probe.service.name}",pod="${probe.service.name}-${probe.index}"}`,
    from: readyMs - WINDOW_MS,
  };
  while ((await parts.query.get<TimelineAnswer>('timeline', parameters)).total === 0) await sleep(500);
  return (Date.now() - readyMs + WINDOW_MS) / 1000;
}

async function counters({ sql, parts, postgres, driver }: Bench<ServiceModel>): Promise<Record<string, number>> {
  const [{ wal }] = await sql<{ wal: number }[]>`select pg_current_wal_lsn() - '0/0' as wal`;
  const { user, system } = process.cpuUsage();
  const cpu = Object.entries(parts).map(([name, part]) => [name, cpuSeconds(part.process.child.pid)]);
  return {
    bytes: await storedBytes(sql),
    wal,
    samples: driver.storedSamples,
    ...Object.fromEntries(cpu),
    postgres: cpuSeconds(postgres.pid),
    generator: (user + system) / 1e6,
  };
}

/** `dayOfStacksBytes` is what was seeded beforehand, and would be stored anew each day. */
export async function hold(bench: Bench<ServiceModel>, seconds: number, dayOfStacksBytes = 0): Promise<void> {
  const { driver, jvms, parts, services } = bench;
  const probe = { ...jvmsOf(services[0], 1)[0], index: jvms.length };
  const before = await counters(bench);
  const playing = driver.play(jvms, seconds);
  const [phase, after, visible, lags] = await Promise.all([
    playing,
    playing.then(() => counters(bench)),
    during(playing, 10_000, () => secondsUntilVisible(bench, probe)),
    during(playing, 10_000, () => parts.worker.metric('fleetflame_summary_lag_seconds')),
  ]);
  const perSecond = (name: string): number => (after[name] - before[name]) / phase.seconds;
  const bytesADay = perSecond('bytes') * 86_400 + dayOfStacksBytes;
  const bytesASample = bytesADay / (perSecond('samples') * 86_400);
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
      ['Growth of tables and indexes', `${bytesASample.toFixed(2)} bytes a sample`, '', ''],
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
