import type { Parameters } from '../../cli/api-client.ts';
import { sum } from '../../profile/model.ts';
import { HOUR_MS, MINUTE_MS } from '../../profile/time.ts';
import type { Sql } from '../../store/database.ts';
import { ensureService, type Service } from '../../store/services.ts';
import { serviceSize } from '../../store/sizes.ts';
import { ID_DAYS, readIds } from '../../store/trace-ids.ts';
import { startServer } from '../../test/support/server.ts';
import { Deployment, pastHourMs, startQueryThreads } from '../fleet/deployment.ts';
import { FleetDriver, type Jvm, jvmsOf } from '../fleet/driver.ts';
import type { BenchOptions } from '../main.ts';
import { duration, progress, secondsOf } from '../measures.ts';
import { printTable, verdict } from '../report.ts';
import { CopiedHistory } from './history.ts';
import { RecordedService, Release } from './model.ts';
import { recordingFor, sendRange } from './replay.ts';
import { endpointName, TaggedService } from './tagged-service.ts';

const SERVICE = 'largest';
/** The segments whose ids are looked up, and so are not copied. */
const SEARCHED_SEGMENTS = 4;
const MANY_TRACES = 200;

async function send(deployment: Deployment<'ingest'>, jvms: Jvm[], fromMs: number, lengthMs: number): Promise<void> {
  const driver = new FleetDriver(deployment.parts.ingest.grpcAddress, jvms.length);
  await driver.connected();
  await sendRange(driver, jvms, { fromMs, toMs: fromMs + lengthMs });
  await driver.stop();
  await deployment.finishJobs();
}

/** What a service would hold if it went on as in the hour that it has sent, until every kind of its data expires. */
async function lastingBytes(sql: Sql, name: string): Promise<Record<string, number>> {
  const { id, windowDays, hourDays, dayDays } = await ensureService(sql, name);
  const { windowBytes, summaryBytes, totalsBytes } = await serviceSize(sql, id);
  const [{ idBytes, hourBytes }] = await sql<Record<string, number>[]>`
    select (select coalesce(sum(length(trace_keys) + length(span_keys) + length(rest) + 100), 0) from segment_ids
        where service_id = ${id}) as "idBytes",
      (select sum(length(tree) + length(functions) + length(tag_totals) + length(tag_details) + 200) from summaries
        where service_id = ${id} and span_ms = ${HOUR_MS}) as "hourBytes"`;
  // Whole days are dropped, so each of these lasts half a day longer on average.
  return {
    Windows: (windowBytes - idBytes) * 24 * (windowDays + 0.5),
    Ids: idBytes * 24 * (ID_DAYS + 0.5),
    Summaries: (summaryBytes - hourBytes) * 24 * (windowDays + 0.5) + hourBytes * (24 * hourDays + dayDays),
    'Instance totals': totalsBytes * 24 + (totalsBytes / 6) * 24 * hourDays,
  };
}

async function measureStorage(release: Release, quick: boolean): Promise<void> {
  progress('sending an hour of one JVM, with tags and without');
  const deployment = await Deployment.start(['ingest'], { settings: { fsync: 'off' } });
  const jvms = [new RecordedService('plain', release), new TaggedService('tagged', release)].flatMap((one) =>
    jvmsOf(one, 1),
  );
  await send(deployment, jvms, pastHourMs(), quick ? 20 * MINUTE_MS : HOUR_MS);
  const plain = await lastingBytes(deployment.sql, 'plain');
  const tagged = await lastingBytes(deployment.sql, 'tagged');
  const megabytes = (bytes: number): string => `${Math.round(bytes / 1e6)} MB`;
  const [before, after] = [plain, tagged].map((parts) => sum(Object.values(parts)));
  printTable(
    ['One JVM, at the usual retention', 'Without tags', 'With them', 'Added', 'Target', ''],
    [
      ...Object.keys(plain).map((part) => [part, megabytes(plain[part]), megabytes(tagged[part]), '', '', '']),
      [
        'All',
        megabytes(before),
        megabytes(after),
        `${Math.round((100 * (after - before)) / before)}%`,
        '50%',
        verdict(after < 1.5 * before),
      ],
    ],
  );
  await deployment.stop();
}

