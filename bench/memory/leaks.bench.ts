import { setTimeout as sleep } from 'node:timers/promises';
import { pino } from 'pino';
import { startDaemon } from '../../agent/host/daemon.ts';
import type { Finding } from '../../profile/findings/findings.ts';
import { groupBy } from '../../profile/lists.ts';
import { packagePath } from '../../runtime/package.ts';
import { compileFolder, type Jvm, startJvm } from '../../test/support/jvm.ts';
import { Postgres } from '../../test/support/postgres.ts';
import { temporaryFolder } from '../../test/support/process.ts';
import { startServer } from '../../test/support/server.ts';
import type { BenchOptions } from '../main.ts';
import { percentile, printTable, verdict } from '../report.ts';

/** For each collector. */
const KINDS = { leak: 10, cache: 3, churn: 3, garbage: 2, steady: 2 };
const TITLES: Record<string, string> = {
  leak: 'A leak',
  cache: 'A cache that warms ever more slowly',
  churn: 'A cache that fills evenly, then evicts',
  garbage: 'Promoted garbage',
  steady: 'Neither',
};
const COLLECTORS = ['G1', 'Parallel'];
const SMALL_JVM = ['-Xms64m', '-Xmx64m', '-Xmn8m', '-XX:MaxTenuringThreshold=1', '-XX:TieredStopAtLevel=1'];

interface Trial {
  service: string;
  kind: string;
  collector: string;
  startMs: number;
  jvm: Jvm;
}

/** Takes `--seconds`. It needs no quiet machine, but about 4 GB of memory. */
export async function run({ quick, seconds = quick ? 5 : 150 }: BenchOptions): Promise<void> {
  const postgres = await Postgres.start();
  const server = await startServer({
    databaseUrl: await postgres.createDatabase(),
    args: ['--summary-interval', '15s'],
  });
  const spool = temporaryFolder();
  const daemon = await startDaemon({ server: server.grpcAddress, spools: [spool], log: pino({ level: 'silent' }) });
  const classPath = [await compileFolder(packagePath('bench/memory/programs'))];
  const trials: Trial[] = [];
  const stops: Promise<unknown>[] = [];
  for (const collector of COLLECTORS) {
    for (const [kind, runs] of Object.entries(KINDS)) {
      for (let index = 0; index < (quick ? 1 : runs); index++) {
        const service = `${kind}-${collector}-${index}`;
        const jvm = await startJvm({
          agent: `service=${service},spool=${spool},types=cpu+live,interval=100ms,live-interval=64k,window=5s`,
          jvmArgs: [...SMALL_JVM, `-XX:+Use${collector}GC`],
          classPath,
          command: ['Tenant', kind, String(trials.length * 7919)],
          timeoutMs: (seconds + 60) * 1000,
        });
        trials.push({ service, kind, collector, startMs: Date.now(), jvm });
        stops.push(sleep(seconds * 1000).then(() => jvm.stop('SIGTERM')));
        await sleep(300);
      }
    }
  }
  await Promise.all(stops);
  await daemon.flush(10_000);
  await daemon.stop();
  const { findings } = await server.get<{ findings: Finding[] }>('findings');
  await server.stop();
  await postgres.stop();

  const rows = Array.from(groupBy(trials, ({ kind, collector }) => `${kind} ${collector}`).values(), (alike) => {
    const [{ kind, collector }] = alike;
    const found = alike.flatMap(({ service, startMs }) =>
      findings
        .filter((finding) => finding.kind === 'leak' && finding.service === service)
        .map(({ culprit, foundMs }) => ({ isRight: culprit === 'Tenant.remember', afterMs: foundMs - startMs })),
    );
    const delaysMs = found.filter(({ isRight }) => isRight).map(({ afterMs }) => afterMs);
    const wrong = found.length - delaysMs.length;
    const delay = delaysMs.length > 0 ? `${Math.round(percentile(delaysMs, 0.5) / 1000)} s` : '';
    return {
      right: delaysMs.length,
      wrong,
      cells: [TITLES[kind], collector, alike.length, delaysMs.length, wrong, delay],
    };
  });
  console.log(`JVMs with a heap of 64 MB run for ${seconds} s, through a daemon and a server that looks every 15 s.\n`);
  printTable(
    ['Program', 'Collector', 'Runs', 'Leaks found', 'False findings', 'Median time to the finding'],
    rows.map(({ cells }) => cells),
  );
  const right = rows.reduce((total, row) => total + row.right, 0);
  console.log(
    `At least 19 of 20 leaks, and no false finding: ${verdict(right >= 19 && rows.every(({ wrong }) => wrong === 0))}`,
  );
  if (findings.length > 0) console.log(`\nThe last: ${findings[0].sentence}`);
}
