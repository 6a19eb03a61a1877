import { randomLcg, randomNormal, randomPoisson } from 'd3-random';
import { CallTree, ROOT } from '../../profile/call-tree.ts';
import { type Comparison, compare } from '../../profile/compare/compare.ts';
import { isFinding, type Side } from '../../profile/compare/comparison.ts';
import { type Observation, Tally } from '../../profile/compare/tally.ts';
import { FrameTable } from '../../profile/frame-table.ts';
import { FunctionTotals } from '../../profile/function-totals.ts';
import { sum } from '../../profile/model.ts';

const FUNCTIONS = 2000;
const SAMPLES = 60_000;
const TRAFFIC_SPREAD = 0.3;
const SECONDS = 600;

const table = new FrameTable();
const KEYS = Array.from({ length: FUNCTIONS }, (_, rank) => table.keyOf({ name: `f${rank}`, file: '', kind: 'java' }));
const [PLANTED, ...OTHERS] = KEYS;
const HARMONIC = sum(OTHERS.map((_, rank) => 1 / (rank + 1)));
/** The function that may regress has 1%. The others follow Zipf's law, from 12% down. */
const SHARES = [0.01, ...OTHERS.map((_, rank) => 0.99 / HARMONIC / (rank + 1))];
/** Takes it from 1% to 1.5% of the new total. */
const GROWTH = 0.015 / 0.985 / (0.01 / 0.99);

/** A made-up JVM, as it is and as it would be with the regression. */
interface Jvm {
  same: Observation;
  slower: Observation;
}

export interface Variant {
  name: string;
  /** How far each function's cost differs between JVMs. */
  spread: number;
  jvms: [base: number, query: number];
  /** Of the query, against the base's. */
  traffic: number;
}

export interface Rates {
  /** Comparisons of equals that reported anything. */
  falseAlarms: number;
  /** Comparisons with the regression that found it and ranked it first, and that reported anything else. */
  foundFirst: number;
  extras: number;
  /** Those whose interval held the true change. */
  covered: number;
}

function observationOf(self: Float64Array<ArrayBuffer>): Observation {
  const samples = sum(self);
  return { weight: samples, samples, functions: Object.assign(new FunctionTotals(), { self, total: self }) };
}

function jvmDrawer(seed: number): (spread: number, traffic: number) => Jvm {
  const source = randomLcg(seed);
  const [normal, largePoisson] = [randomNormal.source(source)(), randomPoisson.source(source)];
  // By inversion, which for the many light functions is several times as fast as the library's.
  const poisson = (mean: number): number => {
    if (mean > 200) return largePoisson(mean)();
    let count = 0;
    for (let chance = Math.exp(-mean), left = source() - chance; left > 0 && chance > 0; left -= chance)
      chance *= mean / ++count;
    return count;
  };
  const logNormal = (spread: number): number => Math.exp(spread * normal() - spread ** 2 / 2);
  return (spread, traffic) => {
    const samples = SAMPLES * traffic * logNormal(TRAFFIC_SPREAD);
    const plantedMean = samples * SHARES[0] * logNormal(spread);
    const self = new Float64Array(table.frames.length);
    for (let rank = 1; rank < FUNCTIONS; rank++) self[KEYS[rank]] = poisson(samples * SHARES[rank] * logNormal(spread));
    self[PLANTED] = poisson(plantedMean);
    const slower = self.slice();
    slower[PLANTED] = poisson(plantedMean * GROWTH);
    return { same: observationOf(self), slower: observationOf(slower) };
  };
}

function sideOf(observations: Observation[]): Side {
  const observed = observations.reduce((tally, observation) => tally.add(observation), new Tally());
  const tree = new CallTree();
  for (const key of KEYS) tree.addSelf(tree.newChild(ROOT, key), observed.share('self', key));
  return { observed, tree, loads: observations.map(({ weight }) => ({ weight, exposure: SECONDS })) };
}

function reported({ functions, culprits }: Comparison): number[] {
  return [...functions.filter(isFinding), ...culprits].map(({ key }) => key);
}

/** Counts the errors of each variant. Trials are independent; within one, variants share JVMs to save time. */
export function simulate(variants: Variant[], trials: number): Rates[] {
  const rates = variants.map(() => ({ falseAlarms: 0, foundFirst: 0, extras: 0, covered: 0 }));
  const seeds = randomLcg(0.7);
  for (let trial = 0; trial < trials; trial++) {
    // Raw outputs of one generator would start each trial one step along the same sequence.
    const draw = jvmDrawer((seeds() * 7919 + seeds()) % 1);
    const pools = new Map<string, Jvm[]>();
    const take = (side: string, count: number, spread: number, traffic: number): Jvm[] => {
      const pool = pools.get([side, spread, traffic].join()) ?? [];
      while (pool.length < count) pool.push(draw(spread, traffic));
      pools.set([side, spread, traffic].join(), pool);
      return pool.slice(0, count);
    };
    for (const [index, { spread, jvms, traffic }] of variants.entries()) {
      const base = sideOf(take('base', jvms[0], spread, 1).map(({ same }) => same));
      const query = take('query', jvms[1], spread, traffic);
      const [same, slower] = (['same', 'slower'] as const).map((kind) =>
        compare(base, sideOf(query.map((jvm) => jvm[kind])), table, { method: 'jvms', isTimed: true }),
      );
      const { low = 0, high = 0 } = slower.functions.find(({ key }) => key === PLANTED) ?? {};
      const truth = SHARES[0] * (GROWTH - 1);
      rates[index].falseAlarms += Number(reported(same).length > 0);
      rates[index].foundFirst += Number(slower.functions[0].key === PLANTED && slower.functions[0].verdict === 'more');
      rates[index].extras += Number(reported(slower).some((key) => key !== PLANTED));
      rates[index].covered += Number(low <= truth && truth <= high);
    }
  }
  return rates;
}
