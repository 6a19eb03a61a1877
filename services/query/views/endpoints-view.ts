import type { RequestCounts, RequestTable } from '../../../profile/requests.ts';
import { ENDPOINT_TAG } from '../../../profile/tags.ts';
import { floorTo, SECOND_MS, type TimeRange } from '../../../profile/time.ts';
import { countRequests, requestMatchers, selectRequests } from '../../../store/requests/count-requests.ts';
import { lossWarnings } from '../../../store/selection/loss-warnings.ts';
import { findScope } from '../../../store/selection/match.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import type { Scope } from '../../../store/selection/scope.ts';
import { select } from '../../../store/selection/selection.ts';
import { chooseStep } from '../../../store/selection/steps.ts';
import { readTagTotals } from '../../../store/selection/tag-totals.ts';
import type { Endpoint, EndpointsAnswer, EndpointsQuery } from '../api/endpoints-schema.ts';

const TREND_POINTS = 30;

interface Cost {
  /** By endpoint. Not set if none of the type's samples has one. */
  weights?: Map<string, number>;
  warnings: string[];
}

async function costOf(reader: Reader, type: string, query: string, range: TimeRange): Promise<Cost> {
  const scope = await findScope(reader, { type, matchers: requestMatchers(query) }, range, {
    splitBy: ENDPOINT_TAG.name,
  });
  const { totals, counts } = await readTagTotals(reader, scope);
  const weights = new Map(totals.flatMap(({ values: [name], weight }) => (name ? [[name, weight] as const] : [])));
  return {
    weights: weights.size > 0 ? weights : undefined,
    warnings: lossesOf(`The ${type} of a request`, scope, counts.samples),
  };
}

/** The losses behind a figure that is not of the query's type. */
function lossesOf(figure: string, { losses, seriesSamples }: Scope, samples: number): string[] {
  return lossWarnings(losses, seriesSamples ?? samples).map((warning) => `${figure}: ${warning}`);
}

function perRequest(counts: RequestCounts, [cpu, alloc, wall]: (number | undefined)[]): Partial<Endpoint> {
  if (counts.requests === 0) return {};
  const each = (weight?: number): number | undefined => weight && weight / counts.requests;
  return {
    meanNanos: counts.nanos / counts.requests,
    p50Nanos: counts.percentileNanos(50),
    p99Nanos: counts.percentileNanos(99),
    cpuNanos: each(cpu),
    allocBytes: each(alloc),
    wallNanos: each(wall),
    waitNanos: cpu === undefined ? undefined : each(Math.max(0, counts.nanos - cpu)),
  };
}

function trendOf(name: string, steps: (RequestTable | undefined)[]): Endpoint['trend'] {
  const counts = steps.map((table) => table?.get(name));
  return {
    requests: counts.map((own) => own?.requests ?? 0),
    meanNanos: counts.map((own) => (own?.requests ? Math.round(own.nanos / own.requests) : 0)),
  };
}

export async function endpoints(reader: Reader, parameters: EndpointsQuery): Promise<EndpointsAnswer> {
  const { query, sort, limit } = parameters;
  const selection = await select(reader, { ...parameters, by: 'endpoint' });
  const { range } = selection;
  const { figures, rows } = await selection.functions();
  const totals = new Map(
    rows.flatMap(({ name, kind, self }) => (kind === ENDPOINT_TAG.kind ? [[name, self] as const] : [])),
  );

  const scope = await selectRequests(reader, requestMatchers(query), range);
  const { stepMs } = await chooseStep(reader, scope, TREND_POINTS, true);
  const { all, steps } = await countRequests(reader, scope, stepMs);
  const inOrder: (RequestTable | undefined)[] = [];
  for (let startMs = floorTo(range.fromMs, stepMs); startMs < range.toMs; startMs += stepMs)
    inOrder.push(steps.get(startMs));
  const costs: Cost['weights'][] = [];
  for (const type of all.size > 0 ? ['cpu', 'alloc', 'wall'] : []) {
    const { weights, warnings } = await costOf(reader, type, query, range);
    costs.push(weights);
    if (type !== selection.type) figures.warnings.push(...warnings);
  }

  const { requests, errors } = all.sum();
  const search = parameters.search?.toLowerCase() ?? '';
  const names = [...new Set([...all.keys(), ...totals.keys()])].filter((name) => name.toLowerCase().includes(search));
  const listed = names.sort().map((name): Omit<Endpoint, 'trend'> => {
    const counts = all.of(name);
    return {
      name,
      requests: counts.requests,
      errors: counts.errors,
      requestsPerSecond: counts.requests / ((range.toMs - range.fromMs) / SECOND_MS),
      totalNanos: counts.nanos,
      total: totals.get(name) ?? 0,
      ...perRequest(
        counts,
        costs.map((weights) => weights && (weights.get(name) ?? 0)),
      ),
    };
  });
  if (sort !== 'name') listed.sort((a, b) => (b[sort] ?? 0) - (a[sort] ?? 0) || b.total - a.total);
  figures.warnings.push(...lossesOf('Counts of requests', scope, requests));
  return {
    ...figures,
    requests,
    errors,
    stepMs,
    endpointCount: listed.length,
    endpoints: listed.slice(0, limit).map((row) => ({ ...row, trend: trendOf(row.name, inOrder) })),
  };
}
