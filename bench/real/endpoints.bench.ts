import { randomBytes, randomInt } from 'node:crypto';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Pool } from 'undici';
import { sum } from '../../profile/model.ts';
import type { EndpointsAnswer } from '../../services/query/api/endpoints-schema.ts';
import { findJdk, mavenJar, OPENTELEMETRY_AGENT } from '../../test/support/jdks.ts';
import { freePort, startFleetflame } from '../../test/support/process.ts';
import { type Server, startOnPostgres } from '../../test/support/server.ts';
import type { BenchOptions } from '../main.ts';
import { printTable, verdict } from '../report.ts';
import { classPathOf, startCollector } from './programs.ts';

const RATE = 2000;
const CONNECTIONS = 16;
const PATHS = [
  '/cart/7',
  '/cart/8',
  '/cart/9',
  '/cart/10',
  '/search?q=oak',
  '/search?q=rug',
  '/search?q=mug',
  '/quote',
];
const OWN_METHODS = { 'trial.Trial.onlyForCart': 'GET /cart/{id}', 'trial.Trial.onlyForQuote': 'GET /quote' };
/** The extension, the agent's work for it, and the JVM's for the events of virtual threads. */
const ADDED = /^fleetflame\.(otel|internal)\.|^fleetflame::\w*(Request|Span)|^JvmtiExport::post_vthread_(un)?mount/;
/** What the extension only passes on, and would be done without it. */
const PASSED_ON = /context\.(ThreadLocal)?ContextStorage|\.samplers\./;

interface Stack {
  frames: string[];
  weight: number;
}

/** Sends requests at RATE, or as near to it as the service allows. Returns how many. */
async function load(pool: Pool, seconds: number): Promise<number> {
  const startMs = performance.now();
  let sent = 0;
  const client = async (): Promise<void> => {
    while (performance.now() - startMs < seconds * 1000) {
      const earlyMs = startMs + (sent++ * 1000) / RATE - performance.now();
      if (earlyMs > 1) await sleep(earlyMs);
      await (await pool.request({ method: 'GET', path: PATHS[randomInt(PATHS.length)] })).body.dump();
    }
  };
  await Promise.all(Array.from({ length: CONNECTIONS }, client));
  return sent;
}

async function stacksOf(server: Server, query: string, from: number): Promise<Stack[]> {
  const parameters = new URLSearchParams({ query, from: `${from}`, to: `${Date.now()}`, format: 'collapsed' });
  const lines = (await (await server.fetch(`export?${parameters}`)).text()).split('\n');
  return lines.flatMap((line) => {
    const [, frames, weight] = /^(.*) (\d+)$/.exec(line) ?? [];
    return frames ? [{ frames: frames.split(';'), weight: Number(weight) }] : [];
  });
}

function weightOf(stacks: Stack[], matches: (frames: string[]) => boolean): number {
  return sum(stacks.map(({ frames, weight }) => (matches(frames) ? weight : 0)));
}

function isAdded(frames: string[]): boolean {
  const deepest = frames.findLastIndex((frame) => ADDED.test(frame));
  return deepest >= 0 && !frames.slice(deepest).some((frame) => PASSED_ON.test(frame));
}

