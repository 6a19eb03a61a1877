import type { Parameters } from '../../cli/api-client.ts';
import { DAY_MS, floorTo, HOUR_MS, MINUTE_MS } from '../../profile/time.ts';
import { packagePath } from '../../runtime/package.ts';
import { connect } from '../../store/database.ts';
import { utcDay } from '../../store/days.ts';
import { migrate } from '../../store/migrate.ts';
import { ensurePartitions } from '../../store/partitions.ts';
import { startServer } from '../../test/support/server.ts';
import type { BenchOptions } from '../main.ts';
import { duration, peakMegabytes, progress, secondsOf } from '../measures.ts';
import { percentile, printTable, verdict } from '../report.ts';
import { Zipf } from '../zipf.ts';
import { seedSummaries, seedWindows } from './history.ts';
import { framesOf, QUICK_FLEET, REFERENCE_FLEET, SyntheticService, servicesOf } from './model.ts';
import { startPostgres } from './seed.ts';

interface Timing {
  coldSeconds: number;
  warmSeconds: number;
  /** Growth of the process's peak memory in its first answer. */
  megabytes: number;
}

/** Cold is the first request to a new query process, whose caches are empty; Postgres's are not. */
async function time(
  databaseUrl: string,
  runs: { cold: number; warm: number },
  route: string,
  parameters: Parameters,
): Promise<Timing> {
  const [cold, warm, megabytes]: number[][] = [[], [], []];
  for (let run = 1; run <= runs.cold; run++) {
    const server = await startServer({ role: 'query', databaseUrl });
    await server.get('labels', { query: 'wall' });
    const ask = async (): Promise<void> => {
      if ((await server.get<{ total: number }>(route, parameters)).total === 0)
        throw new Error(`${route} found nothing.`);
    };
    const before = peakMegabytes(server.process.child.pid);
    cold.push(await secondsOf(ask));
    megabytes.push(peakMegabytes(server.process.child.pid) - before);
    while (run === runs.cold && warm.length < runs.warm) warm.push(await secondsOf(ask));
    await server.stop('SIGKILL');
  }
  return {
    coldSeconds: percentile(cold, 0.95),
    warmSeconds: percentile(warm, 0.95),
    megabytes: percentile(megabytes, 0.5),
  };
}

export async function run({ quick }: BenchOptions): Promise<void> {
  const shape = quick ? QUICK_FLEET : REFERENCE_FLEET;
  const services = servicesOf(shape);
  const small = new SyntheticService('tenth', new Zipf(shape.stacks / 10));
  const postgres = await startPostgres();
  const databaseUrl = await postgres.createDatabase();
  const sql = connect({ url: databaseUrl }, 4);
  await migrate(sql, packagePath('migrations'));

  // Ranges end at half past, as an average "now" does. The hour of windows straddles two hours, so it takes 60 summaries.
  const untilMs = floorTo(Date.now(), HOUR_MS) - 30 * MINUTE_MS;
  const hour = { fromMs: untilMs - 2 * HOUR_MS - 3 * MINUTE_MS, toMs: untilMs - HOUR_MS - 3 * MINUTE_MS };
  await seedWindows(sql, services[0], shape.services[0], hour);
  await ensurePartitions(sql, utcDay(untilMs));
  await seedSummaries(sql, services, floorTo(hour.toMs, HOUR_MS), untilMs);
  const firstMinutes = { fromMs: hour.fromMs, toMs: hour.fromMs + 2 * MINUTE_MS };
  await seedWindows(sql, small, shape.services[0], firstMinutes);
  await sql`vacuum analyze`;
  progress('querying');

  const runs = quick ? { cold: 1, warm: 2 } : { cold: 3, warm: 10 };
  const largest = `cpu{service_name="${services[0].name}"}`;
  const anHour = { query: largest, from: hour.fromMs, to: hour.toMs };
  const lastDays = (days: number): Parameters => ({ from: floorTo(untilMs - days * DAY_MS, HOUR_MS), to: untilMs });
  const hottest = services[0].functionAt(framesOf(0).at(-2) ?? 0).name;
  const everyService = { query: 'cpu{service_name!="tenth"}', ...lastDays(1) };
  const cases: [name: string, route: string, Parameters, warmTarget?: number, coldTarget?: number][] = [
    ['Flame graph, an hour', 'flamegraph', anHour, 0.3, 1],
    ['Flame graph, 30 days', 'flamegraph', { query: largest, ...lastDays(30) }, 1, 1],
    ['Timeline by pod, an hour', 'timeline', { ...anHour, splitBy: 'pod' }, 1, 1],
    ['One function by line, an hour', 'function/lines', { ...anHour, name: hottest }, 3, 3],
    ['Flame graph of one JVM, an hour', 'flamegraph', { ...anHour, query: `cpu{pod="${services[0].name}-7"}` }, 1, 1],
    ['Flame graph of all services, a day', 'flamegraph', everyService, 2, 2],
    ['Function table, an hour', 'functions', anHour],
    ['Function table of all services, a day', 'functions', everyService],
  ];
  const rows: string[][] = [];
  for (const [name, route, parameters, warmTarget, coldTarget] of cases) {
    const { warmSeconds, coldSeconds } = await time(databaseUrl, runs, route, parameters);
    const targets =
      warmTarget && coldTarget
        ? [`${warmTarget} s; ${coldTarget} s`, verdict(warmSeconds < warmTarget && coldSeconds < coldTarget)]
        : ['', ''];
    rows.push([name, duration(warmSeconds), duration(coldSeconds), ...targets]);
  }
  printTable(['Query', `Warm, slowest of ${runs.warm}`, `Cold, slowest of ${runs.cold}`, 'Target', ''], rows);

  // A search reads windows where it can, so these two are merged from their stacks.
  const fromStacks = { from: firstMinutes.fromMs, to: firstMinutes.toMs, search: 'cart' };
  const pairs: [name: string, once: Parameters, tenTimes: Parameters][] = [
    ['Range: 6 to 60 minutes', { ...anHour, to: hour.fromMs + 6 * MINUTE_MS }, anHour],
    ['Range: 3 to 30 days', { query: largest, ...lastDays(3) }, { query: largest, ...lastDays(30) }],
    [
      `Stacks: ${small.zipf.size} to ${shape.stacks}`,
      { ...fromStacks, query: 'cpu{service_name="tenth"}' },
      { ...fromStacks, query: largest },
    ],
  ];
  const growth: string[][] = [];
  for (const [name, ...sizes] of pairs) {
    const once = await time(databaseUrl, { cold: 1, warm: 0 }, 'flamegraph', sizes[0]);
    const tenTimes = await time(databaseUrl, { cold: 1, warm: 0 }, 'flamegraph', sizes[1]);
    const ratios = [tenTimes.coldSeconds / once.coldSeconds, tenTimes.megabytes / Math.max(1, once.megabytes)];
    growth.push([name, ...ratios.map((ratio) => `${ratio.toFixed(1)}×`), '10×', verdict(Math.max(...ratios) <= 10)]);
  }
  printTable(['Ten times the', 'Time, cold', 'Memory', 'Target', ''], growth);
  await sql.end();
  await postgres.stop();
}
