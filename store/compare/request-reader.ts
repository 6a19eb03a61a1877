// Reads two sides for a comparison by request: first each endpoint's requests and weight, and then the stacks.
import { CallTree } from '../../profile/call-tree.ts';
import { ByRequest, type RequestComparison, type RequestOptions } from '../../profile/compare/by-request.ts';
import type { Method } from '../../profile/compare/comparison.ts';
import { isWarmUp, observationsOf } from '../../profile/compare/design.ts';
import {
  mapPair,
  OUTSIDE,
  type Pair,
  type Served,
  type Stint,
  servedIn,
  Traffic,
} from '../../profile/compare/traffic.ts';
import { INSTANCE_LABEL, labelValue } from '../../profile/labels.ts';
import { groupBy } from '../../profile/lists.ts';
import { sum } from '../../profile/model.ts';
import { profileType } from '../../profile/profile-types.ts';
import { REQUESTS_TYPE } from '../../profile/requests.ts';
import { ENDPOINT_TAG } from '../../profile/tags.ts';
import { SECOND_MS } from '../../profile/time.ts';
import { listGroups } from '../catalog.ts';
import { sumCounts } from '../counts.ts';
import { isPicked, listWanted } from '../requests/choose-windows.ts';
import { endpointNamer, tablesOf, tagReader } from '../requests/request-windows.ts';
import { splitIntoTrees } from '../requests/split-trees.ts';
import { matchingSeries } from '../selection/match.ts';
import type { Merger } from '../selection/merge.ts';
import type { Reader } from '../selection/reader.ts';
import type { SelectedService } from '../selection/scope.ts';
import { tagWindows } from '../selection/tag-sources.ts';
import type { WindowRow } from '../windows.ts';
import { byService, type Census, type Jvm } from './census.ts';
import { type Observed, type SideBudget, someJvms } from './side-reader.ts';

/** JVMs that count no requests have all their work outside them, so a side may have only a few. */
const LEAST_COUNTING_SHARE = 0.9;

export interface CountedSide {
  census: Census;
  /** Needed only if its selector names tags. */
  services?: SelectedService[];
}

interface ReadStint extends Stint {
  owner: Jvm;
  windows: WindowRow[];
  nameOf(endpoint: number): string;
}

/** The series of requests of each JVM that has some. */
async function requestSeriesOf(reader: Reader, { jvms, range }: Census): Promise<Map<Jvm, number[]>> {
  const found = new Map<Jvm, number[]>();
  for (const [{ id: serviceId }, ofService] of byService(jvms)) {
    const groups = (await listGroups(reader.sql, { serviceId })).filter(({ type }) => type === REQUESTS_TYPE);
    const series = groupBy(await matchingSeries(reader, groups, range), ({ labels }) =>
      labelValue(labels, INSTANCE_LABEL),
    );
    for (const jvm of ofService) {
      const ids = jvm.instance && series.get(jvm.instance)?.map(({ id }) => id);
      if (ids) found.set(jvm, ids);
    }
  }
  return found;
}

function servedOf({ endpoints }: Stint, name: string): Served {
  const served = endpoints.get(name) ?? { requests: 0, weight: 0, samples: 0 };
  endpoints.set(name, served);
  return served;
}

/** Adds the weight of each endpoint to the stints of one service. */
async function weigh(reader: Reader, serviceId: number, stints: ReadStint[]): Promise<void> {
  const { samples } = reader.caches;
  const stintOf = new Map(stints.flatMap((stint) => stint.windows.map((window) => [window, stint])));
  let highest = 0;
  for await (const some of samples.entries(serviceId, [...stintOf.keys()])) {
    const columns = some.map(([, { tags }]) => tags.find(({ tag }) => tag === ENDPOINT_TAG));
    for (const number of columns.flatMap((column) => column?.values ?? []))
      highest = Math.max(highest, number as number);
    const nameOf = await endpointNamer(samples, serviceId, [highest], OUTSIDE);
    for (const [index, [window, { weights, counts }]] of some.entries()) {
      const stint = Object.assign(stintOf.get(window) as ReadStint, { nameOf });
      const { values = [], places = [] } = columns[index] ?? {};
      const byPlace: Served[] = [];
      for (let entry = 0; entry < weights.length; entry++) {
        const place = places[entry] ?? 0;
        byPlace[place] ??= servedOf(stint, nameOf((values[place - 1] as number | undefined) ?? 0));
        byPlace[place].weight += weights[entry];
        byPlace[place].samples += counts[entry];
      }
    }
    await reader.checkpoint(0, some.length / 8);
  }
}

