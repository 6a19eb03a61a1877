import type { CallTree } from '../../../profile/call-tree.ts';
import { compare } from '../../../profile/compare/compare.ts';
import type { Side } from '../../../profile/compare/comparison.ts';
import { areEnough, methodFor, someOf, warmUpFor } from '../../../profile/compare/design.ts';
import { rateOf } from '../../../profile/compare/load.ts';
import { eachOf, formatChange, formatPercent, formatRate } from '../../../profile/compare/wording.ts';
import type { DetailOf } from '../../../profile/findings/findings.ts';
import { splitByIdle } from '../../../profile/idle-time.ts';
import { INSTANCE_LABEL, type Labels, labelValue, MODE_LABEL, SERVICE_LABEL } from '../../../profile/labels.ts';
import { SAMPLERS } from '../../../profile/profile-types.ts';
import { parseQuery } from '../../../profile/selector.ts';
import { MINUTE_MS, type TimeRange } from '../../../profile/time.ts';
import type { Group, Series } from '../../../store/catalog.ts';
import { ageOf, countJvmRuns, quietDurationsMs, withoutWarmUp } from '../../../store/compare/census.ts';
import { compareByRequest } from '../../../store/compare/request-reader.ts';
import { isTimed, loadsOf, observeWindows } from '../../../store/compare/side-reader.ts';
import { sumCounts } from '../../../store/counts.ts';
import { Merger, totalsOf } from '../../../store/selection/merge.ts';
import type { SelectedService } from '../../../store/selection/scope.ts';
import { select } from '../../../store/selection/selection.ts';
import type { Inspection } from './detector.ts';

/** Snapshots are not judged: each depends on the one before. */
export const WATCHED_TYPES = SAMPLERS.filter(({ isSnapshot }) => !isSnapshot).map(({ name }) => name);
/** Keeps the cost of a check the same for a service of any size. */
const BUDGET = { jvms: 20, windows: 600 };
const COUNTED_SERIES = 100;
/** With fewer on a side, the culprit would be a guess. */
const LEAST_SAMPLES = 500;
/** The JIT of a large service stays busy long after the warm-up that comparisons leave out. */
const COMPILING_MS = 30 * MINUTE_MS;

/** The groups whose cost is compared. */
export function watchedGroups({ groups }: Inspection): Group[] {
  return groups.filter(({ type }) => WATCHED_TYPES.includes(type));
}

/** One side of a comparison: some of a service's JVMs in a range. */
export interface Cohort {
  query: string;
  range: TimeRange;
  series: Series[];
  services: SelectedService[];
}

export interface Question {
  group: Pick<Group, 'type' | 'unit'>;
  base: Cohort;
  query: Cohort;
  falseRate: number;
  /** The least rise to report, as a share of the base's total. */
  leastRise: number;
  /** The only function to look at. */
  suspect?: string;
}

export type Evidence = Omit<DetailOf<'outlier'>, 'kind' | 'sentence'> & {
  cost: string;
  /** How the cost of a request changed, where requests are counted. */
  requestRatio?: number;
};

export function matchersOf(labels: Labels, operator = '='): string[] {
  return Object.entries(labels).map(([name, value]) => `${name}${operator}${JSON.stringify(value)}`);
}

export function queryFor({ service }: Inspection, type: string, matchers: string[]): string {
  const whole = `${type}{${[...matchersOf({ [SERVICE_LABEL]: service.name }), ...matchers].join(', ')}}`;
  // A larger pool idles more, which is no regression.
  return splitByIdle(whole)?.working ?? whole;
}

export function cohortOf(inspection: Inspection, type: string, matchers: string[], range: TimeRange): Promise<Cohort> {
  return selectCohort(inspection, queryFor(inspection, type, matchers), range);
}

export async function selectCohort(inspection: Inspection, query: string, range: TimeRange): Promise<Cohort> {
  if (range.fromMs >= range.toMs) return { query, range, series: [], services: [] };
  const selection = await select(inspection.reader, { query, from: String(range.fromMs), to: String(range.toMs) });
  return {
    query,
    range,
    series: [...(await selection.seriesByService()).values()].flat(),
    services: selection.services,
  };
}

/** Tells whether a frame has a tenth or more of its weight in the JIT's stacks. */
function jitFrames({ grouper }: Merger, tree: CallTree): (key: number) => boolean {
  const [all, others] = [tree, grouper.withoutActivity(tree, 'JIT')].map((each) => totalsOf(each).total);
  return (key) => (others[key] ?? 0) < 0.9 * all[key];
}

/** The part of a finding that tells of one type's rise. */
export function riseOf({ cost, requestRatio: _, ...rise }: Evidence, lead: string): Omit<DetailOf<'outlier'>, 'kind'> {
  return { ...rise, sentence: `${lead}: ${cost}`, effects: [{ name: rise.type, sentence: cost }] };
}

