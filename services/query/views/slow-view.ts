import type { Change } from '../../../profile/compare/comparison.ts';
import { slowAgainstUsual } from '../../../profile/compare/slow.ts';
import { UserError } from '../../../profile/errors.ts';
import { NOT_IDLE } from '../../../profile/idle-time.ts';
import { sum } from '../../../profile/model.ts';
import { isSnapshot } from '../../../profile/profile-types.ts';
import { bucketStartNanos, type RequestCounts } from '../../../profile/requests.ts';
import { parseQuery } from '../../../profile/selector.ts';
import { formatMatcher } from '../../../profile/selector-syntax.ts';
import { ENDPOINT_TAG, TRACE_TAG } from '../../../profile/tags.ts';
import { parseRange } from '../../../profile/time.ts';
import { sumCounts } from '../../../store/counts.ts';
import { type RequestWindows, someRequestWindows } from '../../../store/requests/choose-windows.ts';
import { countRequests, requestMatchers, selectRequests } from '../../../store/requests/count-requests.ts';
import { type ReadGroup, readSlowAndUsual, type SlowAndUsual } from '../../../store/requests/slow-reader.ts';
import { figuresOf } from '../../../store/selection/basis.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import { type Selection, select } from '../../../store/selection/selection.ts';
import type { SlowAnswer, SlowQuery, SlowRow } from '../api/endpoints-schema.ts';
import type { FlameGraphAnswer } from '../api/flamegraph-schema.ts';
import { graphOf } from './flamegraph-view.ts';

const MOST_WINDOWS = 1000;
const GRAPH_NODES = 4096;
/** With fewer, only a very large difference is told from chance. */
const FEW = { requests: 10, samples: 100 };
/** Of the slow requests' duration. */
const LEAST_WALL_SHARE = 0.8;

const counted = (count: number, noun: string): string =>
  `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;

/** That of the percentile or, where most requests take the same time and so would all be slow, the next. */
function firstSlowBucket(counts: RequestCounts, percentile: number): number {
  const bucket = counts.bucketAt(percentile);
  const above = sum(counts.buckets.subarray(bucket + 1));
  const wanted = Math.max(1, counts.requests * (1 - percentile / 100));
  return above > 0 && above + counts.buckets[bucket] > 1.5 * wanted ? bucket + 1 : bucket;
}

function describeGroup({ requests, nanos, samples, tree }: ReadGroup): SlowAnswer['slow'] {
  return { requests, samples, meanNanos: nanos / (requests || 1), perRequest: sum(tree.self) / (requests || 1) };
}

function whyNotJudged({ slow, usual }: SlowAndUsual, type: string): string | undefined {
  if (slow.requests === 0)
    return `No slow request was kept while ${type} was sampled. Widen the range, or lower the percentile. With the Java API, only work from Work.request is kept.`;
  if (usual.requests <= 0) return 'Every request was as slow, so there is none to compare with. Widen the range.';
  if (sum(slow.tree.self) > 0) return undefined;
  return `The ${counted(slow.requests, 'slow request')} had no sample of ${type}. Try another type: wall shows waiting.`;
}

function warningsOf({ slow, usual, unkept }: SlowAndUsual, { type, merger, services }: Selection): string[] {
  const warnings: string[] = [];
  if (slow.requests < FEW.requests || slow.samples < FEW.samples) {
    warnings.push(
      `This rests on ${counted(slow.samples, 'sample')} of ${counted(slow.requests, 'slow request')}, so only a large difference can be told from noise. Widen the range.`,
    );
  }
  if (unkept.nanos > usual.nanos / 4) {
    warnings.push(
      `Of the other requests, ${unkept.requests.toLocaleString('en')} were slow too, but their ids were not kept. They make the others read higher than a fast request does.`,
    );
  }
  // A request has no idle time, so leaving that out changes nothing.
  const hasAllStates = services
    .flatMap(({ tags }) => tags?.matchers ?? [])
    .every((matcher) => matcher.tag === ENDPOINT_TAG || formatMatcher(matcher) === NOT_IDLE);
  const share = sum(slow.tree.self) / slow.nanos;
  if (type === 'wall' && merger.narrower.required.length === 0 && hasAllStates && share < LEAST_WALL_SHARE) {
    warnings.push(
      `Samples cover only ${Math.round(100 * share)}% of the slow requests' duration. For the rest no thread was seen working for them, as while they wait in a queue or for a callback.`,
    );
  }
  const rise = sum(slow.tree.self) / slow.requests - sum(usual.tree.self) / usual.requests;
  const runnableRise = slow.runnable / slow.requests - usual.runnable / usual.requests;
  if (merger.narrower.required.length === 0 && rise > 0 && runnableRise > rise / 2) {
    warnings.push(
      `For ${Math.min(100, Math.round((100 * runnableRise) / rise))}% of their extra time, the slow requests were ready to run but had no processor, so their code may not be at fault. Look at the run queue, throttling and GC pauses.`,
    );
  }
  return warnings;
}

