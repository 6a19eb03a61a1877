import type { MessageInitShape } from '@bufbuild/protobuf';
import { canonicalLabels, type Labels, labelValue } from '../../../profile/labels.ts';
import { matchesAll } from '../../../profile/selector.ts';
import { onLabelsAlone } from '../../../profile/tag-matchers.ts';
import { labelTag } from '../../../profile/tags.ts';
import type {
  LabelNamesRequest,
  LabelValuesRequest,
  ProfileStatsResponseSchema,
  ProfileTypesResponseSchema,
  SeriesRequest,
  SeriesResponseSchema,
} from '../../../proto/gen/outside/querier_pb.ts';
import { type Group, listGroups, listTypeLifetimes } from '../../../store/catalog.ts';
import { matchingSeries, visibleServices } from '../../../store/selection/match.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import { livesIn, withService } from '../../../store/selection/scope.ts';
import { readTagValues } from '../../../store/selection/tag-totals.ts';
import { profileTypeId, typeLabels } from './grafana-types.ts';
import { isTypeLabel, labelPairs, matchersOf, rangeOf, selectChoice, type Times } from './request.ts';

/** Grafana's health check is this call, for four seconds of 1970. */
export async function profileTypes(
  reader: Reader,
  times: Times,
): Promise<MessageInitShape<typeof ProfileTypesResponseSchema>> {
  const range = rangeOf(times, reader.nowMs);
  const isAnyTime = times.start === 0n && times.end === 0n;
  const stored = (await listTypeLifetimes(reader.sql, reader.limit)).filter(
    (type) => isAnyTime || livesIn(type, range),
  );
  return {
    profileTypes: stored.map(profileTypeId).map((ID) => {
      const [name, sampleType, sampleUnit, periodType, periodUnit] = ID.split(':');
      return { ID, name, sampleType, sampleUnit, periodType, periodUnit };
    }),
  };
}

export async function profileStats(reader: Reader): Promise<MessageInitShape<typeof ProfileStatsResponseSchema>> {
  const stored = await listTypeLifetimes(reader.sql, reader.limit);
  if (stored.length === 0) return {};
  return {
    dataIngested: true,
    oldestProfileTime: BigInt(stored.reduce((oldest, { firstMs }) => Math.min(oldest, firstMs), Infinity)),
    newestProfileTime: BigInt(stored.reduce((newest, { lastMs }) => Math.max(newest, lastMs), 0)),
  };
}

/**
 * Visits the labels of what matches, of any type. A group stands for all of its series, unless a matcher or `isWanted`
 * names one of the labels that they differ in.
 */
async function visitLabels(
  reader: Reader,
  request: Times & { matchers: string[] },
  isWanted: (label: string) => boolean,
  visit: (labels: Labels, group: Group) => void,
): Promise<void> {
  const { sql, limit } = reader;
  const range = rangeOf(request, reader.nowMs);
  const matchers = onLabelsAlone(matchersOf(request.matchers));
  const onType = matchers.filter(({ label }) => isTypeLabel(label));
  const [types, allServices] = await Promise.all([listTypeLifetimes(sql, limit), visibleServices(reader)]);
  const services = new Map(allServices.map((service) => [service.id, service]));
  for (const { type, unit } of types.filter((stored) => livesIn(stored, range))) {
    const ofType = typeLabels(profileTypeId({ type, unit }));
    if (!matchesAll(onType, ofType)) continue;
    const toSplit = new Map<number, { group: Group; shared: Labels }>();
    for (const group of await listGroups(sql, { type })) {
      const service = services.get(group.serviceId);
      if (!service || group.unit !== unit || !livesIn(group, range)) continue;
      const shared = { ...withService(service, group.labels), ...ofType };
      const onShared = matchers.filter(({ label }) => !group.instanceLabels.includes(label));
      if (!matchesAll(onShared, shared)) continue;
      if (onShared.length === matchers.length && !group.instanceLabels.some(isWanted)) visit(shared, group);
      else toSplit.set(group.id, { group, shared });
    }

    const groups = Array.from(toSplit.values(), ({ group }) => group);
    const listed = await matchingSeries(
      reader,
      groups,
      range,
      matchers.filter(({ label }) => !isTypeLabel(label)),
    );
    for (const { groupId, labels: own } of listed) {
      const owner = toSplit.get(groupId);
      if (owner) visit({ ...own, ...owner.shared }, owner.group);
    }
    await reader.checkpoint();
  }
}

export async function labelNames(reader: Reader, request: LabelNamesRequest): Promise<{ names: string[] }> {
  const names = new Set<string>();
  const add = (labels: Labels, { instanceLabels, tagNames }: Group): void => {
    const listable = tagNames.filter((name) => labelTag(name)?.kind);
    for (const name of [...Object.keys(labels), ...instanceLabels, ...listable]) names.add(name);
  };
  await visitLabels(reader, request, () => false, add);
  return { names: [...names].sort() };
}

export async function labelValues(reader: Reader, request: LabelValuesRequest): Promise<{ names: string[] }> {
  const values = new Set<string>();
  const isWanted = (label: string): boolean => label === request.name;
  const taggedTypeIds = new Set<string>();
  await visitLabels(reader, request, isWanted, (labels, group) => {
    values.add(labelValue(labels, request.name));
    if (group.tagNames.includes(request.name)) taggedTypeIds.add(profileTypeId(group));
  });
  const tag = labelTag(request.name);
  for (const profileTypeID of tag?.kind ? taggedTypeIds : []) {
    const labelSelector = `{${matchersOf(request.matchers).map(({ text }) => text)}}`;
    const selection = await selectChoice(reader, { ...request, profileTypeID, labelSelector });
    for (const [value] of await readTagValues(reader, selection, tag ? [tag] : [])) values.add(value);
  }
  values.delete('');
  return { names: [...values].sort() };
}

/** The distinct sets of the named labels, or of all. Profiles Drilldown fills its list of services from this. */
export async function labelSets(
  reader: Reader,
  request: SeriesRequest,
): Promise<MessageInitShape<typeof SeriesResponseSchema>> {
  const wanted = new Set(request.labelNames);
  const isWanted = (label: string): boolean => wanted.size === 0 || wanted.has(label);
  const sets = new Set<string>();
  let characters = 0;
  await visitLabels(reader, request, isWanted, (labels) => {
    const pairs = labelPairs(canonicalLabels(labels)).filter(({ name }) => isWanted(name));
    const key = JSON.stringify(pairs);
    if (!sets.has(key)) characters += key.length;
    if (pairs.length > 0) sets.add(key);
    // Each is held as a key, as messages and as the encoded answer.
    reader.checkMemory(characters * 8, 'Narrow the selector, or name the labels that you need.');
  });
  return { labelsSet: [...sets].sort().map((key) => ({ labels: JSON.parse(key) })) };
}
