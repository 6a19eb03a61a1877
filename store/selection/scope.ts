import { quote } from '../../profile/errors.ts';
import { type Labels, labelValue, SERVICE_LABEL, VERSION_LABEL } from '../../profile/labels.ts';
import type { TagMatcher } from '../../profile/tag-matchers.ts';
import type { Tag } from '../../profile/tags.ts';
import { ceilTo, DAY_MS, floorTo, HOUR_MS, SECOND_MS, type TimeRange } from '../../profile/time.ts';
import type { Group, Lifetime, Series, SeriesChoice } from '../catalog.ts';
import type { ServiceLoss } from '../losses.ts';
import type { Service } from '../services.ts';
import type { WindowRow } from '../windows.ts';

export interface SelectedService {
  service: Service;
  /** Groups that match as a whole, which summaries can answer for. Some may be silent in the range. */
  wholeGroups: Group[];
  /** Groups whose series had to be looked at one by one, and those of the series that match. */
  splitGroups: Group[];
  series: Series[];
  /** For snapshots: what to multiply the weights of a group or a series by, so that their sum is an average. */
  scaleOf?: (owner: 'group' | 'series', id: number, startMs: number) => number;
  tags?: ServiceTags;
}

/** What a selection asks of the tags of one service's entries. */
export interface ServiceTags {
  matchers: TagMatcher[];
  splitBy: readonly Tag[];
  /** The tags whose values must be read. If there are none, labels tell all. */
  used: Tag[];
  /** Whether an answer without ids would be wrong. Only windows have them. */
  needsIds: boolean;
  /** Set if a matcher lists ids: the only windows that hold one. */
  found?: WindowRow[];
}

/** The series and the range that a selection is of. */
export interface Scope {
  type: string;
  unit: string;
  /** The range that answers really cover. */
  range: TimeRange;
  services: SelectedService[];
  setups: Setup[];
  /** Whether it holds a file that does not say how long it took. */
  isUntimed?: boolean;
  losses: ServiceLoss[];
  /** Set if there are losses and tags select among the samples: all those of the series, which losses are a share of. */
  seriesSamples?: number;
  warnings: string[];
}

/** How some of a service's selected processes were sampled. What is not known is empty. */
export interface Setup {
  serviceId: number;
  mode: string;
  javaVersion: string;
  isAttachedLate: boolean;
}

export function withService({ name }: Service, labels: Labels): Labels {
  return { ...labels, [SERVICE_LABEL]: name };
}

export function groupsOf({ wholeGroups, splitGroups }: SelectedService): Group[] {
  return [...wholeGroups, ...splitGroups];
}

export function seriesChoiceOf({ services, range }: Pick<Scope, 'services' | 'range'>): SeriesChoice {
  return {
    serviceIds: services.map(({ service }) => service.id),
    groupIds: services.flatMap(({ wholeGroups }) => wholeGroups.map(({ id }) => id)),
    seriesIds: services.flatMap(({ series }) => series.map(({ id }) => id)),
    range,
  };
}

export function livesIn({ firstMs, lastMs }: Lifetime, { fromMs, toMs }: TimeRange): boolean {
  return firstMs < toMs && lastMs > fromMs;
}

/** The labels of the group or series that a row of one service belongs to. */
export function labelsFinder({
  service,
  wholeGroups,
  series,
}: SelectedService): (row: { groupId?: number; seriesId?: number }) => Labels {
  const [ofGroups, ofSeries] = [wholeGroups, series].map(
    (owners) => new Map(owners.map(({ id, labels }) => [id, withService(service, labels)])),
  );
  return ({ groupId = 0, seriesId = 0 }) => ofGroups.get(groupId) ?? ofSeries.get(seriesId) ?? {};
}

/** Whether some service ran in more than one version, in these scopes together. */
export function spansReleases(scopes: Scope[]): boolean {
  const versions = new Map<number, Set<string>>();
  for (const { services, range } of scopes) {
    for (const { service, wholeGroups, series } of services) {
      const seen = versions.get(service.id) ?? new Set<string>();
      for (const owner of [...wholeGroups, ...series])
        if (livesIn(owner, range)) seen.add(labelValue(owner.labels, VERSION_LABEL));
      versions.set(service.id, seen);
    }
  }
  return [...versions.values()].some(({ size }) => size > 1);
}

/** The coarsest data that can answer a question. */
export type Need = 'windows' | 'instance-totals' | 'summaries';

type Horizon = 'windowsFromMs' | 'hoursFromMs' | 'daysFromMs';

const HORIZON_OF: Record<Need, Horizon> = {
  windows: 'windowsFromMs',
  'instance-totals': 'hoursFromMs',
  summaries: 'daysFromMs',
};

