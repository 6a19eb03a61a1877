import type { FrameTable } from '../frame-table.ts';
import { sum } from '../model.ts';
import { type Change, isFinding, LEAST_CHANGE, LEAST_GROWTH, type Method, type Side } from './comparison.ts';
import { findCulprits } from './culprits.ts';
import { discountMovedLines, discountMoves, doubtPossibleMoves, type ScaledTrees, scaledTrees } from './inlining.ts';
import { jitFunctions, withoutJit } from './jit.ts';
import { differences, judge, type Scales, shownShare, type Weighed } from './judge.ts';
import { type TotalChange, totalChange, weightOf } from './load.ts';
import { assumedSpread, type History, Noise, type ShareNoise } from './noise.ts';
import { commonScale } from './scale.ts';
import { type Column, effectiveCount, type Tally } from './tally.ts';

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
  /** The packages of the service's own code, if they are given. */
  ownPrefixes?: readonly string[];
  /** A culprit in others' code stays, though one own function calls it. */
  namesLibraries?: boolean;
  history?: History;
}

/** The largest rise in cost, as shares of the base's total. */
export interface Regression {
  confirmed: number;
  /** The largest that was measured but could be chance. */
  unconfirmed: number;
  /** The top of the highest interval. */
  possible: number;
  /** Why a rise of any size could be missing from these. */
  blindSpot?: string;
}

export interface Comparison {
  /** Changes of self weight: findings first, each part largest first. */
  functions: Change[];
  /** Changes of total weight, for the functions where they start: rises first. */
  culprits: Change[];
  /** An unchanged function's share in the query over its share in the base. */
  scale: number;
  /** Without the JIT's CPU. Absent if a side is empty. */
  total?: TotalChange;
  /** Unless nothing is judged. */
  regression?: Regression;
}

