import type { FunctionTotals } from '../function-totals.ts';
import { sum } from '../model.ts';
import { withRoom } from '../pair-table.ts';

export type Column = 'self' | 'total';

/** One independent look at a program: a JVM, or a block of one JVM's time. */
export interface Observation {
  weight: number;
  samples: number;
  functions: FunctionTotals;
}

/** For each function, sums over observations: of its weight, its square, and its product with the observation's. */
class Moments {
  sums = new Float64Array(0);
  squares = new Float64Array(0);
  products = new Float64Array(0);

  add(weights: Float64Array, whole: number): void {
    const sums = withRoom(this.sums, weights.length);
    const squares = withRoom(this.squares, weights.length);
    const products = withRoom(this.products, weights.length);
    for (let key = 0; key < weights.length; key++) {
      sums[key] += weights[key];
      squares[key] += weights[key] * weights[key];
      products[key] += weights[key] * whole;
    }
    Object.assign(this, { sums, squares, products });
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
  weight = 0;
  samples = 0;
  /** The most by which any share may read low, because its source left out light functions. */
  omittedShare = 0;
  private weightSquares = 0;
  private readonly moments = { self: new Moments(), total: new Moments() };

  add({ weight, samples, functions }: Observation): this {
    if (weight === 0) return this;
    this.count++;
    this.weight += weight;
    this.samples += samples;
    this.weightSquares += weight ** 2;
    this.moments.self.add(functions.self, weight);
    this.moments.total.add(functions.total, weight);
    return this;
  }

  /**
   * Scales the observations' weights to add up to `weight`, and leaves their functions' as they are. Where they were
   * counts of requests, a function's share is then its cost for each request, in a unit of the caller's choice.
   */
  restate(weight: number, samples: number): void {
    const factor = weight / (this.weight || 1);
    this.weight = weight;
    this.samples = samples;
    this.weightSquares *= factor ** 2;
    for (const moments of Object.values(this.moments)) moments.products = moments.products.map((x) => x * factor);
  }

  get effectiveCount(): number {
    return this.count > 0 ? this.weight ** 2 / this.weightSquares : 0;
  }

  get degreesOfFreedom(): number {
    return Math.max(0, this.effectiveCount - 1);
  }

  share(column: Column, key: number): number {
    return this.count > 0 ? (this.moments[column].sums[key] ?? 0) / this.weight : 0;
  }

  /** The variance of a share between observations, past what sampling explains, times the degrees of freedom. */
  excessScatter(column: Column, key: number): number {
    const share = this.share(column, key);
    if (share === 0) return 0;
    const { squares, products } = this.moments[column];
    const residuals = squares[key] - 2 * share * products[key] + share ** 2 * this.weightSquares;
    const { effectiveCount: count, degreesOfFreedom } = this;
    return (residuals / this.weightSquares) * count - (degreesOfFreedom * share * count) / Math.max(1, this.samples);
  }
}
