import { quote, UserError } from '../../profile/errors.ts';
import { type Labels, labelValue } from '../../profile/labels.ts';
import type { TagMatcher } from '../../profile/tag-matchers.ts';
import { ENDPOINT_TAG, type Tag, TRACE_TAG } from '../../profile/tags.ts';
import { ceilTo, DAY_MS, MINUTE_MS, type TimeRange } from '../../profile/time.ts';
import type { Group } from '../catalog.ts';
import type { TagQuery } from '../read/entry-tags.ts';
import { ID_DAYS, windowsWithIds } from '../trace-ids.ts';
import type { WindowRow } from '../windows.ts';
import type { Reader } from './reader.ts';
import { groupsOf, type Scope, type SelectedService } from './scope.ts';

const FOUND_WINDOW_BYTES = 300;

/** A name means the label of a group or series if it has one, and else the tag, which a group may never have had. */
export function meansTag(name: string, { tagNames }: Group, labels: Labels): boolean {
  return tagNames.includes(name) && labelValue(labels, name) === '';
}

function queriesOf(selected: SelectedService, matchers: TagMatcher[], splitBy: readonly Tag[]) {
  const queryOf = (group: Group, labels: Labels): TagQuery => {
    const isUsed = ({ name }: Tag): boolean => meansTag(name, group, labels);
    const own = matchers.filter(({ tag }) => isUsed(tag));
    const used = [...new Set([...own.map(({ tag }) => tag), ...splitBy.filter(isUsed)])];
    return { matchers: own, splitBy, labels, used };
  };
  const groups = new Map(groupsOf(selected).map((group) => [group.id, group]));
  return {
    ofGroups: new Map(selected.wholeGroups.map((group) => [group.id, queryOf(group, group.labels)])),
    ofSeries: new Map(
      selected.series.map(({ id, groupId, labels }) => [id, queryOf(groups.get(groupId) as Group, labels)]),
    ),
  };
}

/** What is asked of the group or series that a row of one service belongs to. */
export function tagQueryFinder(
  selected: SelectedService,
): (row: { groupId: number; seriesId?: number }) => TagQuery | undefined {
  if (!selected.tags) return () => undefined;
  const { ofGroups, ofSeries } = queriesOf(selected, selected.tags.matchers, selected.tags.splitBy);
  return ({ groupId, seriesId = 0 }) => ofGroups.get(groupId) ?? ofSeries.get(seriesId);
}

export function withTags(selected: SelectedService, given: TagMatcher[], splitBy: readonly Tag[]): SelectedService {
  if (given.length + splitBy.length === 0) return { ...selected, tags: undefined };
  const { ofGroups, ofSeries } = queriesOf(selected, given, splitBy);
  const queries = [...ofGroups.values(), ...ofSeries.values()];
  const used = [...new Set(queries.flatMap((query) => query.used))];
  const matchers = given.filter(({ tag }) => used.includes(tag));
  if (matchers.length + splitBy.length === 0) return { ...selected, tags: undefined };
  return { ...selected, tags: { matchers, splitBy, used, needsIds: used.some(({ idBytes }) => idBytes) } };
}

/** The same samples, told apart by other tags. Ids are told apart only where they remain. */
export function splitByTags<Whole extends Pick<Scope, 'services'>>(scope: Whole, splitBy: readonly Tag[]): Whole {
  const services = scope.services.map((selected) => {
    const { matchers = [], found } = selected.tags ?? {};
    const { tags } = withTags(selected, matchers, splitBy);
    const needsIds = matchers.some(({ tag }) => tag.idBytes);
    return { ...selected, tags: tags && { ...tags, found, needsIds } };
  });
  return { ...scope, services };
}

/** Whether some entries are left out by their tags. */
export function hasTagFilter({ services }: Pick<Scope, 'services'>): boolean {
  return services.some(({ tags }) => tags && tags.matchers.length > 0);
}

/** Whether the answer depends on the tags of entries or, if it is given, on that one. */
export function usesTags({ services }: Pick<Scope, 'services'>, wanted?: Tag): boolean {
  return services.some(({ tags }) => tags?.used.some((tag) => tag === (wanted ?? tag)));
}

export function checkIds(matchers: TagMatcher[], groups: Group[]): void {
  for (const { isMalformed, tag, value } of matchers) {
    const isLabel = (group: Group): boolean => tag.name in group.labels || group.instanceLabels.includes(tag.name);
    if (!isMalformed || groups.some(isLabel)) continue;
    throw new UserError(
      `The ${tag.name} ${quote(value)} is not valid. Give its ${2 * (tag.idBytes ?? 0)} hex digits, or a whole traceparent.`,
    );
  }
}

