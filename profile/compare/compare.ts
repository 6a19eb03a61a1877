import type { FrameTable } from '../frame-table.ts';
import { sum } from '../model.ts';
import { findCulprits } from './culprits.ts';
import { discountMovedLines, discountMoves, doubtPossibleMoves, type ScaledTrees, scaledTrees } from './inlining.ts';
import { differences, judge, type Scales, shownShare, type Weighed } from './judge.ts';
import { type TotalChange, totalChange, weightOf } from './load.ts';
import { type Change, isFinding, LEAST_CHANGE, LEAST_GROWTH, type Method, type Side } from './model.ts';
import { ASSUMED_SPREAD, Noise, type ShareNoise } from './noise.ts';
import { commonScale } from './scale.ts';
import { type Column, effectiveCount } from './tally.ts';

/** Self and total weights are each judged at this rate, so that under 5% of comparisons of equals report anything. */
export const FALSE_RATE = 0.025;
/** Traffic that differs by more than this makes a steady cost look like a change. */
const NOTABLE_TRAFFIC = Math.log(1.25);
const LONE_SHARE = 0.99;

export interface CompareOptions {
  method: Method;
  /** Whether exposures are seconds. */
  isTimed: boolean;
  falseRate?: number;
  /** The keys are lines of different releases. */
  linesMove?: boolean;
  /** How many times as much one endpoint's traffic changed as another's, where they cannot be compared one by one. */
  mixShift?: number;
}

/** The largest rise in cost, as shares of the base's total. */
export interface Regression {
  confirmed: number;
  /** The largest that was measured but could be chance. */
  unconfirmed: number;
  /** The top of the highest interval. */
  possible: number;
}

export interface Comparison {
  /** Changes of self weight: findings first, each part largest first. */
  functions: Change[];
  /** Changes of total weight, for the functions where they start: rises first. */
  culprits: Change[];
  /** An unchanged function's share in the query over its share in the base. */
  scale: number;
  /** Unless a side is empty. */
  total?: TotalChange;
  /** Unless nothing is judged. */
  regression?: Regression;
}

function scalesOf(base: Side, query: Side, noise: Noise, keyCount: number, total: TotalChange, method: Method): Scales {
  const equalTraffic = { logFactor: -Math.log(total.ratio), tolerance: Math.max(0.1, 2 * Math.sqrt(total.variance)) };
  const scaleBy = (shareOf: (side: Side, key: number) => number) =>
    base.requests && query.requests
      ? { factor: 1 / total.ratio, sharedVariance: total.variance }
      : commonScale(noise, keyCount, (key) => [shareOf(base, key), shareOf(query, key)], equalTraffic);
  const observed = scaleBy((side, key) => side.observed.share('self', key));
  const shown = base.exact || query.exact ? scaleBy((side, key) => shownShare(side, 'self', key)) : observed;
  if (method === 'time-blocks') {
    // Blocks of one JVM's time cannot show how far it is from its twins.
    const shares = [base, query].map(({ loads }) => 1 / effectiveCount(loads.map(({ weight }) => weight)));
    observed.sharedVariance += ASSUMED_SPREAD ** 2 * sum(shares);
  }
  return { observed, shown };
}

/** Background work costs the same at any traffic, so its share changes though it does not. */
function excuseSteadyCosts(changes: Change[], { ratio, low = 1, high = 1 }: TotalChange, factor: number): void {
  const traffic = Math.abs(Math.log(ratio * factor));
  if (Math.min(traffic, Math.abs(Math.log(ratio))) < NOTABLE_TRAFFIC || (low <= 1 && high >= 1)) return;
  for (const row of changes.filter(isFinding)) {
    if (Math.abs(Math.log((row.share * ratio) / row.baseShare)) < traffic / 4) {
      [row.verdict, row.caveat] = ['unknown', 'steady'];
    }
  }
}

/** Nothing else shows the traffic of a function that is all of the weight, as a service's one busy lock is. */
function doubtLoneCost(selves: Change[], { ratio, low = 1, high = 1 }: TotalChange): void {
  const row = selves.find(({ baseShare, share }) => Math.min(baseShare, share) >= LONE_SHARE);
  if (row?.verdict !== 'noise' || (low <= 1 && high >= 1) || Math.abs(ratio - 1) < LEAST_GROWTH) return;
  const [change, least, most] = [ratio, low, high].map((times) => row.share * times - row.baseShare);
  Object.assign(row, { verdict: 'unknown', caveat: 'alone', change, low: least, high: most });
}

/** A function that only one endpoint runs follows that endpoint's traffic. */
function doubtMix(changes: Change[], mixShift: number): void {
  for (const row of changes.filter(isFinding)) {
    const growth = Math.abs(Math.log(Math.max(0, row.baseShare + row.change) / row.baseShare));
    if (growth <= 1.2 * Math.log(mixShift)) Object.assign(row, { verdict: 'unknown', caveat: 'mix' });
  }
}

