import { compare } from '../../../profile/compare/compare.ts';
import { areEnough, methodFor, someOf, warmUpFor } from '../../../profile/compare/design.ts';
import { rateOf } from '../../../profile/compare/load.ts';
import type { Side } from '../../../profile/compare/model.ts';
import { eachOf, formatChange, formatPercent, formatRate } from '../../../profile/compare/wording.ts';
import { INSTANCE_LABEL, type Labels, labelValue, MODE_LABEL, SERVICE_LABEL } from '../../../profile/labels.ts';
import { parseQuery } from '../../../profile/selector.ts';
import type { TimeRange } from '../../../profile/time.ts';
import type { Group, Series } from '../../../store/catalog.ts';
import { ageOf, countJvmRuns, withoutWarmUp } from '../../../store/compare/census.ts';
import type { FindingDetail } from '../../../store/compare/findings.ts';
import { quietDurationsMs } from '../../../store/compare/quiet-jvms.ts';
import { isTimed, loadsOf, SideReader } from '../../../store/compare/side-reader.ts';
import { sumCounts } from '../../../store/counts.ts';
import type { Checkpoint } from '../../../store/read/sample-reader.ts';
import type { Service } from '../../../store/services.ts';
import type { Stores } from '../pending.ts';

/** Keeps the cost of a look the same for a service of any size. */
const BUDGET = { jvms: 20, windows: 600 };
const COUNTED_SERIES = 100;
/** With fewer on a side, the culprit would be a guess, and a finding is never revised. */
const LEAST_SAMPLES = 500;

/** What one look at a service works with. */
export interface Look extends Stores {
  service: Service;
  nowMs: number;
  checkpoint: Checkpoint;
}

export interface Party {
  /** Matchers that pick `series` in the service. */
  matchers: string[];
  series: Series[];
  range: TimeRange;
}

export interface Question {
  group: Pick<Group, 'type' | 'unit'>;
  base: Party;
  query: Party;
  falseRate: number;
  /** The least rise to report, as a share of the base's total. */
  leastRise: number;
}

export type Evidence = Omit<FindingDetail, 'kind' | 'sentence'> & { cost: string };

export function matchersOf(labels: Labels, operator = '='): string[] {
  return Object.entries(labels).map(([name, value]) => `${name}${operator}${JSON.stringify(value)}`);
}

/** Compares some JVMs of each party. Returns the largest rise, if one is found. */
export async function examine(
  look: Look,
  { group, base, query, falseRate, leastRise }: Question,
): Promise<Evidence | undefined> {
  const { sql, service } = look;
  const { type, unit } = group;
  const modes = new Set([...base.series, ...query.series].map(({ labels }) => labelValue(labels, MODE_LABEL)));
  if (modes.size > 1 || base.series.length === 0 || query.series.length === 0) return undefined;
  const parties = [base, query];
  const selector = ({ matchers }: Party): string =>
    `${type}{${[...matchersOf({ [SERVICE_LABEL]: service.name }), ...matchers].join(', ')}}`;
  const shuffled = parties.map(({ series }) => someOf(series, ({ id }) => id, series.length));
  const jvms = await Promise.all(
    parties.map(({ range }, side) =>
      countJvmRuns(sql, service.id, type, shuffled[side].slice(0, COUNTED_SERIES), range),
    ),
  );
  const warmUpMs = warmUpFor(jvms.map((side) => side.map(ageOf)));
  const censuses = await Promise.all(jvms.map((all, side) => withoutWarmUp(sql, all, parties[side].range, warmUpMs)));
  const method = methodFor(censuses.map((census) => census.jvms.map(({ weight }) => weight)));
  if (censuses.some((census) => sumCounts(census.jvms).samples < LEAST_SAMPLES)) return undefined;

  for (const [side, census] of censuses.entries()) {
    census.quietMs = await quietDurationsMs(sql, service, parseQuery(selector(parties[side])), census, {
      instances: shuffled[side].slice(COUNTED_SERIES).map(({ labels }) => labelValue(labels, INSTANCE_LABEL)),
      countedShare: Math.min(1, COUNTED_SERIES / shuffled[side].length),
    });
  }

  const reader = new SideReader(sql, look.samples, look.checkpoint);
  const inSeconds = censuses.every(isTimed);
  const sides: Side[] = [];
  for (const census of censuses)
    sides.push({ ...(await reader.fromWindows(census, method, BUDGET)), loads: loadsOf(census, inSeconds) });
  if (!areEnough(sides, method)) return undefined;

  const { culprits, functions, total } = compare(sides[0], sides[1], reader.table, {
    method,
    isTimed: inSeconds,
    falseRate,
  });
  // A rise in a function's own code is no culprit if it is lost in the noise of heavy callees, or is not code at all.
  const [first, ...others] =
    [culprits, functions]
      .map((rows) => rows.filter(({ verdict, change }) => verdict === 'more' && change >= leastRise))
      .find((rises) => rises.length > 0) ?? [];
  if (!first || !total) return undefined;

  const culprit = reader.table.frames[first.key].name;
  const per = inSeconds ? 'second' : 'profile';
  const rate = formatRate(first.change * rateOf(sides[0].loads), { type, unit, per });
  const each = eachOf({ per });
  const cost = [
    `${culprit} costs about ${rate} more for each ${each} at the same traffic, which adds ${formatPercent(first.change)} to its ${type}.`,
    others.length > 0 && `${others.length} other function${others.length > 1 ? 's' : ''} rose too.`,
    `The total for each ${each} changed by ${formatChange(total.ratio - 1)}.`,
    method === 'time-blocks' && "There are few JVMs, so this may be one JVM's quirk.",
  ];
  const [baseFrom, baseTo, from, to] = parties.flatMap(({ range }) => [range.fromMs, range.toMs]).map(String);
  const comparison = { query: selector(query), from, to, base: selector(base), baseFrom, baseTo };
  return { type, culprit, change: first.change, comparison, cost: cost.filter(Boolean).join(' ') };
}