/** It changes the group's tree. */
function graphForEach(selection: Selection, { tree, requests, samples }: ReadGroup): FlameGraphAnswer {
  tree.self.set(tree.self.map((weight) => weight / requests));
  const total = sum(tree.self);
  const figures = figuresOf(selection, { counts: { ...sumCounts(), samples }, total });
  const ofOne = { ...figures, selectionTotal: total, warnings: [] };
  return graphOf({ tree, table: selection.merger.table, figures: ofOne }, { maxNodes: GRAPH_NODES, invert: false });
}

export async function slowRequests(reader: Reader, parameters: SlowQuery): Promise<SlowAnswer> {
  const { query, from, to, percentile, limit } = parameters;
  const { type, matchers } = parseQuery(query);
  const endpoint = matchers.find(({ label, operator }) => label === ENDPOINT_TAG.name && operator === '=')?.value;
  if (!endpoint) throw new UserError('Name one endpoint in the selector, as in wall{endpoint="GET /cart"}.');
  if (isSnapshot(type))
    throw new UserError(`The type ${type} holds snapshots, and not what a request did. Use wall or cpu.`);

  const asked = parseRange(from, to, reader.nowMs);
  const scope = await selectRequests(reader, requestMatchers(query), asked, { splitBy: TRACE_TAG.name });
  // Ids may cover only the end of the range, or none of it.
  const { fromMs, toMs } = scope.range.fromMs < scope.range.toMs ? scope.range : asked;
  const selection = await select(reader, {
    ...parameters,
    from: new Date(fromMs).toISOString(),
    to: new Date(toMs).toISOString(),
  });
  const counts = (await countRequests(reader, scope)).all.of(endpoint);
  const bucket = counts.requests > 0 ? firstSlowBucket(counts, percentile) : undefined;
  const windows: RequestWindows =
    bucket === undefined ? { services: [] } : await someRequestWindows(reader, scope, MOST_WINDOWS);
  const read = await readSlowAndUsual(selection, windows, endpoint, bucket ?? 0);
  const { slow, usual, each } = read;
  const { warnings } = figuresOf(selection, { counts: sumCounts(), total: 0 });
  const answer = {
    ...scope.range,
    unit: selection.unit,
    warnings: [...new Set([...scope.warnings, ...warnings])],
    thresholdNanos: bucket === undefined ? undefined : bucketStartNanos(bucket),
    subset: windows.subset,
    slow: describeGroup(slow),
    usual: describeGroup(usual),
  };
  const obstacle =
    bucket === undefined ? 'No request of this endpoint was counted in this range.' : whyNotJudged(read, type);
  if (obstacle) return { ...answer, reason: obstacle, culprits: [], functions: [] };

  const { grouper } = selection.merger;
  const { functions, culprits } = slowAgainstUsual(slow, each, usual, grouper.table);
  const rowOf = ({ key, verdict, share, baseShare, change, low = 0, high = 0 }: Change): SlowRow => {
    const unit = answer.slow.perRequest;
    const weights = { slow: share * unit, usual: baseShare * unit, change: change * unit };
    return { ...grouper.describe(key), verdict, ...weights, low: low * unit, high: high * unit };
  };
  answer.warnings.push(...warningsOf(read, selection));
  const part = answer.subset ? `, in ${answer.subset.windowsRead} of ${answer.subset.windows} windows` : '';
  return {
    ...answer,
    reason: `${counted(slow.requests, 'kept request')} from p${percentile} up, against ${counted(usual.requests, 'other')}${part}. Each slow request is one observation.`,
    culprits: culprits.map(rowOf),
    functions: functions.slice(0, limit).map(rowOf),
    graphs: { slow: graphForEach(selection, slow), usual: graphForEach(selection, usual) },
  };
}
