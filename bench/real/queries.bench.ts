import type { Parameters } from '../../cli/api-client.ts';
import { DAY_MS, floorTo, HOUR_MS, MINUTE_MS, type TimeRange } from '../../profile/time.ts';
import type { DiffAnswer } from '../../services/query/api/diff-schema.ts';
import type { FunctionsAnswer } from '../../services/query/api/functions-schema.ts';
import { serviceDay } from '../../store/days.ts';
import { listServices } from '../../store/services.ts';
import { startServer } from '../../test/support/server.ts';
import { Deployment, startQueryThreads } from '../fleet/deployment.ts';
import { FleetDriver, jvmsOf } from '../fleet/driver.ts';
import type { BenchOptions } from '../main.ts';
import { duration, peakMegabytes, progress, secondsOf } from '../measures.ts';
import { percentile, printTable, verdict } from '../report.ts';
import { CopiedHistory } from './history.ts';
import { RecordedService, Release } from './model.ts';
import { recordingFor, sendRange } from './replay.ts';

const SERVICE = 'largest';
const PENDING_MS = 30_000;

interface Timing {
  coldSeconds: number;
  warmSeconds: number;
  /** Growth of the process's peak memory in its first answer. */
  megabytes: number;
}

type Case = [name: string, route: string, Parameters, warmTargetSeconds?: number, coldTargetSeconds?: number];

function checkAnswer(route: string, answer: { total: number } | DiffAnswer): void {
  if ('method' in answer ? answer.method !== 'jvms' : !(answer.total > 0))
    throw new Error(`The answer of ${route} is not the one to time: ${JSON.stringify(answer).slice(0, 1000)}`);
}

/** Cold is the first request to a new query process, whose caches are empty; Postgres's are not. */
async function time(
  databaseUrl: string,
  runs: { cold: number; warm: number },
  route: string,
  parameters: Parameters,
): Promise<Timing> {
  const cold: number[] = [];
  const warm: number[] = [];
  const megabytes: number[] = [];
  for (let run = 1; run <= runs.cold; run++) {
    const server = await startServer({ role: 'query', databaseUrl });
    await startQueryThreads(server);
    const ask = async (): Promise<void> => checkAnswer(route, await server.get(route, parameters));
    const before = peakMegabytes(server.process.child.pid);
    cold.push(await secondsOf(ask));
    megabytes.push(peakMegabytes(server.process.child.pid) - before);
    while (run === runs.cold && warm.length < runs.warm) warm.push(await secondsOf(ask));
    await server.stop('SIGKILL');
  }
  return { coldSeconds: Math.max(...cold), warmSeconds: Math.max(...warm), megabytes: percentile(megabytes, 0.5) };
}

/** Sends the first minute of the hour, from JVMs of two releases, and copies it to all other times. */
async function seed(
  deployment: Deployment<'ingest' | 'query'>,
  { quick, jvms: jvmCount = quick ? 20 : 1000 }: BenchOptions,
  hour: TimeRange,
  untilMs: number,
): Promise<CopiedHistory> {
  const { sql, parts } = deployment;
  progress(`sending a minute of ${jvmCount} JVMs`);
  const recording = await recordingFor('spring', quick);
  const releases = [0, 1].map((number) => new RecordedService(SERVICE, new Release(recording, number)));
  const jvms = jvmsOf(releases[0], jvmCount).map((jvm) => ({ ...jvm, service: releases[jvm.index % 2] }));
  const driver = new FleetDriver(parts.ingest.grpcAddress, jvmCount);
  await driver.connected();
  await sendRange(driver, jvms, { fromMs: hour.fromMs, toMs: hour.fromMs + MINUTE_MS });
  await driver.stop();
  progress('summarising');
  await deployment.finishJobs();

  progress('copying');
  const [service] = await listServices(sql);
  const history = new CopiedHistory(sql, service, hour.fromMs);
  await history.addMinutes(hour.toMs);
  await history.addDays(untilMs, quick ? 2 : 21);
  await sql`vacuum analyze`;
  return history;
}