/** The functions in `apart` have no say in it. */
function scalesOf(
  base: Side,
  query: Side,
  noise: Noise,
  keyCount: number,
  total: TotalChange,
  apart: Set<number>,
  twins?: Tally,
): Scales {
  const equalTraffic = { logFactor: -Math.log(total.ratio), tolerance: Math.max(0.1, 2 * Math.sqrt(total.variance)) };
  const scaleBy = (shareOf: (side: Side, key: number) => number) =>
    base.requests && query.requests
      ? { factor: 1 / total.ratio, sharedVariance: total.variance }
      : commonScale(
          noise,
          keyCount,
          (key) => (apart.has(key) ? [0, 0] : [shareOf(base, key), shareOf(query, key)]),
          equalTraffic,
        );
  const observed = scaleBy((side, key) => side.observed.share('self', key));
  const shown = base.exact || query.exact ? scaleBy((side, key) => shownShare(side, 'self', key)) : observed;
  // Given requests fix the scale against the base alone.
  if (twins && !(base.requests && query.requests)) {
    observed.ofHistory = scaleBy((side, key) => (side === base ? twins : side.observed).share('self', key));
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

/** A fall in the functions of `jit` offsets no rise. */
export function regressionOf(
  selves: Change[],
  culprits: Change[],
  total: TotalChange,
  factor: number,
  jit = new Set<number>(),
): Regression {
  const largest = (values: number[]): number => values.reduce((most, value) => Math.max(most, value), 0);
  const changesOf = (rows: Change[]): number[] => rows.map(({ change }) => change);
  const found = changesOf(selves.filter((row) => isFinding(row) && !(row.change < 0 && jit.has(row.key))));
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

/** A total that is mostly a change of self weight needs no second test, in which it would have a higher bar. */
function followSelves(totals: Change[], selves: Change[]): void {
  for (const row of totals) {
    const self = selves[row.key];
    const { low = 0, high = 0 } = row;
    if (isFinding(self) && low * high > 0 && Math.abs(row.change / self.change - 1) <= 1 / 3)
      row.verdict = self.verdict;
  }
}

/** The change of each function's self weight, in order of key, and the functions where changes start. */
export function judgeFunctions(
  evidence: Evidence,
  table: FrameTable,
  { method, falseRate = FALSE_RATE, linesMove, history, ...naming }: Omit<CompareOptions, 'isTimed'>,
): { selves: Change[]; culprits: Change[] } {
  const { base, query, scales } = evidence;
  const keys = [...table.frames.keys()];
  const scale = scales.shown.factor;
  const isHeavy = (key: number): boolean =>
    shownShare(base, 'total', key) + shownShare(query, 'total', key) / scale >= LEAST_CHANGE;
  const selves = differences(base, query, 'self', keys, scale);
  const totals = differences(base, query, 'total', keys.filter(isHeavy), scale);
  judge(selves, evidence.noiseOf('self'), scales, falseRate, history !== undefined);
  judge(totals, evidence.noiseOf('total'), scales, falseRate);
  if (history) followSelves(totals, selves);
  evidence.excuse?.(selves, totals);
  for (const changes of linesMove ? [selves, totals] : []) discountMovedLines(changes, table);
  if (!selves.some(isFinding) && !totals.some(isFinding)) return { selves, culprits: [] };
  const trees = evidence.trees();
  const left = discountMoves(selves, totals, trees);
  if (method === 'time-blocks') doubtPossibleMoves(selves, trees, left);
  return { selves, culprits: findCulprits(totals, trees, table, left, naming) };
}

/** Says what costs more or less in `query` than in `base`, and which of the differences are more than noise. */
export function compare(base: Side, query: Side, table: FrameTable, options: CompareOptions): Comparison {
  const { method, isTimed } = options;
  const keyCount = table.frames.length;
  const keys = [...table.frames.keys()];
  const hasWeight = [base, query].every(({ loads }) => weightOf(loads) > 0);
  const whole = hasWeight ? totalChange(base, query, method) : undefined;
  const rest = [base, query].map((side) => ({ ...side, loads: withoutJit(side.loads) }));
  const total = rest.every(({ loads }) => weightOf(loads) > 0) ? totalChange(rest[0], rest[1], method) : whole;
  if (!whole || !total || base.observed.samples === 0 || query.observed.samples === 0) {
    return { functions: ranked(differences(base, query, 'self', keys, 1)), culprits: [], scale: 1, total };
  }
  const inBlocks = method === 'time-blocks' || method === 'paired';
  const counts = [base, query].map(({ loads }) => effectiveCount(loads.map(({ weight }) => weight)));
  const history = options.history && { ...options.history, counts, inBlocks };
  const noise = new Noise(base.observed, query.observed, 'self', keyCount, history);
  const jit = jitFunctions([base.tree, query.tree], table);
  const scales = scalesOf(base, query, noise, keyCount, whole, jit, history?.ofBase);
  // Blocks of one JVM's time cannot show how far it is from its twins, or from itself at another time.
  if (inBlocks && !history)
    scales.observed.sharedVariance += assumedSpread(method) ** 2 * (1 / counts[0] + 1 / counts[1]);
  const scale = scales.shown.factor;
  if (method === 'none')
    return { functions: ranked(differences(base, query, 'self', keys, scale)), culprits: [], scale, total };

  const evidence: Evidence = {
    base,
    query,
    scales,
    noiseOf: (column) =>
      column === 'self' ? noise : new Noise(base.observed, query.observed, column, keyCount, history),
    trees: () => scaledTrees(base.tree, query.tree, scale),
    excuse(selves, totals) {
      if (isTimed && total.verdict === 'unknown') excuseSteadyCosts([...selves, ...totals], whole, scale);
      if (isTimed && total.verdict === 'unknown') doubtLoneCost(selves, whole);
      if (options.mixShift) doubtMix([...selves, ...totals], options.mixShift);
    },
  };
  const { selves, culprits } = judgeFunctions(evidence, table, options);
  const regression = regressionOf(selves, culprits, total, scale, jit);
  return { functions: ranked(selves), culprits, scale, total, regression };
}
