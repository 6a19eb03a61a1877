import type { FunctionTotals } from '../function-totals.ts';
import { sum } from '../model.ts';
import { withRoom } from '../pair-table.ts';

export type Column = 'self' | 'total';

/** One independent look at a program: a JVM, or a block of one JVM's time. */
export interface Observation {
  weight: number;
  samples: number;
  functions: FunctionTotals;
  /** Consecutive observations with the same one are held only against each other, as the blocks of one JVM are. */
  stratum?: number;
}

/** For each function, sums over observations: of its weight, its square, and its product with the observation's. */
class Moments {
  sums = new Float64Array(0);
  squares = new Float64Array(0);
  products = new Float64Array(0);
  /** The observations in which it has weight. */
  presences = new Float64Array(0);

  add(weights: Float64Array, whole: number): void {
    const sums = withRoom(this.sums, weights.length);
    const squares = withRoom(this.squares, weights.length);
    const products = withRoom(this.products, weights.length);
    const presences = withRoom(this.presences, weights.length);
    for (let key = 0; key < weights.length; key++) {
      if (weights[key] === 0) continue;
      presences[key]++;
      sums[key] += weights[key];
      squares[key] += weights[key] * weights[key];
      products[key] += weights[key] * whole;
    }
    Object.assign(this, { sums, squares, products, presences });
  }
}

/** Observations that are expected to be alike. */
class Stratum {
  weight = 0;
  weightSquares = 0;
  readonly moments = { self: new Moments(), total: new Moments() };

  constructor(readonly id?: number) {}

  add({ weight, functions }: Observation): void {
    this.weight += weight;
    this.weightSquares += weight ** 2;
    this.moments.self.add(functions.self, weight);
    this.moments.total.add(functions.total, weight);
  }

  /** The sum of the squares by which a function's weights miss what its share would give. */
  residuals(column: Column, key: number): number {
    const { sums, squares, products } = this.moments[column];
    if (!sums[key]) return 0;
    const share = sums[key] / this.weight;
    return squares[key] - 2 * share * products[key] + share ** 2 * this.weightSquares;
  }
}

/** How many equal observations these weights are worth (Kish's effective size). An idle JVM counts for little. */
export function effectiveCount(weights: number[]): number {
  const total = sum(weights);
  return total > 0 ? total ** 2 / sum(weights.map((weight) => weight ** 2)) : 0;
}

/** All that the statistics need of one side's observations. Its size does not grow with their number. */
export class Tally {
  count = 0;
  samples = 0;
  /** The most by which any share may read low, because its source left out light functions. */
  omittedShare = 0;
  private readonly all = new Stratum();
  /** Set if observations have strata: the last one, and what the earlier ones add up to. */
  private open?: Stratum;
  private readonly closed = { self: new Float64Array(0), total: new Float64Array(0), count: 0 };
  private restatedWeight?: number;

  add(observation: Observation): this {
    const { weight, samples, stratum } = observation;
    if (weight === 0) return this;
    this.count++;
    this.samples += samples;
    this.all.add(observation);
    if (stratum !== this.open?.id) {
      if (this.open) this.close(this.open);
      this.open = new Stratum(stratum);
    }
    this.open?.add(observation);
    return this;
  }

  /**
   * Scales the observations' weights to add up to `weight`, and leaves their functions' as they are. Where they were
   * counts of requests, a function's share is then its cost for each request, in a unit of the caller's choice.
   */
  restate(weight: number, samples: number): void {
    this.restatedWeight = weight;
    this.samples = samples;
  }

  get weight(): number {
    return this.restatedWeight ?? this.all.weight;
  }

  get effectiveCount(): number {
    return this.count > 0 ? this.all.weight ** 2 / this.all.weightSquares : 0;
  }

  /** Each stratum's mean takes one. */
  get degreesOfFreedom(): number {
    const means = this.open ? (this.effectiveCount * (this.closed.count + 1)) / this.count : 1;
    return Math.max(0, this.effectiveCount - Math.max(1, means));
  }

  share(column: Column, key: number): number {
    return this.count > 0 ? (this.all.moments[column].sums[key] ?? 0) / this.weight : 0;
  }

  /** How many observations have the function. */
  presence(column: Column, key: number): number {
    return this.all.moments[column].presences[key] ?? 0;
  }

  /** The variance of a share between observations, past what sampling explains, times the degrees of freedom. */
  excessScatter(column: Column, key: number): number {
    const share = this.share(column, key);
    if (share === 0) return 0;
    const residuals = (this.closed[column][key] ?? 0) + (this.open ?? this.all).residuals(column, key);
    const { effectiveCount: count, degreesOfFreedom } = this;
    return residuals * (count / this.weight) ** 2 - (degreesOfFreedom * share * count) / Math.max(1, this.samples);
  }

  private close(stratum: Stratum): void {
    this.closed.count++;
    for (const column of ['self', 'total'] as const) {
      const { length } = stratum.moments[column].sums;
      this.closed[column] = withRoom(this.closed[column], length);
      for (let key = 0; key < length; key++) this.closed[column][key] += stratum.residuals(column, key);
    }
  }
}
