// A job's work is fixed, so its runs are compared whole: nothing is divided by time, and nothing is taken for traffic.

import { CallTree } from '../call-tree.ts';
import { FunctionTotals } from '../function-totals.ts';
import type { Grouper } from '../grouping.ts';
import { sum } from '../model.ts';
import { blindSpotIn, FIXED_TIME } from './blind-spots.ts';
import { type Comparison, judgeFunctions, ranked, regressionOf } from './compare.ts';
import { LEAST_GROWTH } from './comparison.ts';
import { LEAST_RUNS } from './gate-verdict.ts';
import { scaledTrees } from './inlining.ts';
import { differences } from './judge.ts';
import type { TotalChange } from './load.ts';
import { intervalFactor, Noise, type Scale } from './noise.ts';
import { commonScale } from './scale.ts';
import { Tally } from './tally.ts';

/** One type's samples in one run. */
export interface RunSamples {
  /** Not narrowed, and with tags as frames. */
  tree: CallTree;
  samples: number;
}

/** One run of a job, with all of its JVMs added up. */
export interface Run {
  jvms: number;
  /** 0 if unknown. */
  elapsedMs: number;
  byType: Map<string, RunSamples>;
}

/** How a figure that each run has changed. `base` and `query` are means. */
export interface Measure extends Omit<TotalChange, 'variance'> {
  name: string;
  unit: string;
  base: number;
  query: number;
}

export interface RunComparison extends Comparison {
  isJudged: boolean;
  /** What was compared of each side: weight and samples in all of its runs. */
  sides: Pick<Tally, 'weight' | 'samples'>[];
  measures: Measure[];
  /** Half the width of the widest interval, as a share of the base's total. */
  margin?: number;
}

/** Runs of a fixed time differ by no more than this in how long they take. */
const SAME_TIME = 0.03;

const meanOf = (values: number[]): number => sum(values) / values.length;

/** By a t-test on logarithms, since a slow machine multiplies every cost. Both sides must have weight. */
function changeOf(sides: number[][]): TotalChange {
  const ratio = meanOf(sides[1]) / meanOf(sides[0]);
  if (sides.some(({ length }) => length < LEAST_RUNS)) return { ratio, variance: 0, verdict: 'unknown' };
  const degrees = sides[0].length + sides[1].length - 2;
  const scatter = sum(sides.map((values) => sum(values.map((value) => (value / meanOf(values) - 1) ** 2))));
  const variance = (scatter / degrees) * sum(sides.map(({ length }) => 1 / length));
  const width = Math.exp(intervalFactor(degrees) * Math.sqrt(variance));
  const low = ratio / width;
  const high = ratio * width;
  const isFound = (low > 1 || high < 1) && Math.abs(ratio - 1) >= LEAST_GROWTH;
  return { ratio, low, high, variance, verdict: !isFound ? 'noise' : ratio > 1 ? 'more' : 'less' };
}

/** The compiler's threads take up to half of a short run's CPU, and that varies with everything but the job's code. */
function withoutJit({ tree, samples }: RunSamples, grouper: Grouper): RunSamples {
  const whole = sum(tree.self);
  const kept = grouper.withoutActivity(tree, 'JIT');
  return { tree: kept, samples: whole > 0 ? (samples * sum(kept.self)) / whole : 0 };
}

function measuresOf(sides: Run[][], grouper: Grouper): Measure[] {
  const weightOf = (run: Run, type: string): number => sum(run.byType.get(type)?.tree.self ?? []);
  const ownCpu = new Map(
    sides.flat().map((run) => {
      const cpu = run.byType.get('cpu');
      return [run, cpu ? sum(withoutJit(cpu, grouper).tree.self) : 0];
    }),
  );
  const figures: [name: string, unit: string, of: (run: Run) => number][] = [
    ['CPU without the JIT', 'nanoseconds', (run) => ownCpu.get(run) ?? 0],
    ["The JIT's CPU", 'nanoseconds', (run) => weightOf(run, 'cpu') - (ownCpu.get(run) ?? 0)],
    ['Allocated', 'bytes', (run) => weightOf(run, 'alloc')],
    ['Elapsed', 'nanoseconds', ({ elapsedMs }) => elapsedMs * 1e6],
  ];
  return figures.flatMap(([name, unit, of]) => {
    const values = sides.map((runs) => runs.map(of));
    if (values.some((side) => sum(side) === 0)) return [];
    const { variance: _, ...change } = changeOf(values);
    return { name, unit, base: meanOf(values[0]), query: meanOf(values[1]), ...change };
  });
}

