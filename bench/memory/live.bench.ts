import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { startDaemon } from '../../agent/host/daemon.ts';
import { sum } from '../../profile/model.ts';
import { packagePath } from '../../runtime/package.ts';
import { listGroups } from '../../store/catalog.ts';
import { connect } from '../../store/database.ts';
import { listWindows } from '../../store/windows.ts';
import { nanosIn, nanosOf, readRun, type Stack, windowsOf } from '../../test/native/profiled-run.ts';
import { findJdk } from '../../test/support/jdks.ts';
import { compileFolder, execute } from '../../test/support/jvm.ts';
import { Postgres } from '../../test/support/postgres.ts';
import { temporaryFolder } from '../../test/support/process.ts';
import { startServer } from '../../test/support/server.ts';
import { jetty, keepRunning } from '../agent/programs.ts';
import type { BenchOptions } from '../main.ts';
import { printTable, verdict } from '../report.ts';

const WARM_UP_SECONDS = 20;

async function leakerJar(): Promise<string> {
  const folder = temporaryFolder();
  const jar = join(folder, 'leaker.jar');
  writeFileSync(join(folder, 'manifest'), 'Premain-Class: Leaker\n');
  const classes = await compileFolder(packagePath('bench/memory/programs'));
  await execute('jar', ['cfm', jar, join(folder, 'manifest'), '-C', classes, 'Leaker.class']);
  return jar;
}

/** On the application's threads and on the agent's. Only the writing of the window's file is left out. */
function isLiveWork({ names }: Stack): boolean {
  return names.some((name) => /fleetflame::(LiveSampler|LiveObjects|AllocationSites|KeptStacks)::/.test(name));
}

/** Sends a spool to a new server, and gives the mean bytes of one type's stored windows, without new stacks. */
async function storedBytesAWindow(spool: string, types: string[]): Promise<number[]> {
  const postgres = await Postgres.start();
  const url = await postgres.createDatabase();
  const server = await startServer({ databaseUrl: url });
  const daemon = await startDaemon({ server: server.grpcAddress, spools: [spool], log: pino({ level: 'silent' }) });
  await daemon.flush(60_000);
  await daemon.stop();
  const sql = connect({ url }, 1);
  const means: number[] = [];
  for (const type of types) {
    const groups = await listGroups(sql, { type });
    const owners = { groupIds: groups.map(({ id }) => id) };
    const windows = await listWindows(sql, { serviceId: groups[0].serviceId, throughSerial: 2 ** 40, owners }, 1000);
    means.push(Math.round(sum(windows.map(({ bytes }) => bytes)) / windows.length));
  }
  await sql.end();
  await server.stop();
  await postgres.stop();
  return means;
}

/** Takes `--seconds`. */
export async function run({ quick, seconds = quick ? 5 : 70 }: BenchOptions): Promise<void> {
  const spool = temporaryFolder();
  const jvm = await jetty.start({
    jdk: await findJdk(25),
    agent: `spool=${spool},service=shop,types=cpu+alloc+live,interval=4ms`,
    jvmArgs: ['-Xmx1g', '-XX:+UseG1GC', `-javaagent:${await leakerJar()}`],
    cwd: spool,
  });
  await keepRunning(jvm, quick ? 1 : WARM_UP_SECONDS);
  const startMs = Date.now();
  jvm.resume();
  await keepRunning(jvm, seconds);
  jvm.resume();
  await jvm.printed(' bytes');
  await jvm.stop('SIGTERM');

  const run = readRun(spool, jvm);
  const leaked = Number(/leaked (\d+)/.exec(jvm.stdout)?.[1]);
  const snapshots = windowsOf(run, 'live');
  const { stacks, file } = snapshots[snapshots.length - 1];
  const seen = nanosIn(stacks, 'Leaker.leak') / leaked;
  const decoy = Math.max(...snapshots.map((snapshot) => nanosIn(snapshot.stacks, 'Leaker.decoy'))) / leaked;
  const measured = run.windows.filter((each) => each.startMs + each.durationMs > startMs);
  const cpu = measured.flatMap((each) => each.stacks);
  const share = nanosOf(cpu, isLiveWork) / nanosOf(cpu);
  const cores = nanosOf(cpu) / 1e6 / sum(measured.map(({ durationMs }) => durationMs));
  const fileBytes = readFileSync(file).length;
  const [liveBytes, cpuBytes] = await storedBytesAWindow(spool, ['live', 'cpu']);
  const percent = (part: number, digits = 1): string => `${(100 * part).toFixed(digits)}%`;
  console.log(`Jetty under load on JDK 25, with a leak of ${(leaked / 2 ** 20).toFixed(0)} MiB in ${seconds} s.\n`);
  printTable(
    ['What', 'Measured', 'Target'],
    [
      ['Leaked bytes, of the true number', percent(seen), verdict(Math.abs(seen - 1) < 0.2)],
      ['The decoy at its highest, of the leak', percent(decoy), verdict(decoy < 0.05)],
      ["cpu samples in live's code", percent(share, 2), verdict(share < 0.003)],
      [
        'Cores that the JVM got; the same samples, of one core',
        `${cores.toFixed(2)}; ${percent(share * cores, 2)}`,
        '',
      ],
      ['Bytes with no stack', percent(nanosIn(stacks, '[unsampled]') / nanosOf(stacks)), ''],
      ['The last window: entries; bytes in the spool', `${stacks.length}; ${fileBytes}`, ''],
      ['Stored bytes of a window: live; cpu at 4 ms', `${liveBytes}; ${cpuBytes}`, ''],
    ],
  );
}