async function stintsOf(
  reader: Reader,
  type: string,
  { census, services = [] }: CountedSide,
  requestSeries: Map<Jvm, number[]>,
  method: Method,
  budget: SideBudget,
): Promise<ReadStint[]> {
  const jvms = sumCounts(census.jvms).windows <= budget.windows ? census.jvms : someJvms(census, budget.jvms);
  const share = Math.min(1, budget.windows / sumCounts(jvms).windows);
  const { isClocked } = profileType(type);
  const all: ReadStint[] = [];
  for (const [service, ofService] of byService(jvms)) {
    const owners = new Map(
      ofService.flatMap((jvm) => [...jvm.seriesIds, ...(requestSeries.get(jvm) ?? [])].map((id) => [id, jvm])),
    );
    const ownerOf = ({ seriesId }: WindowRow): Jvm => owners.get(seriesId) as Jvm;
    const listed = await listWanted(reader, service, [...owners.keys()], census.range, (window) => {
      const { seriesIds, runStartMs } = ownerOf(window);
      return isPicked(seriesIds[0], window.startMs, share) && !isWarmUp(window, runStartMs, census.warmUpMs);
    });
    const selected = services.find((one) => one.service.id === service.id);
    const stints: ReadStint[] = [];
    const counted: WindowRow[][] = [];
    for (const [owner, ofJvm] of groupBy(listed, ownerOf)) {
      const isSampled = ({ seriesId }: WindowRow): boolean => owner.seriesIds.includes(seriesId);
      // A timer's window is missing only if it was off or lost, and then that moment's requests must not count.
      const moments = Array.from(
        groupBy(ofJvm, ({ startMs }) => startMs),
        ([startMs, windows]) => ({ startMs, windows }),
      ).filter(({ windows }) => !isClocked || windows.some(isSampled));
      for (const block of observationsOf(moments, method)) {
        const both = block.flatMap(({ windows }) => windows);
        const windows = both.filter(isSampled);
        const durationMs = isClocked
          ? sum(windows.map((window) => window.durationMs))
          : (owner.durationMs * share * block.length) / moments.length;
        const stint = {
          jvm: owner.seriesIds[0],
          seconds: durationMs / SECOND_MS,
          endpoints: new Map(),
          owner,
          windows,
          nameOf: () => OUTSIDE,
        };
        if (selected) tagWindows(selected, windows);
        counted.push(both.filter((window) => !isSampled(window)));
        stints.push(stint);
      }
    }
    const onEndpoint = selected?.tags?.matchers.filter(({ tag }) => tag === ENDPOINT_TAG) ?? [];
    const tables = await tablesOf(reader.caches.samples, service.id, counted, {
      checkpoint: reader.checkpoint,
    });
    for (const [index, stint] of stints.entries()) {
      for (const [name, { requests }] of tables[index]) {
        if (onEndpoint.every(({ matchesTag }) => matchesTag(name))) servedOf(stint, name).requests += requests;
      }
    }
    await weigh(reader, service.id, stints);
    all.push(...stints);
  }
  return all;
}

