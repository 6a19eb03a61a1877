import { quote, UserError } from '../../profile/errors.ts';
import { labelValue, MODE_LABEL, PER_INSTANCE_LABELS, SERVICE_LABEL } from '../../profile/labels.ts';
import { groupBy } from '../../profile/lists.ts';
import { NearestNames } from '../../profile/nearest.ts';
import { isSnapshot, OWN_TYPES, profileType } from '../../profile/profile-types.ts';
import { REQUESTS_TYPE } from '../../profile/requests.ts';
import { type Matcher, matchesAll, type Query } from '../../profile/selector.ts';
import { onLabelsAlone, type TagMatcher, tagMatchersOf } from '../../profile/tag-matchers.ts';
import { labelTag } from '../../profile/tags.ts';
import type { TimeRange } from '../../profile/time.ts';
import { type Group, listGroups, listSeries, listTypes, type Series } from '../catalog.ts';
import { absentNode } from '../database.ts';
import { readLosses } from '../losses.ts';
import { hasUntimedWindow } from '../read/window-times.ts';
import { listServiceNames, listServices, type Service } from '../services.ts';
import { averaged } from './averages.ts';
import { blindSpotWarnings, setupsOf, TYPES_BESIDE_CPU } from './biases.ts';
import { droppedLabelWarnings, stopWarnings } from './loss-warnings.ts';
import { overBudget, type Reader } from './reader.ts';
import {
  conversionWarnings,
  expiryWarnings,
  groupsOf,
  keptRange,
  livesIn,
  type Need,
  type Scope,
  type SelectedService,
  seriesChoiceOf,
  withService,
} from './scope.ts';
import { samplesOfSeries } from './sums.ts';
import {
  absentTagWarnings,
  checkIds,
  hasTagFilter,
  meansTag,
  rangeWithIds,
  usesTags,
  withFoundIds,
  withTags,
} from './tag-scope.ts';

export const MAX_SERIES = 200_000;

export interface ScopeOptions {
  /** The caller tells samples apart by these labels or tags. */
  splitBy?: string | string[];
  /** Beside those of the query. */
  matchers?: TagMatcher[];
  /** The caller reads what is true of whole JVMs, so a tag's name counts only where it is a label. */
  ignoresTags?: boolean;
  /** What the caller reads for whole groups and for single series. Default: summaries, and windows. */
  needs?: { groups?: Need; series?: Need };
}

type Access = Pick<Reader, 'sql' | 'limit'>;

export function visibleServices({ sql, limit }: Access): Promise<Service[]> {
  return listServices(sql, limit);
}

/** The same access, to only the services whose names match. On Citus, what is read with it needs only their nodes. */
export async function narrowedTo({ sql, limit }: Access, matchers: Matcher[]): Promise<Access> {
  const byName = matchers.filter(({ label }) => label === SERVICE_LABEL);
  if (byName.length === 0) return { sql, limit };
  const exact = byName.find(({ operator, value }) => operator === '=' && !value.includes('\0'))?.value;
  const names = (await listServiceNames(sql, limit ?? (exact ? [exact] : null))).map(({ name }) => name);
  return { sql, limit: names.filter((name) => matchesAll(byName, { [SERVICE_LABEL]: name })) };
}

/** For what is said of a selection that is empty. It does without them if a node is down. */
function groupsOfAnyService({ sql, limit }: Access, type: string): Promise<Group[]> {
  return listGroups(sql, { type }, limit).catch((error) => {
    if (!absentNode(error)) throw error;
    return [];
  });
}

/** The series of these groups that lived in the range and match. */
export async function matchingSeries(
  { sql }: Reader,
  groups: Group[],
  range: TimeRange,
  matchers: Matcher[] = [],
): Promise<Series[]> {
  const listed = await listSeries(sql, groups, range, MAX_SERIES + 1, matchers);
  if (listed.length > MAX_SERIES) throw overBudget(`looks at more than ${MAX_SERIES} series one by one`);
  return listed;
}

async function unitOf({ sql, limit }: Reader, type: string, stored: Group[], selected: Group[]): Promise<string> {
  const units = [...new Set(selected.map(({ unit }) => unit))];
  if (units.length > 1)
    throw new UserError(`The type ${type} is in ${units.join(' and in ')}. Select services that agree.`);
  const { source, unit: ownUnit } = profileType(type);
  const unit = units[0] ?? (source === 'import' ? undefined : ownUnit) ?? stored[0]?.unit;
  if (unit) return unit;
  const known = new Set([...OWN_TYPES, ...(await listTypes(sql, limit))].map(({ name }) => name));
  known.delete(REQUESTS_TYPE);
  throw new NearestNames(type).add(known).error('profile type', `Use one of: ${[...known].join(', ')}.`, 'invalid');
}

