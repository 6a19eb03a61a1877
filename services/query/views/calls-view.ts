import {
  callsIn,
  type DurationBucket,
  meanNanos,
  parseBucketName,
  percentileNanos,
} from '../../../profile/call-latency.ts';
import { readQuery } from '../../../profile/selector-syntax.ts';
import { SECOND_MS, type TimeRange } from '../../../profile/time.ts';
import type { ServiceTable } from '../../../store/selection/function-tables.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import { select } from '../../../store/selection/selection.ts';
import type { CallsAnswer, CallsQuery } from '../api/calls-schema.ts';
import { probedSpans, ratesWhileCalled, timeCovered } from './probed-time.ts';

type Method = CallsAnswer['methods'][number];

/** A rate that may read lower than the truth by more than this share gets an upper bound. */
const NOTABLE_DOUBT = 0.05;

function selfByName(tables: ServiceTable[]): Map<string, number> {
  const weights = new Map<string, number>();
  for (const { name, self } of tables.flatMap(({ rows }) => rows)) {
    if (self > 0) weights.set(name, (weights.get(name) ?? 0) + self);
  }
  return weights;
}

function bucketsByMethod(tables: ServiceTable[]): Map<string, DurationBucket[]> {
  const byMethod = new Map<string, DurationBucket[]>();
  for (const [name, calls] of selfByName(tables)) {
    const bucket = parseBucketName(name);
    if (!bucket) continue;
    if (!byMethod.has(bucket.method)) byMethod.set(bucket.method, []);
    byMethod.get(bucket.method)?.push({ ...bucket, calls });
  }
  for (const buckets of byMethod.values()) buckets.sort((a, b) => a.fromNanos - b.fromNanos);
  return byMethod;
}

/** For each method, how long the services that called it had a probe in. */
function probedMsByMethod(tables: ServiceTable[], spans: Map<string, TimeRange[]>): Map<string, number | undefined> {
  const servicesByMethod = new Map<string, string[]>();
  for (const { service, rows } of tables) {
    for (const { name } of rows) servicesByMethod.set(name, [...(servicesByMethod.get(name) ?? []), service]);
  }
  const known = new Map<string, number | undefined>();
  const durationOf = (services: string[]): number | undefined => {
    const key = services.join('\n');
    if (!known.has(key)) known.set(key, timeCovered(services.flatMap((name) => spans.get(name) ?? []))?.durationMs);
    return known.get(key);
  };
  return new Map([...servicesByMethod].map(([name, services]) => [name, durationOf(services)]));
}

function ratesOf(callsPerSecond: number, whileCalled = 0): Pick<Method, 'callsPerSecond' | 'mostCallsPerSecond'> {
  const isInDoubt = whileCalled > callsPerSecond * (1 + NOTABLE_DOUBT);
  return { callsPerSecond, mostCallsPerSecond: isInDoubt ? whileCalled : undefined };
}

function timesOf(buckets: DurationBucket[] | undefined, totalNanos: number): Partial<Method> {
  if (!buckets) return {};
  return {
    timedCalls: callsIn(buckets),
    meanNanos: meanNanos(buckets, totalNanos),
    p50Nanos: percentileNanos(buckets, 50),
    p99Nanos: percentileNanos(buckets, 99),
  };
}

/** All figures come from function tables, which summaries keep exactly. */
export async function calls(reader: Reader, parameters: CallsQuery): Promise<CallsAnswer> {
  const { query, sort, limit } = parameters;
  // So that a fault is reported in the text as it was given.
  readQuery(query);
  const selector = query.includes('{') ? query.slice(query.indexOf('{')) : '';
  const selection = await select(reader, { ...parameters, query: `calls${selector}` });
  const { figures, tables } = await selection.byService();
  const counts = selfByName(tables);
  const timed = await select(reader, { ...parameters, query: `call_time${selector}` });
  const times = selfByName((await timed.byService()).tables);
  // Its frames name buckets, not functions. Only those of the methods that are left are used.
  const { from, to, pool } = parameters;
  const latency = await select(reader, { from, to, pool, query: `call_latency${selector}` });
  const buckets = bucketsByMethod((await latency.byService()).tables);
  const { spans, warnings } = await probedSpans(reader, selection);
  const whileCalled = await ratesWhileCalled(reader, selection);
  const probed = timeCovered([...spans.values()].flat());
  const probedMs = probedMsByMethod(tables, spans);

  const search = parameters.search?.toLowerCase() ?? '';
  const names = [...new Set([...counts.keys(), ...times.keys()])].filter((name) => name.toLowerCase().includes(search));
  const methods = names.sort().map((name): Method => {
    const [count, totalNanos] = [counts.get(name) ?? 0, times.get(name) ?? 0];
    const seconds = (probedMs.get(name) ?? figures.toMs - figures.fromMs) / SECOND_MS;
    const rates = ratesOf(count / seconds, whileCalled.get(name));
    const untimed = { name, calls: count, ...rates, timedCalls: 0, totalNanos };
    return { ...untimed, ...timesOf(buckets.get(name), totalNanos) };
  });
  if (sort !== 'name') methods.sort((a, b) => (b[sort] ?? 0) - (a[sort] ?? 0));
  figures.warnings.push(...warnings);
  return { ...figures, probed, methodCount: methods.length, methods: methods.slice(0, limit) };
}
