import tCdf from '@stdlib/stats-base-dists-t-cdf';
import tQuantile from '@stdlib/stats-base-dists-t-quantile';
import type { Column, Tally } from './tally.ts';

/** How far a function's cost is taken to differ between JVMs where too few of them show it. */
export const ASSUMED_SPREAD = 0.1;
/** The typical function's spread counts as this many more observations of each function's own. */
const BORROWED_DEGREES = 4;
/** A function says how JVMs differ only if each has about this many samples of it. */
const TELLING_SAMPLES = 20;

export function tailProbability(t: number, degrees: number): number {
  return 2 * tCdf(-Math.abs(t), degrees);
}

/** Standard errors on each side of a 95% interval. */
export function intervalFactor(degrees: number): number {
  return tQuantile(0.975, degrees);
}

/** The ratio of an unchanged function's share in the query to its share in the base. */
export interface Scale {
  factor: number;
  /** Relative variance that all functions have in common, and that no spread between observations shows. */
  sharedVariance: number;
}

/** What a verdict needs to know of chance. */
export type ShareNoise = Pick<Noise, 'base' | 'query' | 'column' | 'margin' | 'pValue'>;

/** How far the shares of two sides differ by chance: by sampling, and because no two JVMs are alike. */
export class Noise {
  readonly degrees: number;
  private readonly ownDegrees: number;
  private readonly typicalVariance: number;
  private readonly factor: number;

  constructor(
    readonly base: Tally,
    readonly query: Tally,
    readonly column: Column,
    keyCount: number,
  ) {
    this.ownDegrees = base.degreesOfFreedom + query.degreesOfFreedom;
    this.degrees = this.ownDegrees + BORROWED_DEGREES;
    this.factor = intervalFactor(this.degrees);
    const leastShare = (TELLING_SAMPLES * (base.count + query.count)) / (base.samples + query.samples);
    const telling: number[] = [];
    for (let key = 0; key < keyCount; key++) {
      if (Math.min(base.share(column, key), query.share(column, key)) >= leastShare)
        telling.push(this.ownVariance(key));
    }
    const median = telling.sort((a, b) => a - b)[telling.length >> 1];
    this.typicalVariance = median !== undefined && this.ownDegrees >= 1 ? median : ASSUMED_SPREAD ** 2;
  }

  /** The relative variance of the ratio of a function's two shares. */
  ratioVariance(key: number): number {
    const { base, query, column } = this;
    const pooled =
      (base.share(column, key) * base.samples + query.share(column, key) * query.samples) /
      (base.samples + query.samples);
    const sampling = (1 / base.samples + 1 / query.samples) / pooled;
    return sampling + this.variance(key) * (1 / base.effectiveCount + 1 / query.effectiveCount);
  }

  /** Half the width of the 95% interval of a function's change, as a share of the base. */
  margin(key: number, { factor, sharedVariance }: Scale): number {
    const { base, query, column } = this;
    const [before, after] = [base.share(column, key), query.share(column, key) / factor];
    const variance =
      before / base.samples +
      after / (query.samples * factor) +
      this.variance(key) * (before ** 2 / base.effectiveCount + after ** 2 / query.effectiveCount) +
      (sharedVariance * (before ** 2 + after ** 2)) / 2;
    return this.factor * Math.sqrt(variance) + Math.max(base.omittedShare, query.omittedShare / factor);
  }

  /**
   * The chance of so large a difference if nothing changed. It must hold on two scales: the plain one overrates a rise
   * in a lone JVM, as costs are skewed, and the evened one overrates a function that only some JVMs run.
   */
  pValue(key: number, { factor, sharedVariance }: Scale): number {
    const { base, query, column } = this;
    const [before, after] = [base.share(column, key), query.share(column, key) / factor];
    const high = Math.max(before, after);
    const low = Math.min(high, before < after ? before + base.omittedShare : after + query.omittedShare / factor);
    if (low === high) return 1;
    const samples = query.samples * factor;
    const pooled = (before * base.samples + after * samples) / (base.samples + samples);
    // A share p differs between the sides with variance sampling·p + relative·p².
    const sampling = 1 / base.samples + 1 / samples;
    const between = this.variance(key) * (1 / base.effectiveCount + 1 / query.effectiveCount);
    const relative = Math.max(1e-9, between + sharedVariance);
    const variance = sampling * pooled + between * this.meanSquare(before, after) + sharedVariance * pooled ** 2;
    // Anscombe's transform, which gives every share a variance of one.
    const evened = (share: number): number =>
      (2 / Math.sqrt(relative)) * Math.asinh(Math.sqrt(relative * (share / sampling + 3 / 8)));
    return tailProbability(Math.min((high - low) / Math.sqrt(variance), evened(high) - evened(low)), this.degrees);
  }

  /** A function's relative variance between observations. One that looks steadier than most is not quite believed. */
  private variance(key: number): number {
    const own = this.ownVariance(key);
    return Math.max(own, (own * this.ownDegrees + this.typicalVariance * BORROWED_DEGREES) / this.degrees);
  }

  /** Pooled over both sides, so that a lone canary is held against the spread of the rest. */
  private ownVariance(key: number): number {
    const { base, query, column, ownDegrees } = this;
    const level = ownDegrees * this.meanSquare(base.share(column, key), query.share(column, key));
    return level > 0 ? Math.max(0, base.excessScatter(column, key) + query.excessScatter(column, key)) / level : 0;
  }

  private meanSquare(before: number, after: number): number {
    if (this.ownDegrees === 0) return 0;
    return (this.base.degreesOfFreedom * before ** 2 + this.query.degreesOfFreedom * after ** 2) / this.ownDegrees;
  }
}

/** The largest p-value that counts as a discovery at this false discovery rate, by Benjamini and Hochberg. */
export function discoveryThreshold(pValues: number[], rate: number): number {
  const sorted = pValues.toSorted((a, b) => a - b);
  return sorted.findLast((pValue, index) => pValue <= (rate * (index + 1)) / sorted.length) ?? -1;
}
