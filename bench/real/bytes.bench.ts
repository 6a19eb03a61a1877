import { sum } from '../../profile/model.ts';
import { floorTo, MINUTE_MS } from '../../profile/time.ts';
import type { Sql } from '../../store/database.ts';
import { TcpProxy } from '../../test/support/tcp-proxy.ts';
import { Deployment, pastHourMs } from '../fleet/deployment.ts';
import { FleetDriver, jvmsOf } from '../fleet/driver.ts';
import type { BenchOptions } from '../main.ts';
import { printTable, verdict } from '../report.ts';
import { RecordedService, Release } from './model.ts';
import { REAL_PROGRAMS } from './programs.ts';
import { noveltyOf, type Recording, samplesOf, warmWindows } from './recordings.ts';
import { checkFunctions, recordingFor, roundsOf } from './replay.ts';

/** Bytes stored for a sample, and bytes sent over gzipped pprof's. */
const TARGETS: Record<string, { stored: number; sent: number }> = {
  spring: { stored: 8, sent: 0.15 },
  javac: { stored: 20, sent: 0.3 },
};
/** The first pages of tables and indexes weigh much in one small service, so it is also sent as several, which share nothing else. */
const SERVICE_COUNTS = [1, 5];
/** In bytes a sample. */
const LEAST_PART_SHOWN = 0.05;

/** Each table's bytes on disk, with its indexes and partitions, and under `TABLE.COLUMN` the lengths of its blobs. */
async function sizesOfParts(sql: Sql): Promise<Map<string, number>> {
  const tables = await sql<{ name: string; bytes: number }[]>`
    select coalesce(pg_partition_root(oid), oid::regclass)::text as name, sum(pg_total_relation_size(oid)) as bytes
    from pg_class where relkind = 'r' and relnamespace = current_schema()::regnamespace group by 1`;
  const sizes = new Map(tables.map(({ name, bytes }) => [name, bytes]));
  for (const { name } of tables) {
    const blobs = await sql<{ column: string }[]>`
      select attname as column from pg_attribute where attrelid = ${name}::regclass and atttypid = 'bytea'::regtype`;
    for (const { column } of blobs) {
      const [{ bytes }] = await sql<{ bytes: number }[]>`
        select coalesce(sum(pg_column_size(${sql(column)})), 0) as bytes from ${sql(name)}`;
      sizes.set(`${name}.${column}`, bytes);
    }
  }
  return sizes;
}

/** Sends the windows unaltered to an empty database, a JVM's ten seconds at a time, and then lets the worker run. */
async function replay(
  release: Release,
  serviceCount: number,
): Promise<{ totals: string[]; parts: Map<string, number> }> {
  const { recording } = release;
  const { name, windows } = recording;
  const deployment = await Deployment.start(['ingest', 'query']);
  const { sql, parts } = deployment;
  const emptySizes = await sizesOfParts(sql);
  const counter = await TcpProxy.start(parts.ingest.options.grpcPort ?? 0);
  const driver = new FleetDriver(counter.address, 1);
  await driver.connected();
  const services = Array.from({ length: serviceCount }, (_, index) => new RecordedService(`${name}${index}`, release));
  const fleet = services.map((service) => jvmsOf(service, 1 + Math.max(...windows.map(({ jvm }) => jvm))));
  const fromMs = pastHourMs();
  const shiftMs = fromMs - floorTo(windows[0].startMs, MINUTE_MS);
  for (const round of roundsOf(windows)) {
    for (const window of round) {
      const content = release.content(window);
      for (const jvms of fleet) driver.send(0, jvms[window.jvm], window.startMs + window.durationMs + shiftMs, content);
    }
    await driver.settled();
  }
  await driver.stop();
  await checkFunctions(parts.query, services[0].name, recording, fromMs);
  await deployment.finishJobs();
  await checkFunctions(parts.query, services[0].name, recording, fromMs);

  const samples = serviceCount * samplesOf(windows);
  const sizes = await sizesOfParts(sql);
  await deployment.stop();
  for (const [part, bytes] of sizes) sizes.set(part, (bytes - (emptySizes.get(part) ?? 0)) / samples);
  const stored = sum([...sizes].map(([part, bytes]) => (part.includes('.') ? 0 : bytes)));
  const gzippedBytes = serviceCount * sum(windows.map((window) => window.gzippedBytes));
  const sent = counter.payloadBytes / gzippedBytes;
  const target = TARGETS[name];
  const isStoredMet = target && stored <= target.stored && stored < gzippedBytes / samples / 3;
  const totals = [
    serviceCount > 1 ? `${name}, as ${serviceCount} services` : name,
    (gzippedBytes / samples).toFixed(1),
    stored.toFixed(1) + (target ? ` (${target.stored}: ${verdict(isStoredMet)})` : ''),
    sent.toFixed(3) + (target ? ` (${target.sent}: ${verdict(sent <= target.sent)})` : ''),
  ];
  return { totals, parts: sizes };
}

function describe(recording: Recording): (string | number)[] {
  const { name, windows, stacks, functions } = recording;
  const { newShare, suffixFrames } = noveltyOf(warmWindows(recording));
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
  for (const program of REAL_PROGRAMS) recordings.push(await recordingFor(program, quick));
  const shape = ['Seconds', 'Samples (cpu)', 'Stacks', 'Functions', 'Frames a stack'];
  printTable(['Program', ...shape, 'New stacks a sample, warm', 'Their new frames'], recordings.map(describe));

  const releases = recordings.map((recording) => new Release(recording));
  const results: Awaited<ReturnType<typeof replay>>[] = [];
  // A replay mostly waits for commits, and nothing here is timed.
  for (const count of SERVICE_COUNTS) results.push(...(await Promise.all(releases.map((one) => replay(one, count)))));
  printTable(
    ['Bytes a sample', 'As gzipped pprof', 'Stored', 'Sent, over gzipped pprof'],
    results.map(({ totals }) => totals),
  );
  const shown = [...results[0].parts.keys()].filter((part) =>
    results.some(({ parts }) => (parts.get(part) ?? 0) >= LEAST_PART_SHOWN),
  );
  printTable(
    ['Stored bytes a sample', ...results.map(({ totals: [name] }) => name)],
    shown
      .sort()
      .map((part) => [
        part.replace(/.*\./, 'of which '),
        ...results.map(({ parts }) => (parts.get(part) ?? 0).toFixed(2)),
      ]),
  );
  console.log("Every function's self and total weight equalled what was sent, both from windows and from summaries.");
}