/** The part of a range that still has the ids that the services need, and what to say if that is not all. */
export function rangeWithIds(
  asked: TimeRange,
  services: SelectedService[],
  nowMs: number,
): { range: TimeRange; warnings: string[] } {
  const keptFromMs = ceilTo(nowMs - ID_DAYS * DAY_MS, MINUTE_MS);
  const hadOlder = (selected: SelectedService): boolean =>
    selected.tags?.needsIds === true && groupsOf(selected).some(({ firstMs }) => firstMs < keptFromMs);
  if (asked.fromMs >= keptFromMs || !services.some(hadOlder)) return { range: asked, warnings: [] };
  const since = new Date(keptFromMs).toISOString().replace(':00.000Z', 'Z');
  const outcome = asked.toMs > keptFromMs ? 'only the time since' : 'nothing';
  return {
    range: { fromMs: Math.min(keptFromMs, asked.toMs), toMs: asked.toMs },
    warnings: [
      `Trace and span ids are kept for ${ID_DAYS} days. Those before ${since} have expired, so this covers ${outcome}.`,
    ],
  };
}

function missingIdsWarning(
  { tag, ids = [] }: TagMatcher,
  type: string,
  selected: Set<string>,
  seen: Set<string>,
): string {
  const noun = tag === TRACE_TAG ? 'trace' : 'span';
  const missing = ids.filter((id) => !selected.has(id));
  const which = ids.length === 1 ? `The ${noun} ${ids[0]} was` : `${missing.length} of the ${ids.length} ${noun}s were`;
  if (missing.every((id) => seen.has(id)))
    return `${which} kept, but with no ${type} samples in this selection. Try another type, such as wall, or other JVMs.`;
  return `${which} not kept in this range. Ids are kept for ${ID_DAYS} days and within a budget, slow and failed requests first, and a short request may have had no sample.`;
}

/** Looks up the ids that a matcher lists. If some services hold one, the others are left out. */
export async function withFoundIds(
  reader: Reader,
  { type, services, range }: Pick<Scope, 'type' | 'services' | 'range'>,
  matchers: TagMatcher[],
): Promise<{ services: SelectedService[]; warnings: string[] }> {
  const [matcher] = matchers.filter(({ ids }) => ids).sort((a, b) => (a.ids?.length ?? 0) - (b.ids?.length ?? 0));
  if (!matcher?.ids || range.fromMs >= range.toMs) return { services, warnings: [] };
  const seenIds = new Set<string>();
  const selectedIds = new Set<string>();
  const searched: SelectedService[] = [];
  for (const selected of services) {
    const { tags } = selected;
    const { ofGroups, ofSeries } = queriesOf(selected, [matcher], []);
    // A series that matched by a label of this name is selected whole.
    if (!tags || [...ofGroups.values(), ...ofSeries.values()].some(({ used }) => used.length === 0)) {
      searched.push(selected);
      continue;
    }
    const found: WindowRow[] = [];
    for await (const some of windowsWithIds(reader.sql, selected.service.id, range, matcher.tag, matcher.ids)) {
      for (const { window, ids } of some) {
        const isSelected = ofGroups.has(window.groupId) || ofSeries.has(window.seriesId);
        for (const id of ids) (isSelected ? selectedIds : seenIds).add(id);
        if (isSelected) found.push(window);
      }
      await reader.checkpoint(found.length * FOUND_WINDOW_BYTES);
    }
    searched.push({ ...selected, tags: { ...tags, found } });
  }
  const holders = searched.filter(({ tags }) => tags?.found?.length !== 0);
  const isWhole = selectedIds.size === matcher.ids.length || holders.some(({ tags }) => !tags?.found);
  return {
    services: holders.length > 0 ? holders : searched,
    warnings: isWhole ? [] : [missingIdsWarning(matcher, type, selectedIds, seenIds)],
  };
}

/** Says why a selector matches nothing, if it wants a tag that none of these groups has ever had. */
export function absentTagWarnings(matchers: TagMatcher[], type: string, groups: Group[]): string[] {
  const isKnown = (name: string): boolean =>
    groups.some((group) => name in group.labels || [...group.instanceLabels, ...group.tagNames].includes(name));
  const absent = matchers.find(({ label, matchesTag }) => !isKnown(label) && !matchesTag(''))?.tag;
  if (!absent || groups.length === 0) return [];
  const isOfRequests = absent === ENDPOINT_TAG || absent.idBytes;
  const advice = isOfRequests
    ? " It comes from the extension for OpenTelemetry's agent, or from another tool's spans."
    : '';
  const outcome = absent.idBytes ? ', so this id was not kept' : '';
  return [`No ${type} sample here has the tag ${absent.name}${outcome}.${advice}`];
}
