import type { ServiceLimit } from '../profile/access.ts';
import { EXITS_TYPE } from '../profile/exit-causes.ts';
import { INSTANCE_LABEL, type Labels, SERVICE_LABEL } from '../profile/labels.ts';
import { REQUESTS_TYPE } from '../profile/requests.ts';
import { type Matcher, matchesAll } from '../profile/selector.ts';
import { DAY_MS, type TimeRange } from '../profile/time.ts';
import { type Fragment, ofServices, type Queries, routedTo } from './database.ts';
import { serviceIdsWithin } from './services.ts';

/** Windows start in [firstMs, lastMs), which are whole minutes. */
export interface Lifetime {
  firstMs: number;
  lastMs: number;
}

/** The series of one service and type that differ only in `instanceLabels`. Summaries are kept for each group. */
export interface Group extends Lifetime {
  id: number;
  serviceId: number;
  type: string;
  unit: string;
  labels: Labels;
  instanceLabels: string[];
  /** Those of `LABEL_TAGS` that any of its windows has had. */
  tagNames: string[];
}

export interface Series extends Lifetime {
  id: number;
  groupId: number;
  labels: Labels;
  /** When its JVM started, if that is known. */
  runStartMs: number | null;
}

export async function listGroups(
  sql: Queries,
  filter: { serviceId: number } | { type: string },
  limit: ServiceLimit = null,
): Promise<Group[]> {
  const ids = limit && (await serviceIdsWithin(sql, limit));
  return sql<Group[]>`
    select id, service_id as "serviceId", type, unit, labels, instance_labels as "instanceLabels",
      tag_names as "tagNames", first_ms as "firstMs", last_ms as "lastMs"
    from series_groups where ${'type' in filter ? sql`type = ${filter.type}` : sql`service_id = ${filter.serviceId}`}
      and ${ids ? ofServices(sql, ids) : sql`true`}`;
}

/** Series that are read at once, where a pattern must judge them. */
const SERIES_A_PAGE = 20_000;

function livedIn(sql: Queries, { fromMs, toMs }: TimeRange): Fragment {
  return sql`last_day >= ${Math.floor(fromMs / DAY_MS)} and first_ms < ${toMs} and last_ms > ${fromMs}`;
}

/**
 * At most `limit` series of these groups that lived in the range and match. Postgres judges equality, and patterns are
 * matched here a page at a time, so only matches count towards the limit. Matchers on the service are the caller's.
 */
export async function listSeries(
  sql: Queries,
  groups: Group[],
  range: TimeRange,
  limit: number,
  matchers: Matcher[] = [],
): Promise<Series[]> {
  if (groups.length === 0) return [];
  const onSeries = matchers.filter(({ label }) => label !== SERVICE_LABEL);
  // Postgres has no text that holds a zero.
  const exact = onSeries.filter(
    ({ label, operator, value }) => !operator.endsWith('~') && !(label + value).includes('\0'),
  );
  const conditions = exact.map(
    ({ label, operator, value }) => sql`and (coalesce(labels ->> ${label}::text, '') = ${value}) = ${operator === '='}`,
  );
  const read = (rest: Fragment) => sql<Series[]>`
    select id, group_id as "groupId", labels, run_start_ms as "runStartMs", first_ms as "firstMs", last_ms as "lastMs"
    from series
    where ${ofServices(sql, [...new Set(groups.map((group) => group.serviceId))])}
      and group_id = any(${groups.map((group) => group.id)}::int[]) and ${livedIn(sql, range)} ${[...conditions, rest]}`;
  if (exact.length === onSeries.length) return read(sql`limit ${limit}`);

  let matched: Series[] = [];
  for (let afterId = 0; matched.length < limit; ) {
    const page = await read(sql`and id > ${afterId} order by id limit ${SERIES_A_PAGE}`);
    matched = matched.concat(page.filter(({ labels }) => matchesAll(onSeries, labels)));
    if (page.length < SERIES_A_PAGE) break;
    afterId = page[page.length - 1].id;
  }
  return matched.slice(0, limit);
}

