import { isWithin } from '../../profile/access.ts';
import { quote, UserError } from '../../profile/errors.ts';
import { type Labels, SERVICE_LABEL } from '../../profile/labels.ts';
import { groupBy } from '../../profile/lists.ts';
import { BUILT_IN_UNITS, isSnapshot } from '../../profile/model.ts';
import { type Matcher, matchesAll, parseQuery } from '../../profile/selector.ts';
import { parseRange, type TimeRange } from '../../profile/time.ts';
import { type Group, listGroups, listSeries, listTypes, type Series, type SeriesChoice } from '../catalog.ts';
import { listServices, type Service } from '../services.ts';
import { averaged } from './averages.ts';
import { blindSpotWarnings, type Setup, setupsOf, TYPES_BESIDE_CPU } from './biases.ts';
import { expiryWarnings, keptRange, type Need } from './kept-range.ts';
import { overBudget, type Reader } from './reader.ts';
import { movedWarnings, stopWarnings } from './time-warnings.ts';

export const MAX_SERIES = 200_000;

export interface SelectionQuery {
  query: string;
  from?: string;
  to?: string;
}

export interface SelectedService {
  service: Service;
  /** Groups that match as a whole, which summaries can answer for. Some may be silent in the range. */
  wholeGroups: Group[];
  /** Groups whose series had to be looked at one by one, and those of the series that match. */
  splitGroups: Group[];
  series: Series[];
  /** For snapshots: what to multiply the weights of a group or a series by, so that their sum is an average. */
  scaleOf?: (owner: 'group' | 'series', id: number, startMs: number) => number;
}

export interface Selection {
  type: string;
  unit: string;
  /** The range that answers really cover. */
  range: TimeRange;
  services: SelectedService[];
  setups: Setup[];
  warnings: string[];
}

export interface SelectOptions {
  /** The caller tells series apart by this label. */
  splitBy?: string;
  /** What the caller reads for whole groups and for single series. Default: summaries, and windows. */
  needs?: { groups?: Need; series?: Need };
}

export async function visibleServices({ sql, limit }: Pick<Reader, 'sql' | 'limit'>): Promise<Service[]> {
  return (await listServices(sql)).filter(({ name }) => isWithin(limit, name));
}

export function withService({ name }: Service, labels: Labels): Labels {
  return { ...labels, [SERVICE_LABEL]: name };
}

export function groupsOf({ wholeGroups, splitGroups }: SelectedService): Group[] {
  return [...wholeGroups, ...splitGroups];
}

export function seriesChoiceOf({ services, range }: Pick<Selection, 'services' | 'range'>): SeriesChoice {
  return {
    serviceIds: services.map(({ service }) => service.id),
    groupIds: services.flatMap(({ wholeGroups }) => wholeGroups.map(({ id }) => id)),
    seriesIds: services.flatMap(({ series }) => series.map(({ id }) => id)),
    range,
  };
}

async function unitOf({ sql, limit }: Reader, type: string, stored: Group[], selected: Group[]): Promise<string> {
  const units = [...new Set(selected.map(({ unit }) => unit))];
  if (units.length > 1)
    throw new UserError(`The type ${type} is in ${units.join(' and in ')}. Select services that agree.`);
  const unit = units[0] ?? BUILT_IN_UNITS.get(type) ?? stored[0]?.unit;
  if (unit) return unit;
  const known = new Set([...BUILT_IN_UNITS.keys(), ...(await listTypes(sql, limit)).map(({ name }) => name)]);
  throw new UserError(`There is no profile type ${quote(type)}. Use one of: ${[...known].join(', ')}.`);
}

function unknownLabelWarnings(matchers: Matcher[], stored: Group[]): string[] {
  const known = new Set([
    SERVICE_LABEL,
    ...stored.flatMap((group) => [...Object.keys(group.labels), ...group.instanceLabels]),
  ]);
  const unknown = matchers.find(({ label, matches }) => !known.has(label) && !matches(''));
  return unknown
    ? [`No series has the label ${quote(unknown.label)}. There are: ${[...known].slice(0, 20).join(', ')}.`]
    : [];
}