async function readRuns(
  runs: Run[],
  type: string,
  grouper: Grouper,
): Promise<{ observed: Tally; tree: CallTree; weights: number[] }> {
  const side = { observed: new Tally(), tree: new CallTree(), weights: [] as number[] };
  for (const run of runs) {
    const whole = run.byType.get(type) ?? { tree: new CallTree(), samples: 0 };
    const source = type === 'cpu' ? withoutJit(whole, grouper) : whole;
    const before = sum(source.tree.self);
    const { tree } = await grouper.apply(source.tree);
    const weight = sum(tree.self);
    const functions = new FunctionTotals().addTree(tree, () => false);
    side.observed.add({ weight, samples: (source.samples * weight) / before, functions });
    side.tree.graft(tree, (key, parent) => side.tree.child(parent, key));
    side.weights.push(weight);
  }
  return side;
}

/**
 * A job that runs for a fixed time does less of all else when one part gets dearer. Returns the scale that those other
 * functions agree on, if the runs took the same time and that scale is not the one of equal work.
 */
function fixedTimeScale(sides: Run[][], noise: Noise, keyCount: number, equalWork: Scale): Scale | undefined {
  const elapsed = sides.flat().map(({ elapsedMs }) => elapsedMs);
  const isSteady = elapsed.every((timeMs) => Math.abs(timeMs / meanOf(elapsed) - 1) <= SAME_TIME);
  if (!isSteady) return undefined;
  const { base, query } = noise;
  const scale = commonScale(noise, keyCount, (key) => [base.share('self', key), query.share('self', key)], {
    logFactor: Math.log(equalWork.factor),
    tolerance: SAME_TIME,
  });
  const margin = 3 * Math.sqrt(scale.sharedVariance + equalWork.sharedVariance);
  return Math.abs(Math.log(scale.factor / equalWork.factor)) > Math.max(margin, LEAST_GROWTH) ? scale : undefined;
}

/** Says what costs more or less in a run of the second side than in one of the first. It changes the runs' trees. */
export async function compareRuns(
  sides: Run[][],
  type: string,
  grouper: Grouper,
  ownPrefixes: readonly string[] = [],
): Promise<RunComparison> {
  const blindSpot = sides
    .flat()
    .map(({ byType }) =>
      blindSpotIn(Array.from(byType.get('cpu')?.tree.distinctKeys() ?? [], (key) => grouper.frames.frames[key])),
    )
    .find(Boolean);
  const measures = measuresOf(sides, grouper);
  const base = await readRuns(sides[0], type, grouper);
  const query = await readRuns(sides[1], type, grouper);
  const { table } = grouper;
  const hasWeight = base.observed.weight > 0 && query.observed.weight > 0;
  const total = hasWeight ? changeOf([base.weights, query.weights]) : undefined;
  const equalWork = { factor: 1 / (total?.ratio ?? 1), sharedVariance: total?.variance ?? 0 };
  const figures = { sides: [base.observed, query.observed], measures, total };
  if (total?.high === undefined || base.observed.samples === 0 || query.observed.samples === 0) {
    const functions = ranked(differences(base, query, 'self', [...table.frames.keys()], equalWork.factor));
    return { ...figures, scale: equalWork.factor, isJudged: false, functions, culprits: [] };
  }
  const noise = new Noise(base.observed, query.observed, 'self', table.frames.length);
  const ofFixedTime =
    total.verdict === 'noise' ? fixedTimeScale(sides, noise, table.frames.length, equalWork) : undefined;
  const scale = ofFixedTime ?? equalWork;
  const { selves, culprits } = judgeFunctions(
    {
      base,
      query,
      scales: { observed: scale, shown: scale },
      noiseOf: (column) =>
        column === 'self' ? noise : new Noise(base.observed, query.observed, column, table.frames.length),
      trees: () => scaledTrees(base.tree, query.tree, scale.factor),
    },
    table,
    // The two builds may have a function on different lines.
    { method: 'jvms', linesMove: grouper.by === 'line', ownPrefixes },
  );
  const regression = regressionOf(selves, culprits, total, scale.factor);
  regression.possible = Math.max(regression.possible, total.high - 1);
  regression.blindSpot = blindSpot ?? (ofFixedTime && FIXED_TIME);
  const margin = selves.reduce(
    (widest, { change, high = 0 }) => Math.max(widest, high - change),
    total.high - total.ratio,
  );
  return { ...figures, scale: scale.factor, isJudged: true, functions: ranked(selves), culprits, regression, margin };
}