function unknownLabelWarnings(matchers: Matcher[], stored: Group[]): string[] {
  const known = new Set([
    SERVICE_LABEL,
    ...stored.flatMap((group) => [...Object.keys(group.labels), ...group.instanceLabels, ...group.tagNames]),
  ]);
  const unknown = matchers.find(({ label, matches }) => !known.has(label) && !labelTag(label) && !matches(''));
  return unknown
    ? [`No series has the label ${quote(unknown.label)}. There are: ${[...known].slice(0, 20).join(', ')}.`]
    : [];
}

/** A label with too many values is kept as if it were one of single JVMs, which nobody would expect of it. */
function demotedLabelWarnings(services: SelectedService[], labels: string[]): string[] {
  return [...new Set(labels)].flatMap((label) => {
    const isDemotedIn = ({ splitGroups }: SelectedService): boolean =>
      splitGroups.some(({ instanceLabels }) => instanceLabels.includes(label));
    const found = PER_INSTANCE_LABELS.includes(label) ? undefined : services.find(isDemotedIn);
    return found
      ? `The label ${quote(label)} has too many values in ${quote(found.service.name)} for summaries to keep, so its stacks can be selected by it only for as long as windows are kept.`
      : [];
  });
}

/** The services with groups or series that match, and all whose name does. */
async function matchSeries(
  reader: Reader,
  allServices: Service[],
  stored: Group[],
  { matchers, asked, splitBy = [] }: { matchers: Matcher[]; asked: TimeRange; splitBy?: string[] },
): Promise<{ services: SelectedService[]; named: { service: Service; isSplit: boolean }[] }> {
  const groupsByService = groupBy(stored, ({ serviceId }) => serviceId);

  const candidates = allServices.map((service): SelectedService => {
    const matching = (groupsByService.get(service.id) ?? []).filter((group) => {
      const shared = matchers.filter(
        ({ label }) => !group.instanceLabels.includes(label) && !meansTag(label, group, group.labels),
      );
      return matchesAll(shared, withService(service, group.labels));
    });
    const isSplit = ({ instanceLabels }: Group): boolean =>
      instanceLabels.some((name) => splitBy.includes(name) || matchers.some(({ label }) => label === name));
    return {
      service,
      wholeGroups: matching.filter((group) => !isSplit(group)),
      splitGroups: matching.filter(isSplit),
      series: [],
    };
  });

  const byName = matchers.filter(({ label }) => label === SERVICE_LABEL);
  const named = candidates
    .filter(({ service }) => matchesAll(byName, withService(service, {})))
    .map(({ service, splitGroups }) => ({ service, isSplit: splitGroups.length > 0 }));

  // Series are listed for the range that was asked for, widened to whatever rounding can make of it.
  const { range: widest } = keptRange(asked, candidates, { series: 'summaries' });
  const splitGroups = candidates.flatMap((candidate) => candidate.splitGroups);
  const onLabels = matchers.filter(({ label }) => !labelTag(label));
  const listed = await matchingSeries(reader, splitGroups, widest, onLabels);
  const seriesByGroup = groupBy(listed, ({ groupId }) => groupId);
  for (const candidate of candidates.filter(({ splitGroups }) => splitGroups.length > 0)) {
    candidate.series = candidate.splitGroups.flatMap((group) =>
      (seriesByGroup.get(group.id) ?? []).filter(({ labels }) =>
        matchers.every(
          ({ label, matches }) =>
            !labelTag(label) || meansTag(label, group, labels) || matches(labelValue(labels, label)),
        ),
      ),
    );
    const matchedGroupIds = new Set(candidate.series.map(({ groupId }) => groupId));
    candidate.splitGroups = candidate.splitGroups.filter((group) => matchedGroupIds.has(group.id));
  }

  return { services: candidates.filter((candidate) => groupsOf(candidate).length > 0), named };
}

