// Splits each observation's stacks by endpoint, and adds them up again in the ways that a comparison by request needs.
import { CallTree } from '../call-tree.ts';
import { FunctionTotals } from '../function-totals.ts';
import { sum } from '../model.ts';
import type { Evidence } from './compare.ts';
import type { Load } from './comparison.ts';
import type { ScaledTrees } from './inlining.ts';
import { weightOf } from './load.ts';
import { Noise } from './noise.ts';
import { Tally } from './tally.ts';
import { mapPair, OUTSIDE, type Pair, type Stint, servedIn, type Traffic, type Weighing } from './traffic.ts';

/** A tally leaves out an observation with no exposure, but samples of a request that ended later must count. */
const LEAST_EXPOSURE = 1e-9;

/** The samples of some endpoints, which are read as one tree. */
export interface Stratum {
  weighing: Weighing;
  trees: Pair<CallTree>;
}

/** A sum of strata. Its exposure is its requests or, outside them, the time. */
export class Part {
  readonly tallies: Pair<Tally> = [new Tally(), new Tally()];
  readonly loads: Pair<Load[]> = [[], []];

  constructor(
    private readonly traffic: Traffic,
    readonly factors: Map<Stratum, Pair<number>>,
    private readonly exposure: 'requests' | 'seconds' | 'weight',
  ) {}

  add(side: number, stint: Stint, totals: Map<Stratum, FunctionTotals>): void {
    const functions = new FunctionTotals();
    for (const [stratum, factors] of this.factors) {
      const own = totals.get(stratum);
      for (const key of own?.keys() ?? [])
        functions.add(key, (own?.self[key] ?? 0) * factors[side], (own?.total[key] ?? 0) * factors[side]);
    }
    const weight = sum(functions.self);
    const served = servedIn([stint], (endpoint) => this.factorOf(endpoint, side));
    const exposure = { requests: served.requests, seconds: stint.seconds, weight }[this.exposure];
    if (weight + exposure === 0) return;
    this.loads[side].push({ weight, exposure });
    const samples = served.weight > 0 ? (served.samples * weight) / served.weight : 0;
    const stratum = this.traffic.method === 'paired' ? stint.jvm : undefined;
    this.tallies[side].add({ weight: Math.max(exposure, LEAST_EXPOSURE), samples, functions, stratum });
  }

  weight(side: number): number {
    return weightOf(this.loads[side]);
  }

  exposureOf(side: number): number {
    return sum(this.loads[side].map(({ exposure }) => exposure));
  }

  /** About how many samples its weight is worth. */
  samples(): Pair<number> {
    return mapPair(this.sampleWeights(), (each, side) => this.weight(side) / each);
  }

  /** From now on, a function's share on either side is its cost at the base's exposure, over `unit`. */
  restate(unit: number): void {
    const sampleWeights = this.sampleWeights();
    for (const [side, tally] of this.tallies.entries()) {
      const weight = (unit * this.exposureOf(side)) / this.exposureOf(0);
      tally.restate(weight, weight / sampleWeights[side]);
    }
  }

  tree(side: number): CallTree {
    const tree = new CallTree();
    for (const [{ trees }, factors] of this.factors) {
      const { parents, keys, self, size } = trees[side];
      const placed = new Int32Array(size);
      for (let node = 1; node < size; node++) {
        placed[node] = tree.child(placed[parents[node]], keys[node]);
        tree.addSelf(placed[node], self[node] * factors[side]);
      }
    }
    return tree;
  }

  /** `factor` is what an unchanged function's cost is taken to have been multiplied by. */
  evidence(keyCount: number, sharedVariance: number, factor = 1): Evidence {
    const [base, query] = this.tallies;
    const scale = { factor, sharedVariance };
    const trees = (): ScaledTrees => [
      { tree: this.tree(0), sharePerWeight: 1 / base.weight },
      { tree: this.tree(1), sharePerWeight: 1 / query.weight / factor },
    ];
    return {
      base: { observed: base },
      query: { observed: query },
      scales: { observed: scale, shown: scale },
      noiseOf: (column) => new Noise(base, query, column, keyCount),
      trees,
    };
  }

  private factorOf(endpoint: string, side: number): number {
    let factor = 0;
    for (const [{ weighing }, factors] of this.factors) factor += weighing(endpoint, side) * factors[side];
    return factor;
  }

  /** A side with no sample would have had the other's. */
  private sampleWeights(): Pair<number> {
    const [base, query] = mapPair(this.traffic.stints, (stints, side) => {
      const { weight, samples } = servedIn(stints, (endpoint) => this.factorOf(endpoint, side));
      return samples > 0 ? weight / samples : 0;
    });
    return [base || query || 1, query || base || 1];
  }
}

export class Strata {
  /** What to read of each observation. */
  readonly all: Stratum[] = [];
  /** Everything, as it was. */
  readonly whole: Part;
  /** The compared endpoints, at the same mix. */
  readonly pooled: Part;
  readonly byEndpoint = new Map<string, Part>();
  /** The endpoints that only one side served. */
  readonly uncompared: Part;
  readonly outside: Part;

  /** Only the `detailed` endpoints get a tally of their own. */
  constructor(traffic: Traffic, detailed: string[]) {
    const { compared, sameMix } = traffic;
    const partOf = (strata: Stratum[], exposure: 'requests' | 'seconds' | 'weight'): Part =>
      new Part(traffic, new Map(strata.map((stratum) => [stratum, [1, 1]])), exposure);
    const isLight = (name: string): boolean => compared.has(name) && !detailed.includes(name);
    const heavy = detailed.map((wanted) => this.stratum((name) => Number(name === wanted)));
    const light = this.stratum((name) => Number(isLight(name)));
    const uncompared = this.stratum((name) => Number(name !== OUTSIDE && !compared.has(name)));
    const outside = this.stratum((name) => Number(name === OUTSIDE));
    this.whole = partOf([...heavy, light, uncompared, outside], 'weight');
    this.uncompared = partOf([uncompared], 'weight');
    this.outside = partOf([outside], 'seconds');
    this.pooled = partOf([this.stratum((name, side) => (isLight(name) ? sameMix(name, side) : 0))], 'requests');
    for (const [index, name] of detailed.entries()) {
      this.byEndpoint.set(name, partOf([heavy[index]], 'requests'));
      this.pooled.factors.set(heavy[index], [sameMix(name, 0), sameMix(name, 1)]);
    }
  }

  /** Takes one observation's tree for each stratum, with no tags in it. Returns their weight. */
  add(side: number, stint: Stint, trees: CallTree[]): number {
    const totals = new Map<Stratum, FunctionTotals>();
    for (const [index, stratum] of this.all.entries()) {
      if (trees[index].size === 1) continue;
      totals.set(
        stratum,
        new FunctionTotals().addTree(trees[index], () => false),
      );
      const merged = stratum.trees[side];
      merged.graft(trees[index], (key, parent) => merged.child(parent, key));
    }
    const before = this.whole.weight(side);
    for (const part of [this.whole, this.pooled, this.uncompared, this.outside, ...this.byEndpoint.values()])
      part.add(side, stint, totals);
    return this.whole.weight(side) - before;
  }

  private stratum(weighing: Weighing): Stratum {
    const stratum: Stratum = { weighing, trees: [new CallTree(), new CallTree()] };
    this.all.push(stratum);
    return stratum;
  }
}