export function regressionOf(selves: Change[], culprits: Change[], total: TotalChange, factor: number): Regression {
  const largest = (values: number[]): number => values.reduce((most, value) => Math.max(most, value), 0);
  const changesOf = (rows: Change[]): number[] => rows.map(({ change }) => change);
  const found = changesOf(selves.filter(isFinding));
  const open = selves.filter((row) => !isFinding(row) && row.caveat !== 'moved');
  const overall = total.verdict === 'more' ? total.ratio - 1 : 0;
  return {
    confirmed: largest([...found, sum(found), ...changesOf(culprits), overall]),
    unconfirmed: largest([...changesOf(open), overall > 0 ? 0 : 1 / factor - 1]),
    possible: largest(selves.filter(({ caveat }) => caveat !== 'moved').map(({ high = 0 }) => high)),
  };
}

export function ranked(changes: Change[]): Change[] {
  return changes
    .filter(({ baseShare, share }) => baseShare + share > 0)
    .sort((a, b) => Number(isFinding(b)) - Number(isFinding(a)) || Math.abs(b.change) - Math.abs(a.change));
}

/** Two sides whose scale is settled. */
export interface Evidence {
  base: Weighed;
  query: Weighed;
  scales: Scales;
  noiseOf(column: Column): ShareNoise;
  /** Asked for only if something is found. */
  trees(): ScaledTrees;
  /** May withdraw findings before culprits are sought. */
  excuse?(selves: Change[], totals: Change[]): void;
}

/** The change of each function's self weight, in order of key, and the functions where changes start. */
export function judgeFunctions(
  evidence: Evidence,
  table: FrameTable,
  { method, falseRate = FALSE_RATE, linesMove }: Omit<CompareOptions, 'isTimed'>,
): { selves: Change[]; culprits: Change[] } {
  const { base, query, scales } = evidence;
  const keys = [...table.frames.keys()];
  const scale = scales.shown.factor;
  const isHeavy = (key: number): boolean =>
    shownShare(base, 'total', key) + shownShare(query, 'total', key) / scale >= LEAST_CHANGE;
  const selves = differences(base, query, 'self', keys, scale);
  const totals = differences(base, query, 'total', keys.filter(isHeavy), scale);
  judge(selves, evidence.noiseOf('self'), scales, falseRate);
  judge(totals, evidence.noiseOf('total'), scales, falseRate);
  evidence.excuse?.(selves, totals);
  for (const changes of linesMove ? [selves, totals] : []) discountMovedLines(changes, table);
  if (!selves.some(isFinding) && !totals.some(isFinding)) return { selves, culprits: [] };
  const trees = evidence.trees();
  const left = discountMoves(selves, totals, trees);
  if (method === 'time-blocks') doubtPossibleMoves(selves, trees, left);
  return { selves, culprits: findCulprits(totals, trees, table, left) };
}

/** Says what costs more or less in `query` than in `base`, and which of the differences are more than noise. */
export function compare(base: Side, query: Side, table: FrameTable, options: CompareOptions): Comparison {
  const { method, isTimed } = options;
  const keyCount = table.frames.length;
  const keys = [...table.frames.keys()];
  const hasWeight = [base, query].every(({ loads }) => weightOf(loads) > 0);
  const total = hasWeight ? totalChange(base, query, method) : undefined;
  if (!total || base.observed.samples === 0 || query.observed.samples === 0) {
    return { functions: ranked(differences(base, query, 'self', keys, 1)), culprits: [], scale: 1, total };
  }
  const noise = new Noise(base.observed, query.observed, 'self', keyCount);
  const scales = scalesOf(base, query, noise, keyCount, total, method);
  const scale = scales.shown.factor;
  if (method === 'none')
    return { functions: ranked(differences(base, query, 'self', keys, scale)), culprits: [], scale, total };

  const evidence: Evidence = {
    base,
    query,
    scales,
    noiseOf: (column) => (column === 'self' ? noise : new Noise(base.observed, query.observed, column, keyCount)),
    trees: () => scaledTrees(base.tree, query.tree, scale),
    excuse(selves, totals) {
      if (isTimed && total.verdict === 'unknown') excuseSteadyCosts([...selves, ...totals], total, scale);
      if (isTimed && total.verdict === 'unknown') doubtLoneCost(selves, total);
      if (options.mixShift) doubtMix([...selves, ...totals], options.mixShift);
    },
  };
  const { selves, culprits } = judgeFunctions(evidence, table, options);
  const regression = regressionOf(selves, culprits, total, scale);
  return { functions: ranked(selves), culprits, scale, total, regression };
}
