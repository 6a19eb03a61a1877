import { sum } from '../../profile/model.ts';
import { floorTo, HOUR_MS } from '../../profile/time.ts';
import type { Sql } from '../../store/database.ts';
import { storedBytes } from '../../store/sizes.ts';
import type { Postgres } from '../../test/support/postgres.ts';
import { TcpProxy } from '../../test/support/tcp-proxy.ts';
import { deploy, startPostgres, summarised } from '../fleet/deployment.ts';
import { FleetDriver, jvmsOf } from '../fleet/driver.ts';
import type { BenchOptions } from '../main.ts';
import { printTable, verdict } from '../report.ts';
import { RecordedService, Release } from './model.ts';
import { REAL_PROGRAMS } from './programs.ts';
import { noveltyOf, type Recording, recordingOf, samplesOf, warmWindows } from './recordings.ts';

/** Bytes stored for a sample, and bytes sent over gzipped pprof's. */
const TARGETS: Record<string, { stored: number; sent: number }> = {
  spring: { stored: 8, sent: 0.15 },
  javac: { stored: 20, sent: 0.3 },
};

/** With their indexes and partitions, largest first. */
async function largestTables(sql: Sql): Promise<{ name: string; bytes: number }[]> {
  return sql`
    select coalesce(pg_partition_root(oid), oid::regclass)::text as name, sum(pg_total_relation_size(oid)) as bytes
    from pg_class where relkind = 'r' and relnamespace = current_schema()::regnamespace
    group by 1 order by 2 desc limit 4`;
}

/** Sends the windows unaltered, each once the last is acknowledged, to an empty database. */
async function replay(postgres: Postgres, recording: Recording): Promise<string[]> {
  const { name, windows } = recording;
  const { sql, parts, stop } = await deploy(postgres);
  const emptyBytes = await storedBytes(sql);
  const counter = await TcpProxy.start(parts.ingest.options.grpcPort ?? 0);
  const driver = new FleetDriver(counter.address, 1);
  await driver.connected();
  const release = new Release(recording);
  const jvms = jvmsOf(new RecordedService(name, release), 1 + Math.max(...windows.map(({ jvm }) => jvm)));
  // Into the last hour, with minutes that end where they did.
  const shiftMs = floorTo(Date.now() - HOUR_MS / 2 - windows[0].startMs, 60_000);
  for (const window of windows) {
    driver.send(0, jvms[window.jvm], window.startMs + window.durationMs + shiftMs, release.content(window));
    await driver.settled();
  }
  await driver.checkStored(parts.query);
  await driver.stop();
  await summarised(sql);

  const samples = samplesOf(windows);
  const gzippedBytes = sum(windows.map((window) => window.gzippedBytes));
  const stored = ((await storedBytes(sql)) - emptyBytes) / samples;
  const sent = counter.payloadBytes / gzippedBytes;
  const tables = (await largestTables(sql)).map((table) => `${table.name} ${(table.bytes / samples).toFixed(1)}`);
  await stop();
  const target = TARGETS[name];
  const isStoredMet = target && stored <= target.stored && stored < gzippedBytes / samples / 3;
  return [
    name,
    (gzippedBytes / samples).toFixed(1),
    stored.toFixed(1) + (target ? ` (${target.stored}: ${verdict(isStoredMet)})` : ''),
    tables.join(', '),
    sent.toFixed(2) + (target ? ` (${target.sent}: ${verdict(sent <= target.sent)})` : ''),
  ];
}

function describe(recording: Recording): (string | number)[] {
  const { name, windows, stacks, functions } = recording;
  const { newShare, suffixFrames } = noveltyOf(warmWindows(recording), stacks);
  const seconds = (windows[windows.length - 1].startMs - windows[0].startMs + windows[0].durationMs) / 1000;
  const cpuShare = samplesOf(windows.filter(({ type }) => type === 'cpu')) / samplesOf(windows);
  return [
    name,
    Math.round(seconds),
    `${samplesOf(windows)} (${(100 * cpuShare).toFixed(0)}%)`,
    stacks.length,
    functions.length,
    (sum(stacks.map(({ length }) => length / 2)) / stacks.length).toFixed(0),
    `${(100 * newShare).toFixed(1)}%`,
    suffixFrames.toFixed(1),
  ];
}

export async function run({ quick }: BenchOptions): Promise<void> {
  const recordings: Recording[] = [];
  for (const program of REAL_PROGRAMS) recordings.push(await recordingOf(program, quick));
  const shape = ['Seconds', 'Samples (cpu)', 'Stacks', 'Functions', 'Frames a stack'];
  printTable(['Program', ...shape, 'New stacks a sample, warm', 'Their new frames'], recordings.map(describe));

  const postgres = await startPostgres();
  const rows: string[][] = [];
  for (const recording of recordings) rows.push(await replay(postgres, recording));
  await postgres.stop();
  printTable(['Bytes a sample', 'As gzipped pprof', 'Stored', 'Largest tables', 'Sent, over gzipped pprof'], rows);
}
