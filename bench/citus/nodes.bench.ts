import { readFileSync } from 'node:fs';
import { sum } from '../../profile/model.ts';
import { WINDOW_MS } from '../../profile/time.ts';
import { servicesByNode } from '../../store/citus/nodes.ts';
import { ensurePartitionsAhead } from '../../store/partitions.ts';
import { Cluster, withSql } from '../../test/citus/cluster.ts';
import { type Server, startServer } from '../../test/support/server.ts';
import { javac } from '../agent/programs.ts';
import { FleetDriver, type Jvm, jvmsOf } from '../fleet/driver.ts';
import type { BenchOptions } from '../main.ts';
import { cpuSeconds, progress, secondsOf } from '../measures.ts';
import { RecordedService, Release } from '../real/model.ts';
import { recordingOf } from '../real/recordings.ts';
import { sendRange } from '../real/replay.ts';
import { printTable } from '../report.ts';

const WORKER_COUNTS = [1, 2, 4];
const JVMS_A_SERVICE = 25;

/** Of a node's first process, whose children are all its others. */
function postmasterPid(cluster: Cluster, node: string): Promise<number> {
  return cluster.on(node, cluster.superuserUrl, async (sql) => {
    const [{ pid }] = await sql<{ pid: number }[]>`select pg_backend_pid() as pid`;
    return Number(/^PPid:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]);
  });
}

/** The milliseconds of CPU that each process takes for each of the windows that `work` says it has had stored. */
async function cpuMsAWindow(pids: (number | undefined)[], work: () => Promise<number>): Promise<number[]> {
  const before = pids.map(cpuSeconds);
  const windows = await work();
  return pids.map((pid, index) => (1000 * (cpuSeconds(pid) - before[index])) / windows);
}

const windowsARound = (jvms: Jvm[]): number => sum(jvms.map(({ service }) => service.types.length));

/** Sends one service's windows as fast as they are stored. */
async function printCeiling(ingest: Server, nodePids: number[], jvms: Jvm[], rounds: number): Promise<void> {
  const driver = new FleetDriver(ingest.grpcAddress, jvms.length);
  await driver.connected();
  const toMs = Date.now() - WINDOW_MS;
  const fromMs = toMs - rounds * WINDOW_MS;
  await sendRange(driver, jvms, { fromMs: fromMs - WINDOW_MS, toMs: fromMs });
  let seconds = 0;
  const [ingestMs, ...nodesMs] = await cpuMsAWindow([ingest.process.child.pid, ...nodePids], async () => {
    seconds = await secondsOf(() => sendRange(driver, jvms, { fromMs, toMs }));
    return rounds * windowsARound(jvms);
  });
  await driver.stop();
  const jvmsAt = (msAWindow: number): number => Math.round(WINDOW_MS / msAWindow / jvms[0].service.types.length);
  printTable(
    ['One service, as fast as it is stored', ''],
    [
      ['CPU of ingest for a window, ms', ingestMs.toFixed(3)],
      [
        'CPU of the coordinator and of its worker, ms',
        `${nodesMs[0].toFixed(3)}, ${Math.max(...nodesMs.slice(1)).toFixed(3)}`,
      ],
      [
        'JVMs at the rate reached, on cores shared with the sender',
        Math.round((jvms.length * rounds * WINDOW_MS) / 1000 / seconds),
      ],
      ['JVMs if a commit took just that CPU, in turn', jvmsAt(ingestMs + nodesMs[0] + Math.max(...nodesMs.slice(1)))],
    ],
  );
}

/**
 * Plays `--jvms` for `--seconds` on one, two and four workers of the cluster at CITUS_URL, which must run on this
 * machine. The stacks are those of a short recording of javac, with as many new ones.
 */
export async function run({
  quick,
  jvms: count = quick ? 100 : 800,
  seconds = quick ? 3 : 30,
}: BenchOptions): Promise<void> {
  if (!process.env.CITUS_URL) return console.log('Not run: it needs CITUS_URL. See docs/citus.md.');
  const workerCounts = quick ? [2] : WORKER_COUNTS;
  const cluster = await Cluster.connect(Math.max(...workerCounts));
  const release = new Release(await recordingOf(javac, true));
  const rows: (string | number)[][] = [];
  for (const workerCount of workerCounts) {
    progress(`${workerCount} workers`);
    const workers = cluster.workers.slice(0, workerCount);
    const pids = await Promise.all([cluster.coordinator, ...workers].map((node) => postmasterPid(cluster, node)));
    const databaseUrl = await cluster.createDistributedDatabase(workers, quick ? 4 : 16);
    await withSql(databaseUrl, (sql) => ensurePartitionsAhead(sql, Date.now()));
    const [ingest, worker] = await Promise.all(
      (['ingest', 'worker'] as const).map((role) => startServer({ role, databaseUrl })),
    );
    const services = Array.from(
      { length: Math.ceil(count / JVMS_A_SERVICE) },
      (_, index) => new RecordedService(`service${index}`, release),
    );
    const jvms = services.flatMap((service) => jvmsOf(service, JVMS_A_SERVICE));
    const driver = new FleetDriver(ingest.grpcAddress, jvms.length);
    await driver.connected();
    await sendRange(driver, jvms, { fromMs: Date.now() - 2 * WINDOW_MS, toMs: Date.now() - 1.5 * WINDOW_MS });

    const [coordinatorMs, ...workersMs] = await cpuMsAWindow(pids, async () => {
      const { offered } = await driver.play(jvms, seconds);
      await driver.settled();
      return (offered * windowsARound(jvms)) / jvms.length;
    });
    const held = [...(await withSql(databaseUrl, servicesByNode)).values()].map(({ length }) => length);
    rows.push([
      workerCount,
      coordinatorMs.toFixed(3),
      workersMs.map((ms) => ms.toFixed(3)).join(', '),
      `${Math.round((100 * Math.max(...workersMs)) / sum(workersMs))}%`,
      `${Math.max(...held)} of ${services.length}`,
    ]);
    await Promise.all([driver.stop(), worker.stop()]);
    if (workerCount === workerCounts.at(-1)) {
      console.log(`${jvms.length} JVMs with the types ${services[0].types.join(', ')}.\n`);
      printTable(
        [
          'Workers',
          'CPU of the coordinator for a window, ms',
          'Of each worker',
          "The busiest's share",
          'Most services on one',
        ],
        rows,
      );
      await printCeiling(ingest, pids, jvmsOf(new RecordedService('large', release), quick ? 50 : 500), quick ? 1 : 5);
    }
    await ingest.stop();
    await cluster.stop();
  }
}
