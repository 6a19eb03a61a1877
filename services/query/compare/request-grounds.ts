// Decides whether a comparison can use counted requests, and words what they show.
import type { RequestComparison } from '../../../profile/compare/by-request.ts';
import type { CompareOptions } from '../../../profile/compare/compare.ts';
import { LEAST_REQUESTS, mapPair, type Pair } from '../../../profile/compare/traffic.ts';
import { formatPercent } from '../../../profile/compare/wording.ts';
import type { Grouper } from '../../../profile/grouping.ts';
import { profileType } from '../../../profile/profile-types.ts';
import type { Census } from '../../../store/compare/census.ts';
import { compareByRequest, type ReadByRequest } from '../../../store/compare/request-reader.ts';
import { BUDGET, isTimed } from '../../../store/compare/side-reader.ts';
import { countRequests, requestMatchers, selectRequests } from '../../../store/requests/count-requests.ts';
import { hasWindows, unconverted } from '../../../store/selection/scope.ts';
import type { Selection } from '../../../store/selection/selection.ts';
import type { DiffEndpoint } from '../api/diff-schema.ts';

/** An endpoint with less of the requests, and of their time, moves no function by much. */
const NOTABLE_SHARE = 0.02;
const NOTABLE_SHIFT = 1.05;

export interface RequestGrounds {
  read?: ReadByRequest;
  /** For a comparison that is not by request: how far the mix of requests changed, if it is known to have. */
  mixShift?: number;
  warnings: string[];
}

export interface AskedSide {
  query: string;
  selection: Selection;
  census: Census;
}

/** How many times as much one notable endpoint's requests changed as another's. It is 1 if none were counted. */
async function mixShiftOf(sides: Pair<AskedSide>): Promise<number> {
  const tables = await Promise.all(
    sides.map(async ({ query, selection: { merger, range } }) => {
      const scope = await selectRequests(merger.reader, requestMatchers(query), range);
      return (await countRequests(merger.reader, scope)).all;
    }),
  );
  if (tables.some(({ size }) => size === 0)) return 1;
  const notable = tables.flatMap((table) => {
    const all = table.sum();
    const rows = [...table].filter(
      ([, own]) => Math.max(own.requests / all.requests, own.nanos / all.nanos) >= NOTABLE_SHARE,
    );
    return rows.map(([name]) => name);
  });
  const ratios = notable.map((name) => tables[1].of(name).requests / tables[0].of(name).requests);
  return Math.max(...ratios) / Math.min(...ratios);
}

function uncomparedWarnings({ uncomparedShares }: RequestComparison): string[] {
  return uncomparedShares.flatMap((share, side) =>
    share < 0.01
      ? []
      : `${side === 0 ? 'Base' : 'Query'}: ${formatPercent(share)} of its weight is in endpoints that a side served under ${LEAST_REQUESTS} times. Those are not judged.`,
  );
}

export async function requestGroundsOf(
  sides: Pair<AskedSide>,
  options: Pick<CompareOptions, 'method' | 'linesMove' | 'ownPrefixes'>,
): Promise<RequestGrounds> {
  const { type, merger } = sides[0].selection;
  const { source, isSnapshot } = profileType(type);
  const isOfIds = sides.some(({ selection }) => selection.services.some(({ tags }) => tags?.needsIds));
  if (
    source === 'probe' ||
    isSnapshot ||
    isOfIds ||
    !sides.every(({ census }) => census.jvms.length > 0 && isTimed(census))
  )
    return { warnings: [] };

  if (sides.every(({ selection }) => hasWindows(selection) && unconverted(selection).length === 0)) {
    const counted = mapPair(sides, ({ census, selection }) => ({ census, services: selection.services }));
    const read = await compareByRequest(merger, type, counted, BUDGET, options);
    if ('comparison' in read) return { read, warnings: uncomparedWarnings(read.comparison) };
    if (!read.obstacle) return { warnings: [] };
    const warning = `This is not compared by request, since ${read.obstacle}. A change in the mix of requests may look like one in the code.`;
    return { warnings: [warning] };
  }
  const mixShift = await mixShiftOf(sides);
  if (!(mixShift >= NOTABLE_SHIFT)) return { warnings: [] };
  const warning =
    "A side's windows have expired, so this is not compared by request. The mix of requests differs, and a change that it could explain is not judged.";
  return { mixShift, warnings: [warning] };
}

export function describeEndpoints({ comparison, requestScales }: ReadByRequest, grouper: Grouper): DiffEndpoint[] {
  return comparison.endpoints.map(({ name, requests, weights, cost, change, culprit }) => {
    const [basePerRequest, perRequest] = mapPair(requests, (count, side) =>
      count > 0 ? weights[side] / count : undefined,
    );
    const [baseRequests, queryRequests] = mapPair(requests, (count, side) => Math.round(count * requestScales[side]));
    return {
      name,
      verdict: cost?.verdict ?? 'unknown',
      baseRequests,
      requests: queryRequests,
      basePerRequest,
      perRequest,
      growth: cost && cost.ratio - 1,
      low: cost?.low && cost.low - 1,
      high: cost?.high && cost.high - 1,
      change,
      culprit: culprit === undefined ? undefined : grouper.describe(culprit).name,
    };
  });
}
