import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { readSpoolWindow } from '../../agent/host/spool/spool-window.ts';
import { groupBy } from '../../profile/lists.ts';
import { sum } from '../../profile/model.ts';
import { WINDOW_MS } from '../../profile/time.ts';
import { MadeUpRun } from '../../test/host/made-up-run.ts';
import { startFleetflame, temporaryFolder, waitUntil } from '../../test/support/process.ts';
import { message } from '../../test/support/protobuf.ts';
import { Deployment, pastHourMs } from '../fleet/deployment.ts';
import type { BenchOptions } from '../main.ts';
import { cpuSeconds } from '../measures.ts';
import { printTable } from '../report.ts';
import { REAL_PROGRAMS } from './programs.ts';
import { READ_SETTINGS, windowFilesOf } from './recordings.ts';

const SERVICES = 5;
const ROUND_MS = 300;
const TIME_NANOS_FIELD = 9;

/** For one second of one JVM. */
interface Cost {
  storedBytes: number;
  serverMs: number;
  daemonMs: number;
}

async function databaseBytes({ sql }: Deployment<'ingest'>): Promise<number> {
  const [{ bytes }] = await sql<{ bytes: number }[]>`
    select sum(pg_total_relation_size(oid)) as bytes from pg_class
    where relkind = 'r' and relnamespace = current_schema()::regnamespace`;
  return bytes;
}

/** Has a real daemon deliver each JVM's files to an empty database, as several services, and the worker summarise them. */
async function costOf(filesByJvm: string[][]): Promise<Cost> {
  const deployment = await Deployment.start(['ingest']);
  const { ingest } = deployment.parts;
  const spool = temporaryFolder();
  const daemon = startFleetflame(['agent', '--server', ingest.grpcAddress, '--spool', spool]);
  const startOf = (path: string): number => readSpoolWindow(readFileSync(path), READ_SETTINGS).startMs;
  const shiftMs = pastHourMs() - startOf(filesByJvm[0][0]);
  const jvms = filesByJvm.map((files) => ({
    runs: Array.from(
      { length: SERVICES },
      (_, i) => new MadeUpRun(spool, { service: `s${i}`, windowNanos: WINDOW_MS * 1e6 }),
    ),
    rounds: [...groupBy(files, (path) => Number.parseInt(basename(path), 10)).values()],
  }));
  // Starting up is not counted.
  await sleep(2000);
  const serverSeconds = (): number => deployment.cpu().ingest + deployment.cpu().postgres;
  const before = {
    bytes: await databaseBytes(deployment),
    server: serverSeconds(),
    daemon: cpuSeconds(daemon.child.pid),
  };

  for (let round = 0; jvms.some(({ rounds }) => round < rounds.length); round++) {
    for (const { runs, rounds } of jvms) {
      for (const path of rounds[round] ?? []) {
        const startTime = message([TIME_NANOS_FIELD, (startOf(path) + shiftMs) * 1e6]);
        for (const run of runs) run.publish(basename(path), Buffer.concat([readFileSync(path), startTime]));
      }
    }
    await sleep(ROUND_MS);
  }
  const stored = (): Promise<number> => ingest.metric('fleetflame_ingest_windows_total', 'outcome="stored"');
  await waitUntil('every window to be stored', async () => (await stored()) === SERVICES * filesByJvm.flat().length);
  const daemonSeconds = cpuSeconds(daemon.child.pid) - before.daemon;
  await daemon.stop();
  const worker = await deployment.finishJobs();
  const jvmSeconds = (SERVICES * sum(jvms.map(({ rounds }) => rounds.length)) * WINDOW_MS) / 1000;
  const cost = {
    storedBytes: ((await databaseBytes(deployment)) - before.bytes) / jvmSeconds,
    serverMs: (1000 * (serverSeconds() - before.server + worker.cpuSeconds)) / jvmSeconds,
    daemonMs: (1000 * daemonSeconds) / jvmSeconds,
  };
  await deployment.stop();
  return cost;
}

/** What all default types cost the daemon and the server, beside the three on which the other benchmarks are run. */
export async function run({ quick }: BenchOptions): Promise<void> {
  const rows: string[][] = [];
  for (const program of REAL_PROGRAMS) {
    const three = await costOf(await windowFilesOf(program, quick));
    const all = await costOf(await windowFilesOf(program, quick, true));
    const cell = (key: keyof Cost, digits: number): string =>
      `${three[key].toFixed(digits)}; ${all[key].toFixed(digits)}; ${(all[key] / three[key]).toFixed(2)}`;
    rows.push([program.name, cell('storedBytes', 0), cell('serverMs', 2), cell('daemonMs', 2)]);
  }
  console.log('For one second of one JVM. Each cell is cpu, alloc and lock; all default types; their ratio.\n');
  printTable(['Program', 'Bytes stored', 'CPU of ingest, worker and Postgres, ms', "The daemon's CPU, ms"], rows);
}