/** Counted requests are no profile, so neither this nor the list below has their type. */
const TYPES_WITHOUT_STACKS = [REQUESTS_TYPE, EXITS_TYPE];

export async function listTypes(sql: Queries, limit: ServiceLimit): Promise<{ name: string; unit: string }[]> {
  return [
    ...(await sql<{ name: string; unit: string }[]>`
    select distinct on (type) type as name, unit from series_groups
    where ${ofServices(sql, await serviceIdsWithin(sql, limit))}
      and type <> all(${TYPES_WITHOUT_STACKS}::text[]) order by type`),
  ];
}

export interface StoredType extends Lifetime {
  type: string;
  unit: string;
}

/** Each type with the time that its data spans; more than once if services disagree on its unit. */
export async function listTypeLifetimes(sql: Queries, limit: ServiceLimit): Promise<StoredType[]> {
  const ids = await serviceIdsWithin(sql, limit);
  if (ids.length === 0) return [];
  return sql<StoredType[]>`
    select type, unit, min(greatest(g.first_ms, s.days_from_ms)) as "firstMs", max(last_ms) as "lastMs"
    from series_groups g join services s on s.id = service_id where s.id = any(${ids}::int[]) and ${routedTo(sql, ids)}
      and type <> all(${TYPES_WITHOUT_STACKS}::text[])
    group by type, unit order by type, unit`;
}

/** Series, picked as whole groups and one by one. */
export interface SeriesChoice {
  serviceIds: number[];
  groupIds: number[];
  seriesIds: number[];
  range: TimeRange;
}

function fromChosenSeries(sql: Queries, { serviceIds, groupIds, seriesIds, range }: SeriesChoice): Fragment {
  return sql`
    from series where ${ofServices(sql, serviceIds)} and ${livedIn(sql, range)}
      and (group_id = any(${groupIds}::int[]) or id = any(${seriesIds}::bigint[]))`;
}

/** For each service, the runs of a JVM among the series, and those whose lifetime reaches past `stillAtMs`. */
export function countJvms(
  sql: Queries,
  choice: SeriesChoice,
  stillAtMs: number,
): Promise<{ serviceId: number; jvms: number; jvmsAtEnd: number }[]> {
  const instance = sql`labels ->> ${INSTANCE_LABEL}::text`;
  return sql`
    select service_id as "serviceId", count(distinct ${instance}) as jvms,
      count(distinct ${instance}) filter (where last_ms > ${stillAtMs}) as "jvmsAtEnd"
    ${fromChosenSeries(sql, choice)} group by service_id`;
}

/** The distinct values of the named labels among the series. */
export function listLabelValues(
  sql: Queries,
  choice: SeriesChoice,
  names: string[],
): Promise<{ name: string; values: string[] }[]> {
  return sql`
    select name, array_agg(value) as values from (
      select distinct name, labels ->> name as value
      from (select labels ${fromChosenSeries(sql, choice)}) chosen, unnest(${names}::text[]) name where labels ? name
    ) pairs group by name`;
}

/** For each service, the distinct sets of the named labels among the series of these groups that lived in the range. */
export async function listLabelSets(
  sql: Queries,
  groups: Group[],
  range: TimeRange,
  names: string[],
): Promise<{ serviceId: number; labels: Labels }[]> {
  if (groups.length === 0) return [];
  const serviceIds = [...new Set(groups.map(({ serviceId }) => serviceId))];
  const rows = await sql<{ serviceId: number; values: string[] }[]>`
    select distinct service_id as "serviceId",
      array(select coalesce(labels ->> name, '') from unnest(${names}::text[]) name) as values
    ${fromChosenSeries(sql, { serviceIds, groupIds: groups.map(({ id }) => id), seriesIds: [], range })}`;
  return rows.map(({ serviceId, values }) => ({
    serviceId,
    labels: Object.fromEntries(names.map((name, index) => [name, values[index]])),
  }));
}
