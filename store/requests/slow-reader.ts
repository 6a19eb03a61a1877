// Reads the stacks of one endpoint's slow requests, and of its other requests in the same JVMs and moments.
import type { CallTree } from '../../profile/call-tree.ts';
import { someOf } from '../../profile/compare/design.ts';
import { mergedTree, type RequestGroup } from '../../profile/compare/slow.ts';
import { groupBy } from '../../profile/lists.ts';
import { sum } from '../../profile/model.ts';
import { profileType } from '../../profile/profile-types.ts';
import { bucketStartNanos } from '../../profile/requests.ts';
import { THREAD_STATE_TAG, TRACE_TAG } from '../../profile/tags.ts';
import type { Selection } from '../selection/selection.ts';
import { tagWindows } from '../selection/tag-sources.ts';
import type { WindowRow } from '../windows.ts';
import { listWanted, type RequestWindows } from './choose-windows.ts';
import { instancesOf } from './count-requests.ts';
import { endpointNamer, keptIn, type StoredRequest, samplesRangeOf, tablesOf, tagReader } from './request-windows.ts';
import { splitIntoTrees } from './split-trees.ts';

/** Each is a tree of its own. More would hardly narrow an interval. */
const MOST_SLOW_REQUESTS = 300;
const USUAL = 'usual';

export interface ReadGroup extends RequestGroup {
  /** Their summed duration. */
  nanos: number;
  samples: number;
  /** The weight of samples whose thread could run, but had no processor. */
  runnable: number;
}

export interface SlowAndUsual {
  slow: ReadGroup;
  /** The slow requests' trees, one by one. */
  each: CallTree[];
  usual: ReadGroup;
  /** The usual requests that were slow too, but lost their ids to the budget, and at least their summed duration. */
  unkept: { requests: number; nanos: number };
}

interface Sums {
  requests: number;
  nanos: number;
  samples: number;
  weight: number;
  runnable: number;
  trees: CallTree[];
}

function groupOf({ requests, nanos, samples, weight, runnable, trees }: Sums, other: Sums): ReadGroup {
  const tree = mergedTree(trees);
  const sampleWeight = samples > 0 ? weight / samples : other.weight / other.samples || 1;
  // A narrowing leaves out some of the samples that were counted.
  return { requests, nanos, runnable, tree, sampleWeight, samples: Math.round(sum(tree.self) / sampleWeight) };
}

/**
 * Ids are kept for few requests, and for slow ones first, so the kept ones say nothing of what is usual. That comes
 * from all of the endpoint's samples and all of its counted requests, less those of the slow ones that were kept.
 */