/** Gives the copied minutes the real one's ids, but for some, which it returns. */
async function copyIds(sql: Sql, { id, lastSerial }: Service): Promise<string[]> {
  const searched = await sql<{ day: number; serial: number; firstMs: number }[]>`
    select day, serial, first_ms as "firstMs" from segment_ids where service_id = ${id}
    order by serial limit ${SEARCHED_SEGMENTS}`;
  await sql`
    insert into segment_ids
    select service_id, day, serial + minute * ${lastSerial}::bigint, first_ms + minute * ${MINUTE_MS}::bigint,
      trace_keys || '', span_keys || '', rest || ''
    from segment_ids, generate_series(1, 59) minute where service_id = ${id} and serial > ${searched[searched.length - 1].serial}`;
  const ofWindows = Array.from((await readIds(sql, id, searched)).values(), (decode) => decode()[0].values);
  return [0, 1, 2, 3].flatMap((place) => ofWindows.flatMap((traces) => traces[place] ?? [])).slice(0, MANY_TRACES);
}

async function measureQueries(release: Release, jvmCount: number): Promise<void> {
  progress(`sending a minute of ${jvmCount} JVMs`);
  const deployment = await Deployment.start(['ingest'], { settings: { fsync: 'off' } });
  const { sql, databaseUrl } = deployment;
  const fromMs = pastHourMs();
  const model = new TaggedService(SERVICE, release);
  model.types.splice(0, model.types.length, 'cpu');
  await send(deployment, jvmsOf(model, jvmCount), fromMs, MINUTE_MS);
  progress('copying');
  const service = await ensureService(sql, SERVICE);
  const history = new CopiedHistory(sql, service, fromMs);
  await history.addMinutes(fromMs + HOUR_MS);
  await history.addDays(fromMs + HOUR_MS, 0);
  const traces = await copyIds(sql, service);
  await sql`analyze`;

  const toMs = fromMs + HOUR_MS - MINUTE_MS;
  const of = (matcher: string): Parameters => ({ query: `cpu{service_name="${SERVICE}",${matcher}}` });
  const endpoint = of(`endpoint="${endpointName(3)}"`);
  const cases: [name: string, route: string, Parameters, targetSeconds?: number][] = [
    ['Flame graph of one trace', 'flamegraph', of(`trace_id="${traces[0]}"`), 1],
    ['The same, with no service named', 'flamegraph', { query: `cpu{trace_id="${traces[1]}"}` }, 1],
    [`Flame graph of ${traces.length} traces`, 'flamegraph', of(`trace_id=~"${traces.join('|')}"`)],
    ['Timeline of one endpoint', 'timeline', endpoint, 1],
    ['The same, with 30 s that no summary covers', 'timeline', { ...endpoint, to: toMs + MINUTE_MS / 2 }],
    ['Flame graph of one endpoint', 'flamegraph', endpoint],
    ['Function table of one endpoint', 'functions', endpoint],
    ['Table by endpoint', 'functions', { ...of(''), by: 'endpoint' }, 1],
  ];
  const rows: string[][] = [];
  for (const [name, route, parameters, targetSeconds] of cases) {
    const server = await startServer({ role: 'query', databaseUrl });
    await startQueryThreads(server);
    const ask = async (): Promise<void> => {
      const { total } = await server.get<{ total: number }>(route, { from: fromMs, to: toMs, ...parameters });
      if (!(total > 0)) throw new Error(`${name} found no samples.`);
    };
    const cold = await secondsOf(ask);
    const warm = await secondsOf(ask);
    await server.stop('SIGKILL');
    const target = targetSeconds ? [`${targetSeconds} s`, verdict(Math.max(cold, warm) < targetSeconds)] : ['', ''];
    rows.push([name, duration(warm), duration(cold), ...target]);
  }
  printTable([`An hour of ${jvmCount} JVMs`, 'Warm', 'Cold', 'Target', ''], rows);
  await deployment.stop();
}

/**
 * What endpoints and ids add to the store, and queries by them of a service of `--jvms`. `--steps 1` measures only
 * the queries, and `--steps 2` only the store, which needs no quiet machine.
 */
export async function run({ quick, jvms = quick ? 20 : 1000, steps }: BenchOptions): Promise<void> {
  const release = new Release(await recordingFor('spring', quick));
  if (steps !== 2) await measureQueries(release, jvms);
  if (steps !== 1) await measureStorage(release, quick);
}