/** The services with groups or series that match, and all whose name does. */
async function matchSeries(
  reader: Reader,
  allServices: Service[],
  stored: Group[],
  { matchers, asked, splitBy }: { matchers: Matcher[]; asked: TimeRange; splitBy?: string },
): Promise<{ services: SelectedService[]; named: { service: Service; isSplit: boolean }[] }> {
  const groupsByService = groupBy(stored, ({ serviceId }) => serviceId);

  const candidates = allServices.map((service): SelectedService => {
    const matching = (groupsByService.get(service.id) ?? []).filter((group) => {
      const shared = matchers.filter(({ label }) => !group.instanceLabels.includes(label));
      return matchesAll(shared, withService(service, group.labels));
    });
    const isSplit = ({ instanceLabels }: Group): boolean =>
      instanceLabels.some((name) => name === splitBy || matchers.some(({ label }) => label === name));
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
  const listed = await listSeries(
    reader.sql,
    candidates.flatMap(({ splitGroups }) => splitGroups),
    widest,
    MAX_SERIES + 1,
  );
  if (listed.length > MAX_SERIES) throw overBudget(`looks at more than ${MAX_SERIES} series one by one`);
  const seriesByGroup = groupBy(listed, ({ groupId }) => groupId);
  for (const candidate of candidates.filter(({ splitGroups }) => splitGroups.length > 0)) {
    const inGroups = candidate.splitGroups.flatMap(({ id }) => seriesByGroup.get(id) ?? []);
    candidate.series = inGroups.filter(({ labels }) => matchesAll(matchers, withService(candidate.service, labels)));
    const matchedGroupIds = new Set(candidate.series.map(({ groupId }) => groupId));
    candidate.splitGroups = candidate.splitGroups.filter((group) => matchedGroupIds.has(group.id));
    await reader.checkpoint();
  }

  return { services: candidates.filter((candidate) => groupsOf(candidate).length > 0), named };
}

/** Works out which groups and series a query means, and what range can be answered for them. */
export async function select(
  reader: Reader,
  parameters: SelectionQuery,
  options: SelectOptions = {},
): Promise<Selection> {
  const { type, matchers } = parseQuery(parameters.query);
  const asked = parseRange(parameters.from, parameters.to, reader.nowMs);
  const [stored, allServices] = await Promise.all([
    listGroups(reader.sql, { type }, reader.limit),
    visibleServices(reader),
  ]);
  for (const service of allServices) reader.caches.samples.follow(service);
  const { services, named } = await matchSeries(reader, allServices, stored, {
    matchers,
    asked,
    splitBy: options.splitBy,
  });
  const unit = await unitOf(reader, type, stored, services.flatMap(groupsOf));
  // An average needs to know how many snapshots each series has.
  const needs = isSnapshot(type) ? { groups: 'instance-totals' as const, ...options.needs } : options.needs;
  const { range, warnings } = keptRange(asked, services, needs ?? {});
  const [setups, ofStops, ofMoves] = await Promise.all([
    setupsOf(reader, services, range),
    stopWarnings(reader.sql, range, services),
    movedWarnings(reader.sql, seriesChoiceOf({ services, range })),
  ]);
  warnings.push(
    ...expiryWarnings(range, named),
    ...ofStops,
    ...ofMoves,
    ...(services.length === 0 ? unknownLabelWarnings(matchers, stored) : []),
  );
  if (TYPES_BESIDE_CPU.includes(type)) {
    const cpuGroups = await listGroups(reader.sql, { type: 'cpu' }, reader.limit);
    const cpu = await matchSeries(reader, allServices, cpuGroups, { matchers, asked });
    const ofCpu = await setupsOf(reader, cpu.services, range);
    warnings.push(...(await blindSpotWarnings(reader, type, setups, ofCpu, [...services, ...cpu.services])));
  }
  const selection = { type, unit, services, range, setups, warnings };
  return isSnapshot(type) ? averaged(reader, selection) : selection;
}