export async function readSlowAndUsual(
  selection: Selection,
  { services }: RequestWindows,
  endpoint: string,
  firstBucket: number,
): Promise<SlowAndUsual> {
  const { merger, range, type } = selection;
  const { reader } = merger;
  const { samples } = reader.caches;
  const [slow, usual] = [0, 1].map(
    (): Sums => ({ requests: 0, nanos: 0, samples: 0, weight: 0, runnable: 0, trees: [] }),
  );
  const unkept = { requests: 0, nanos: 0 };
  for (const { selected: ofRequests, windows: counted } of services) {
    const selected = selection.services.find(({ service }) => service.id === ofRequests.service.id);
    if (!selected) continue;
    const { service } = selected;
    const ofSamples = await instancesOf(reader, selected, range);
    const instances = new Map([...ofSamples, ...(await instancesOf(reader, ofRequests, range))]);
    const jvmOf = ({ seriesId }: WindowRow): string => instances.get(seriesId) ?? '';
    const momentOf = (window: WindowRow): string => `${window.startMs} ${jvmOf(window)}`;
    const traceOf = ({ traceId, window }: Pick<StoredRequest, 'traceId' | 'window'>): string =>
      `${traceId} ${jvmOf(window)}`;

    const kept = (await keptIn(samples, service.id, counted, reader.checkpoint)).filter(
      (request) =>
        request.endpoint === endpoint && request.isSlow && request.durationNanos >= bucketStartNanos(firstBucket),
    );
    const traces = [...groupBy(kept, traceOf).values()];
    const picked = someOf(
      traces,
      ([{ traceId }]) => Number.parseInt(traceId.slice(-8), 16),
      Math.ceil(MOST_SLOW_REQUESTS / services.length),
    ).flat();
    const pickedByJvm = groupBy(picked, ({ window }) => jvmOf(window));
    const moments = new Set(counted.map(momentOf));
    const mayHoldPicked = (window: WindowRow): boolean =>
      (pickedByJvm.get(jvmOf(window)) ?? [])
        .map(samplesRangeOf)
        .some(({ fromMs, toMs }) => window.startMs >= fromMs && window.startMs < toMs);
    const reach = {
      fromMs: Math.min(range.fromMs, ...picked.map((request) => samplesRangeOf(request).fromMs)),
      toMs: range.toMs,
    };
    const windows = await listWanted(
      reader,
      service,
      [...ofSamples.keys()],
      reach,
      (window) => moments.has(momentOf(window)) || mayHoldPicked(window),
    );

    // A timer's window is missing only if it was off or lost, and then that moment's requests must not count.
    const sampledMoments = new Set(windows.map(momentOf));
    const wasSampled = (window: WindowRow): boolean =>
      !profileType(type).isClocked || sampledMoments.has(momentOf(window));
    const [table] = await tablesOf(samples, service.id, [counted.filter(wasSampled)], {
      withBuckets: true,
      checkpoint: reader.checkpoint,
    });
    const counts = table.of(endpoint);
    const [allSlow, someSlow] = [kept, picked].map((list) => list.filter(({ window }) => wasSampled(window)));
    const nanosOf = (list: StoredRequest[]): number => sum(list.map(({ durationNanos }) => durationNanos));
    slow.requests += someSlow.length;
    slow.nanos += nanosOf(someSlow);
    usual.requests += counts.requests - allSlow.length;
    usual.nanos += counts.nanos - nanosOf(allSlow);
    const tail = counts.buckets.subarray(firstBucket);
    unkept.requests += sum(tail) - allSlow.length;
    unkept.nanos += sum(tail.map((count, index) => count * bucketStartNanos(firstBucket + index))) - nanosOf(allSlow);

    const [slowTraces, pickedTraces] = [allSlow, someSlow].map((list) => new Set(list.map(traceOf)));
    const byState = new Map([slow, usual].map((sums) => [sums, new Map<number, number>()]));
    const trees = await splitIntoTrees(
      merger,
      service.id,
      tagWindows(selected, windows),
      (window, entries) => {
        const traceAt = tagReader<string>(entries, TRACE_TAG);
        const stateAt = tagReader<number>(entries, THREAD_STATE_TAG);
        const isCounted = moments.has(momentOf(window));
        const parts = new Map<string, Float64Array>();
        for (let entry = 0; entry < entries.stacks.length; entry++) {
          const trace = traceOf({ traceId: traceAt(entry) || '', window });
          const key = pickedTraces.has(trace) ? trace : isCounted && !slowTraces.has(trace) && USUAL;
          if (!key) continue;
          const weights = parts.get(key) ?? new Float64Array(entries.stacks.length);
          parts.set(key, weights);
          weights[entry] = entries.weights[entry];
          const sums = key === USUAL ? usual : slow;
          sums.weight += entries.weights[entry];
          sums.samples += entries.counts[entry];
          const states = byState.get(sums);
          states?.set(stateAt(entry), (states.get(stateAt(entry)) ?? 0) + entries.weights[entry]);
        }
        return parts;
      },
      { withIds: true },
    );
    for (const [key, tree] of trees) (key === USUAL ? usual : slow).trees.push(tree);
    for (const [sums, states] of byState) {
      const nameOf = await endpointNamer(samples, service.id, [...states.keys()].filter(Boolean));
      for (const [state, weight] of states) if (nameOf(state) === 'runnable') sums.runnable += weight;
    }
  }
  return { slow: groupOf(slow, usual), each: slow.trees, usual: groupOf(usual, slow), unkept };
}