async function readStacks(merger: Merger, { strata }: ByRequest, side: number, stints: ReadStint[]): Promise<Observed> {
  const keptWeights = new Map<Jvm, number>();
  for (const stint of stints) {
    const trees = await splitIntoTrees(merger, stint.owner.service.id, stint.windows, function* (_, entries) {
      const endpointAt = tagReader<number>(entries, ENDPOINT_TAG);
      const numbers = Array.from(entries.stacks, (__, entry) => endpointAt(entry));
      const names = Array.from(new Set(numbers), (number) => [number, stint.nameOf(number)] as const);
      for (const stratum of strata.all) {
        const factors = new Map(names.map(([number, name]) => [number, stratum.weighing(name, side)]));
        if (![...factors.values()].some(Boolean)) continue;
        const weights = new Float64Array(numbers.length);
        for (let entry = 0; entry < weights.length; entry++)
          weights[entry] = entries.weights[entry] * (factors.get(numbers[entry]) ?? 0);
        yield [stratum, weights];
      }
    });
    const kept = strata.add(
      side,
      stint,
      strata.all.map((stratum) => trees.get(stratum) ?? new CallTree()),
    );
    keptWeights.set(stint.owner, (keptWeights.get(stint.owner) ?? 0) + kept);
    await merger.reader.checkpoint(sum(strata.all.flatMap((stratum) => stratum.trees.map(({ bytes }) => bytes))));
  }
  const keptShares = Array.from(
    groupBy(stints, ({ owner }) => owner),
    ([jvm, ofJvm]): [Jvm, number] => {
      const { weight } = sumCounts(...ofJvm.map(({ windows }) => windows));
      return [jvm, weight > 0 ? (keptWeights.get(jvm) ?? 0) / weight : 1];
    },
  );
  const windows = sum(stints.map((stint) => stint.windows.length));
  return { observed: strata.whole.tallies[side], tree: new CallTree(), windows, keptShares: new Map(keptShares) };
}

export interface ReadByRequest {
  comparison: RequestComparison;
  sides: Pair<Observed>;
  /** What to multiply the requests that were read by, to get those of the whole side. */
  requestScales: Pair<number>;
}

/** Compares two sides by request. If it cannot, it returns why, or nothing where neither side counts requests. */
export async function compareByRequest(
  merger: Merger,
  type: string,
  sides: Pair<CountedSide>,
  budget: SideBudget,
  options: Pick<RequestOptions, 'method' | 'falseRate' | 'linesMove' | 'ownPrefixes'>,
): Promise<ReadByRequest | { obstacle?: string }> {
  const { reader } = merger;
  const series = await Promise.all(sides.map(({ census }) => requestSeriesOf(reader, census)));
  if (series.every(({ size }) => size === 0)) return {};
  const isCounting = ({ census }: CountedSide, side: number): boolean =>
    sumCounts([...series[side].keys()]).weight >= LEAST_COUNTING_SHARE * sumCounts(census.jvms).weight;
  if (!sides.every(isCounting)) return { obstacle: 'some of the JVMs counted none' };

  const [base, query] = await Promise.all(
    sides.map((side, index) => stintsOf(reader, type, side, series[index], options.method, budget)),
  );
  const traffic = new Traffic([base, query], options.method);
  if (traffic.compared.size === 0) return { obstacle: 'no endpoint served enough of them on both sides' };
  const isTagged = (stints: Stint[]): boolean => servedIn(stints, (name) => Number(name !== OUTSIDE)).weight > 0;
  // A sparse type, such as `lock`, may have had nothing in a request. A timer that finds none does not see them.
  const hasTags = profileType(type).isClocked ? [base, query].every(isTagged) : [base, query].some(isTagged);
  const unsampled = { obstacle: `too few samples of ${type} belong to one` };
  if (!hasTags) return unsampled;

  const comparison = new ByRequest(traffic, {
    ...options,
    isFiltered: merger.narrower.required.length > 0,
    holdsIdleTime: type === 'wall',
  });
  const observed: Pair<Observed> = [
    await readStacks(merger, comparison, 0, base),
    await readStacks(merger, comparison, 1, query),
  ];
  const finished = comparison.finish(merger.grouper.table);
  if (!finished) return unsampled;
  const requestScales = mapPair(sides, ({ census }, side) => {
    const { windows } = sumCounts(census.jvms);
    return windows / observed[side].windows;
  });
  return { comparison: finished, sides: observed, requestScales };
}