/** Before this time, that level of the groups' data has expired. 0 if they never had any that old. */
export function expiredBeforeMs(service: Service, groups: Group[], horizon: Horizon): number {
  return groups.some(({ firstMs }) => firstMs < service[horizon]) ? service[horizon] : 0;
}

/** The latest such time in a selection. */
function latestExpiryMs(services: SelectedService[], horizon: Horizon): number {
  const times = services.map((s) => expiredBeforeMs(s.service, groupsOf(s), horizon));
  return times.reduce((latest, timeMs) => Math.max(latest, timeMs), 0);
}

export function hasWindows({ services, range }: Scope): boolean {
  return range.fromMs >= latestExpiryMs(services, 'windowsFromMs');
}

/** The services whose windows in the range are not all converted from the earlier format. Their summaries are whole. */
export function unconverted({ services, range }: Pick<Scope, 'services' | 'range'>): Service[] {
  return services
    .map(({ service }) => service)
    .filter(({ unconvertedSerial, unconvertedUntilMs }) => unconvertedSerial > 0 && range.fromMs < unconvertedUntilMs);
}

/** For a warning: the first few of these services by name, and how many more there are. */
export function someNames(services: Service[]): string {
  const names = [...new Set(services.map(({ name }) => name))].sort();
  return names.slice(0, 3).map(quote).join(', ') + (names.length > 3 ? ` and ${names.length - 3} more` : '');
}

export function conversionWarnings(scope: Pick<Scope, 'services' | 'range'>): string[] {
  const waiting = unconverted(scope);
  if (waiting.length === 0) return [];
  const untilMs = waiting.reduce((latest, { unconvertedUntilMs }) => Math.max(latest, unconvertedUntilMs), 0);
  return [
    `History of ${someNames(waiting)} from before ${iso(ceilTo(untilMs, SECOND_MS))} is not yet converted from the earlier release, so this may read low. The worker is converting it, newest first.`,
  ];
}

export function hasJvmDetail({ services, range }: Scope): boolean {
  return range.fromMs >= latestExpiryMs(services, 'hoursFromMs');
}

const iso = (timeMs: number): string => new Date(timeMs).toISOString().replace(/(:00)?\.000Z$/, 'Z');

/** The range nearest to the one asked for that the remaining data covers exactly, and what to say about it. */
export function keptRange(
  asked: TimeRange,
  services: SelectedService[],
  { groups = 'summaries', series = 'windows' }: { groups?: Need; series?: Need },
): { range: TimeRange; warnings: string[] } {
  const [windowsMs, hoursMs] = [latestExpiryMs(services, 'windowsFromMs'), latestExpiryMs(services, 'hoursFromMs')];
  const range = {
    fromMs: floorTo(asked.fromMs, asked.fromMs < hoursMs ? DAY_MS : asked.fromMs < windowsMs ? HOUR_MS : 1),
    toMs: ceilTo(asked.toMs, asked.toMs < hoursMs ? DAY_MS : asked.toMs < windowsMs ? HOUR_MS : 1),
  };
  const isRounded = range.fromMs !== asked.fromMs || range.toMs !== asked.toMs;

  const expiries = services.flatMap(({ service, wholeGroups, splitGroups }) => [
    { service, need: groups, beforeMs: expiredBeforeMs(service, wholeGroups, HORIZON_OF[groups]) },
    { service, need: series, beforeMs: expiredBeforeMs(service, splitGroups, HORIZON_OF[series]) },
  ]);
  const warnings: string[] = [];
  const detail = expiries.filter(({ need }) => need !== 'summaries');
  const detailFromMs = detail.reduce((latest, { beforeMs }) => Math.max(latest, beforeMs), 0);
  if (range.fromMs < detailFromMs) {
    range.fromMs = Math.min(detailFromMs, range.toMs);
    warnings.push(
      `Detail by line and by JVM has expired before ${iso(detailFromMs)}, so this covers only the time since.`,
    );
  } else if (isRounded) {
    warnings.push(`Only summaries remain of that time, so this covers ${iso(range.fromMs)} to ${iso(range.toMs)}.`);
  }
  return { range, warnings };
}

/**
 * Names the services that may have had matching data in the range which is now gone, groups and series included.
 * Services differ in their retention, so one that keeps less does not cut the range of the others.
 */
export function expiryWarnings({ fromMs }: TimeRange, services: { service: Service; isSplit: boolean }[]): string[] {
  const gone = services.flatMap(({ service, isSplit }) => {
    const beforeMs = isSplit ? service.hoursFromMs : service.daysFromMs;
    const hadData = Math.max(fromMs, service.firstMs ?? beforeMs) < beforeMs;
    return hadData
      ? `The data ${isSplit ? 'by JVM ' : ''}of ${quote(service.name)} before ${iso(beforeMs)} has expired.`
      : [];
  });
  return gone.length > 3
    ? [...gone.slice(0, 2), `Part of the range has expired for ${gone.length - 2} more services.`]
    : gone;
}