async function trial(server: Server, classPath: string[], threads: string, seconds: number): Promise<string[]> {
  const [port, jdk, startMs] = await Promise.all([freePort(), findJdk(25), Date.now()]);
  const java = [join(jdk.home, 'bin/java'), '-Xmx512m', `-javaagent:${await mavenJar(OPENTELEMETRY_AGENT)}`];
  const spring = [`--server.port=${port}`, `--spring.threads.virtual.enabled=${threads === 'virtual'}`];
  const run = startFleetflame(
    [
      ...['run', '--server', server.grpcAddress, '--service', threads, '--options', 'interval=4ms,window=5s', '--'],
      ...[...java, '-cp', classPath.join(':'), 'trial.Trial', ...spring],
      ...['--server.address=127.0.0.1', '--logging.level.root=error'],
    ],
    {
      env: {
        OTEL_EXPORTER_OTLP_ENDPOINT: await startCollector(),
        OTEL_TRACES_SAMPLER: 'parentbased_traceidratio',
        OTEL_TRACES_SAMPLER_ARG: '0.01',
      },
    },
  );
  const pool = new Pool(`http://127.0.0.1:${port}`, { connections: CONNECTIONS + 1 });
  const get = async <Answer>(path: string, headers = {}): Promise<Answer> =>
    (await pool.request({ method: 'GET', path, headers })).body.json() as Promise<Answer>;
  const trace = randomBytes(16).toString('hex');
  const drive = async () => {
    await run.waitForOutput(/^serving$/m);
    await load(pool, seconds);
    const warmMs = Date.now();
    const slow = get<number>('/slow', { traceparent: `00-${trace}-${'1'.repeat(16)}-00` });
    const [sent, slowNanos] = await Promise.all([load(pool, seconds), slow]);
    return { warmMs, sent, slowNanos, served: await get<Record<string, number>>('/counts') };
  };
  const { warmMs, sent, slowNanos, served } = await drive().finally(() => pool.close().then(() => run.stop()));

  const selector = (type: string, more = ''): string => `${type}{service_name="${threads}"${more}}`;
  const { endpoints } = await server.get<EndpointsAnswer>('endpoints', {
    query: selector('cpu'),
    from: startMs,
    to: Date.now(),
  });
  const counted = new Map(endpoints.map(({ name, requests }) => [name, requests]));
  const total = sum(Object.values(served));
  const isExact =
    sum([...counted.values()]) === total && Object.keys(served).every((name) => counted.get(name) === served[name]);

  const shares: number[] = [];
  let elsewhere = 0;
  for (const [method, endpoint] of Object.entries(OWN_METHODS)) {
    const weight = async (more: string): Promise<number> =>
      weightOf(await stacksOf(server, selector('cpu', more), startMs), (frames) => frames.includes(method));
    shares.push((await weight(`,endpoint="${endpoint}"`)) / (await weight('')));
    elsewhere += await weight(`,endpoint!="${endpoint}",endpoint!=""`);
  }
  const share = Math.min(...shares);
  const ofTrace = await stacksOf(server, selector('wall', `,trace_id="${trace}"`), startMs);
  const wall = weightOf(ofTrace, () => true) / slowNanos;
  const warm = await stacksOf(server, selector('cpu'), warmMs);
  const addedShare = weightOf(warm, isAdded) / weightOf(warm, () => true);
  return [
    threads,
    (sent / seconds).toFixed(0),
    `${sum([...counted.values()])} of ${total}: ${verdict(isExact)}`,
    `${(100 * share).toFixed(1)}%, ${elsewhere} ns elsewhere: ${verdict(share >= 0.98 && elsewhere === 0)}`,
    `${(100 * wall).toFixed(1)}%: ${verdict(Math.abs(wall - 1) <= 0.2)}`,
    `${(100 * addedShare).toFixed(2)}%: ${verdict(addedShare < 0.005)}`,
  ];
}

/** `seconds` is the time to warm up, and again the time to measure, for each kind of thread. */
export async function run({ quick, seconds = quick ? 5 : 60 }: BenchOptions): Promise<void> {
  const [server, classPath] = await Promise.all([startOnPostgres(), classPathOf('spring')]);
  const rows: string[][] = [];
  for (const threads of ['platform', 'virtual']) rows.push(await trial(server, classPath, threads, seconds));
  await server.stop();
  console.log(`Spring Boot on JDK 25 with OpenTelemetry's agent, whose tracer samples 1%, under "fleetflame run".
Added CPU is the share of the warm JVM's cpu samples that are in the extension or in the agent's work for it.\n`);
  printTable(
    ['Threads', 'Requests a second', 'Counted', "An endpoint's own method", 'wall of a slow trace', 'Added CPU'],
    rows,
  );
}