/** Times queries of a service of `--jvms` that run Spring Boot, half of them in each of two versions, from `--steps` cold starts. */
export async function run(options: BenchOptions): Promise<void> {
  // Long ranges end at half past, as an average "now" does. The hour starts and ends within spans of ten minutes.
  const untilMs = floorTo(Date.now(), HOUR_MS) - 30 * MINUTE_MS;
  let fromMs = untilMs - 2 * HOUR_MS + 5 * MINUTE_MS;
  if (serviceDay(1, fromMs) !== serviceDay(1, fromMs + HOUR_MS + MINUTE_MS)) fromMs -= 2 * HOUR_MS;
  const hour = { fromMs, toMs: fromMs + HOUR_MS };
  // Only reading is timed.
  const deployment = await Deployment.start(['ingest', 'query'], { settings: { fsync: 'off' } });
  const history = await seed(deployment, options, hour, untilMs);

  progress('querying');
  const { steps = 3 } = options;
  const runs = options.quick ? { cold: 1, warm: 1 } : { cold: steps, warm: 3 * steps };
  const largest = `cpu{service_name="${SERVICE}"}`;
  const narrowed = (matcher: string): string => largest.replace('}', `,${matcher}}`);
  const anHour = { query: largest, from: hour.fromMs, to: hour.toMs };
  const lastDays = (days: number): Parameters => ({
    query: largest,
    from: floorTo(untilMs - days * DAY_MS, HOUR_MS),
    to: untilMs,
  });
  const { functions } = await deployment.parts.query.get<FunctionsAnswer>('functions', anHour);
  const hottest = functions.find(({ kind }) => kind === 'java')?.name;
  const versions = { ...anHour, query: narrowed('version="1.1"'), base: narrowed('version="1.0"') };
  const cases: Case[] = [
    ['Flame graph of the largest service, an hour', 'flamegraph', anHour, 0.3, 1],
    ['The same, 30 days', 'flamegraph', lastDays(30), 1, 1],
    ['Its timeline by pod, an hour', 'timeline', { ...anHour, splitBy: 'pod' }, 1, 1],
    ['One function by line, an hour', 'function/lines', { ...anHour, name: hottest }, 3, 3],
    ['Flame graph of one JVM, an hour', 'flamegraph', { ...anHour, query: narrowed(`pod="${SERVICE}-7"`) }, 1, 1],
    ['Flame graph of all services, a day', 'flamegraph', { ...lastDays(1), query: 'cpu' }, 2, 2],
    ['Function table of the largest service, an hour', 'functions', anHour],
    ['Function table of all services, a day', 'functions', { ...lastDays(1), query: 'cpu' }, 2, 2],
    ['One version against the other, an hour', 'diff', versions, 2, 2],
  ];
  const { databaseUrl } = deployment;
  const rowOf = async ([name, route, parameters, warmTarget, coldTarget]: Case): Promise<string[]> => {
    const { warmSeconds, coldSeconds } = await time(databaseUrl, runs, route, parameters);
    progress(`${name}: ${duration(warmSeconds)}, ${duration(coldSeconds)}`);
    const targets =
      warmTarget && coldTarget
        ? [`${warmTarget} s; ${coldTarget} s`, verdict(warmSeconds < warmTarget && coldSeconds < coldTarget)]
        : ['', ''];
    return [name, duration(warmSeconds), duration(coldSeconds), ...targets];
  };
  const rows: string[][] = [];
  for (const one of cases) rows.push(await rowOf(one));

  const pairs: [name: string, once: Parameters, tenTimes: Parameters][] = [
    ['Range: 6 to 60 minutes', { ...anHour, to: hour.fromMs + 6 * MINUTE_MS }, anHour],
    ['Range: 3 to 30 days', lastDays(3), lastDays(30)],
  ];
  const growth: string[][] = [];
  for (const [name, ...ranges] of pairs) {
    const once = await time(databaseUrl, { cold: 1, warm: 0 }, 'flamegraph', ranges[0]);
    const tenTimes = await time(databaseUrl, { cold: 1, warm: 0 }, 'flamegraph', ranges[1]);
    const ratios = [tenTimes.coldSeconds / once.coldSeconds, tenTimes.megabytes / Math.max(1, once.megabytes)];
    growth.push([name, ...ratios.map((ratio) => `${ratio.toFixed(1)}×`), '10×', verdict(Math.max(...ratios) <= 10)]);
  }

  await history.addWindows(hour.toMs, PENDING_MS);
  const withPending = { ...versions, to: hour.toMs + PENDING_MS };
  rows.push(await rowOf(['The same, with 30 s more that is not summarised yet', 'diff', withPending, 2, 2]));
  printTable(['Query', `Warm, slowest of ${runs.warm}`, `Cold, slowest of ${runs.cold}`, 'Target', ''], rows);
  printTable(['Ten times the', 'Time, cold', 'Memory', 'Target', ''], growth);
  await deployment.stop();
}