/** Compares some JVMs of each cohort. Returns the largest rise, if one is found. */
export async function examine(
  { reader, service }: Inspection,
  { group, base, query, falseRate, leastRise, suspect }: Question,
): Promise<Evidence | undefined> {
  const { sql } = reader;
  const { type, unit } = group;
  const modes = new Set([...base.series, ...query.series].map(({ labels }) => labelValue(labels, MODE_LABEL)));
  if (modes.size > 1 || base.series.length === 0 || query.series.length === 0) return undefined;
  const cohorts = [base, query];
  const shuffled = cohorts.map(({ series }) => someOf(series, ({ id }) => id, series.length));
  const jvms = await Promise.all(
    cohorts.map(({ range }, side) =>
      countJvmRuns(sql, service.id, type, shuffled[side].slice(0, COUNTED_SERIES), range),
    ),
  );
  const warmUpMs = warmUpFor(jvms.map((side) => side.map(ageOf)));
  const censuses = await Promise.all(jvms.map((all, side) => withoutWarmUp(sql, all, cohorts[side].range, warmUpMs)));
  const method = methodFor(censuses.map((census) => census.jvms.map(({ weight }) => weight)));
  if (censuses.some((census) => sumCounts(census.jvms).samples < LEAST_SAMPLES)) return undefined;

  for (const [side, census] of censuses.entries()) {
    census.quietMs = await quietDurationsMs(sql, service, parseQuery(cohorts[side].query), census, {
      instances: shuffled[side].slice(COUNTED_SERIES).map(({ labels }) => labelValue(labels, INSTANCE_LABEL)),
      countedShare: Math.min(1, COUNTED_SERIES / shuffled[side].length),
    });
  }

  const merger = new Merger(reader);
  const inSeconds = censuses.every(isTimed);
  const read =
    inSeconds &&
    (await compareByRequest(
      merger,
      type,
      [
        { census: censuses[0], services: base.services },
        { census: censuses[1], services: query.services },
      ],
      BUDGET,
      {
        method,
        falseRate,
      },
    ));
  const byRequest = read && 'comparison' in read ? read : undefined;
  const sides: Side[] = [];
  for (const [side, census] of censuses.entries()) {
    const observed =
      byRequest?.sides[side] ?? (await observeWindows(merger, census, method, BUDGET, cohorts[side].services));
    sides.push({ ...observed, loads: loadsOf(census, observed, inSeconds) });
  }
  if (!areEnough(sides, method)) return undefined;

  const { culprits, functions, total } =
    byRequest?.comparison ?? compare(sides[0], sides[1], merger.table, { method, isTimed: inSeconds, falseRate });
  // Idle threads are most of `wall`, and would hide any rise in a request.
  const leastInEndpoint = leastRise * ((type === 'wall' && byRequest?.comparison.insideShare) || 1);
  const isYoung = jvms[1].some((jvm) => ageOf(jvm) < query.range.toMs - query.range.fromMs + COMPILING_MS);
  const isWarmUp = isYoung ? jitFrames(merger, sides[1].tree) : (): boolean => false;
  const isWanted = (key: number): boolean => !isWarmUp(key) && (!suspect || merger.table.frames[key].name === suspect);
  // A rise in a function's own code is no culprit if it is lost in the noise of heavy callees, or is not code at all.
  const [first, ...others] =
    [culprits, functions]
      .map((rows) =>
        rows.filter(
          ({ key, verdict, change, endpoint }) =>
            verdict === 'more' && change >= (endpoint ? leastInEndpoint : leastRise) && isWanted(key),
        ),
      )
      .find((rises) => rises.length > 0) ?? [];
  if (!first) return undefined;

  const culprit = merger.table.frames[first.key].name;
  const { endpoint } = first;
  const growth = byRequest?.comparison.endpoints.find(({ name }) => name === endpoint)?.cost?.ratio;
  const per = inSeconds ? 'second' : 'profile';
  const rate = formatRate(first.change * rateOf(sides[0].loads), { type, unit, per });
  const each = eachOf({ per });
  const cost = [
    `${culprit} costs about ${rate} more for each ${each} at the same traffic, which adds ${formatPercent(first.change)} to its ${type}.`,
    endpoint &&
      `That is in ${endpoint}${growth ? `, where a request's cost changed by ${formatChange(growth - 1)}` : ''}.`,
    others.length > 0 && `${others.length} other function${others.length > 1 ? 's' : ''} rose too.`,
    total && `The total for each ${byRequest ? 'request' : each} changed by ${formatChange(total.ratio - 1)}.`,
    method === 'time-blocks' && "There are few JVMs, so this may be one JVM's quirk.",
  ];
  const [baseFrom, baseTo, from, to] = cohorts.flatMap(({ range }) => [range.fromMs, range.toMs]).map(String);
  const comparison = { query: query.query, from, to, base: base.query, baseFrom, baseTo };
  const requestRatio = byRequest && total?.ratio;
  return {
    type,
    culprit,
    endpoint,
    change: first.change,
    comparison,
    requestRatio,
    cost: cost.filter(Boolean).join(' '),
  };
}