/** Only what no agent sent is looked at. A snapshot takes no time, and a probe's last window may take none. */
async function holdsUntimedFile(
  { sql }: Reader,
  type: string,
  all: SelectedService[],
  range: TimeRange,
): Promise<boolean> {
  if (isSnapshot(type) || profileType(type).source === 'probe') return false;
  const services = all
    .map((selected) => ({
      ...selected,
      wholeGroups: selected.wholeGroups.filter(
        (group) => livesIn(group, range) && labelValue(group.labels, MODE_LABEL) !== 'async',
      ),
      series: selected.series.filter(({ runStartMs }) => runStartMs === null),
    }))
    .filter(({ wholeGroups, series }) => wholeGroups.length + series.length > 0);
  return hasUntimedWindow(sql, seriesChoiceOf({ services, range }));
}

/** Works out which groups and series a query means, and what range can be answered for them. */
export async function findScope(
  reader: Reader,
  { type, matchers: written }: Query,
  asked: TimeRange,
  options: ScopeOptions,
): Promise<Scope> {
  const matchers = options.ignoresTags ? onLabelsAlone(written) : [...written, ...(options.matchers ?? [])];
  const tagMatchers = options.ignoresTags ? [] : tagMatchersOf(matchers);
  const splitBy = [options.splitBy ?? []].flat();
  const access = await narrowedTo(reader, matchers);
  const [stored, allServices] = await Promise.all([
    listGroups(reader.sql, { type }, access.limit),
    visibleServices(access),
  ]);
  for (const service of allServices) reader.caches.samples.follow(service);
  checkIds(tagMatchers, stored);
  const { named, ...matched } = await matchSeries(reader, allServices, stored, { matchers, asked, splitBy });
  const splitTags = options.ignoresTags ? [] : splitBy.flatMap((name) => labelTag(name) ?? []);
  const tagged = matched.services.map((selected) => withTags(selected, tagMatchers, splitTags));
  const known = tagged.length > 0 ? stored : [...stored, ...(await groupsOfAnyService(reader, type))];
  const unit = await unitOf(reader, type, known, tagged.flatMap(groupsOf));
  // An average needs to know how many snapshots each series has.
  let needs = isSnapshot(type) ? { groups: 'instance-totals' as const, ...options.needs } : options.needs;
  if (usesTags({ services: tagged })) needs = { ...needs, series: 'windows' };
  if (tagged.some(({ tags }) => tags?.needsIds)) needs = { ...needs, groups: 'windows' };
  const withIds = rangeWithIds(asked, tagged, reader.nowMs);
  const { range, warnings } = keptRange(withIds.range, tagged, needs ?? {});
  const { services, ...found } = await withFoundIds(reader, { type, services: tagged, range }, tagMatchers);
  const namedServices = new Map(named.map(({ service }) => [service.id, service.name]));
  const namedGroups = stored.filter((group) => namedServices.has(group.serviceId) && livesIn(group, range));
  const usedLabels = [...splitBy, ...matchers.map(({ label }) => label)];
  const [setups, ofStops, losses, isUntimed] = await Promise.all([
    setupsOf(reader, services, range),
    stopWarnings(reader.sql, range, services),
    readLosses(reader.sql, seriesChoiceOf({ services, range }), namedGroups),
    holdsUntimedFile(reader, type, services, range),
  ]);
  warnings.push(
    ...withIds.warnings,
    ...found.warnings,
    ...absentTagWarnings(tagMatchers, type, namedGroups),
    ...expiryWarnings(range, named),
    ...conversionWarnings({ services, range }),
    ...demotedLabelWarnings(services, usedLabels),
    ...droppedLabelWarnings(namedGroups, namedServices, usedLabels),
    ...ofStops,
    ...(services.length === 0 ? unknownLabelWarnings(matchers, known) : []),
  );
  if (TYPES_BESIDE_CPU.includes(type)) {
    const cpuGroups = await listGroups(reader.sql, { type: 'cpu' }, access.limit);
    const cpu = await matchSeries(reader, allServices, cpuGroups, { matchers: onLabelsAlone(matchers), asked });
    const ofCpu = await setupsOf(reader, cpu.services, range);
    warnings.push(...(await blindSpotWarnings(reader, type, setups, ofCpu, [...services, ...cpu.services])));
  }
  const needsShare = losses.length > 0 && hasTagFilter({ services });
  const seriesSamples = needsShare ? await samplesOfSeries(reader, { services, range }) : undefined;
  const scope = { type, unit, services, range, setups, losses, seriesSamples, isUntimed, warnings };
  return isSnapshot(type) ? averaged(reader, scope) : scope;
}
