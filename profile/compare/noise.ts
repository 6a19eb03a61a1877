import tCdf from '@stdlib/stats-base-dists-t-cdf';
import tQuantile from '@stdlib/stats-base-dists-t-quantile';
import { sum } from '../model.ts';
import type { Method } from './comparison.ts';
import type { Column, Tally } from './tally.ts';

/** How far a function's cost is taken to differ between JVMs where too few of them show it. */
export const ASSUMED_SPREAD = 0.1;
/** And from one time to another in the same JVM, beyond what its blocks of time show. */
const ASSUMED_DRIFT = 0.05;
/** Observations a side with which a function that only one side has is no chance: four against four is 1 in 70. */
const LEAST_ONE_SIDED = 4;
/** A base that is less likely than this among the JVMs of its version ran under other conditions than they did. */
const LEAST_AGREEMENT = 0.05;
/** The typical function's spread counts as this many more observations of each function's own. */
const BORROWED_DEGREES = 4;
/** A function says how JVMs differ only if each has about this many samples of it. */
const TELLING_SAMPLES = 20;
const HEAVY_FUNCTIONS = 7;

/** The spread that a method's observations cannot show. */
export function assumedSpread(method: Method): number {
  return method === 'paired' ? ASSUMED_DRIFT : ASSUMED_SPREAD;
}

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
  /** The same against the history's JVMs of the base's version, if there are some. */
  ofHistory?: Scale;
}

/** What a verdict needs to know of chance. */
export type ShareNoise = Pick<Noise, 'base' | 'query' | 'column' | 'margin' | 'pValue' | 'isOneSided'>;

function medianVariance(functions: { variance: number }[]): number | undefined {
  return functions.map(({ variance }) => variance).sort((a, b) => a - b)[functions.length >> 1];
}

/** Each function's relative variance between the observations of some tallies, past what sampling explains. */
class Spread {
  readonly degrees: number;
  private readonly typicalVariance: number;
  /** The functions that say how observations differ, heaviest first. */
  private readonly telling: { share: number; variance: number }[] = [];

  /** Tallies are pooled, so that a lone canary is held against the spread of the rest. */
  constructor(
    private readonly tallies: Tally[],
    private readonly column: Column,
    keyCount: number,
    private readonly history?: Tally,
  ) {
    const all = history ? [...tallies, history] : tallies;
    this.degrees = sum(all.map(({ degreesOfFreedom }) => degreesOfFreedom));
    const leastShare = (TELLING_SAMPLES * sum(all.map(({ count }) => count))) / sum(all.map(({ samples }) => samples));
    for (let key = 0; key < keyCount; key++) {
      if (all.every((tally) => tally.share(column, key) >= leastShare))
        this.telling.push({ share: tallies[0].share(column, key), variance: this.measured(key).variance });
    }
    this.telling.sort((a, b) => b.share - a.share);
    const median = medianVariance(this.telling);
    this.typicalVariance = median !== undefined && this.degrees >= 1 ? median : ASSUMED_SPREAD ** 2;
  }

  /** What is usual among the heaviest functions, if this is one of them. They tend to vary less. */
  usualFor(key: number): number {
    const heaviest = this.telling.slice(0, HEAVY_FUNCTIONS);
    const isHeavy = this.tallies[0].share(this.column, key) >= (heaviest[HEAVY_FUNCTIONS - 1]?.share ?? Infinity);
    return (isHeavy ? medianVariance(heaviest) : undefined) ?? this.typicalVariance;
  }

  /** One that looks steadier than most is not quite believed. */
  variance(key: number, usual = this.typicalVariance): number {
    const { variance, degrees } = this.measured(key);
    const shrunk = (variance * degrees + usual * BORROWED_DEGREES) / (degrees + BORROWED_DEGREES);
    return Math.max(variance, shrunk);
  }

  private measured(key: number): { variance: number; degrees: number } {
    const { tallies, column, history } = this;
    let [scatter, level, degrees] = [0, 0, 0];
    for (const tally of tallies) {
      scatter += tally.excessScatter(column, key);
      level += tally.degreesOfFreedom * tally.share(column, key) ** 2;
      degrees += tally.degreesOfFreedom;
    }
    // The history may have had the function at another level, so only its relative scatter carries over.
    let relative = level > 0 ? (scatter / level) * degrees : 0;
    if (history?.share(column, key)) {
      relative += history.excessScatter(column, key) / history.share(column, key) ** 2;
      degrees += history.degreesOfFreedom;
    }
    return { variance: degrees > 0 ? Math.max(0, relative) / degrees : 0, degrees };
  }
}

/** Other JVMs of the service, which show how far equal ones differ. */
export interface History {
  /** With a stratum for each version. */
  all: Tally;
  /** Those of the base's version. */
  ofBase?: Tally;
}

export interface KnownJvms extends History {
  /** How many each side has. */
  counts: number[];
  /** Whether the sides' observations are blocks of their time. */
  inBlocks: boolean;
}

/** A function's share, and the samples that it is a share of. */
type Seen = [share: number, samples: number];

/**
 * The t value of a difference, where a share p differs with variance sampling·p + relative·p². It is the lesser on two
 * scales: the plain one overrates a rise in a lone JVM, as costs are skewed, and the evened one overrates a function
 * that only some JVMs run. `plain` gives the second part of the variance on the plain scale.
 */
function distance(sides: Seen[], omitted: number, relative: number, plain: (pooled: number) => number): number {
  const [[before, baseSamples], [after, samples]] = sides;
  const high = Math.max(before, after);
  const low = Math.min(high, Math.min(before, after) + omitted);
  if (low === high) return 0;
  const pooled = (before * baseSamples + after * samples) / (baseSamples + samples);
  const sampling = 1 / baseSamples + 1 / samples;
  const spread = Math.sqrt(Math.max(1e-9, relative));
  // Anscombe's transform, which gives every share a variance of one.
  const evened = (share: number): number => (2 / spread) * Math.asinh(spread * Math.sqrt(share / sampling + 3 / 8));
  return Math.min((high - low) / Math.sqrt(sampling * pooled + plain(pooled)), evened(high) - evened(low));
}

/** How far the shares of two sides differ by chance: by sampling, and because no two JVMs are alike. */
export class Noise {
  readonly degrees: number;
  private readonly spread: Spread;
  /** Between JVMs, where `spread` may be only that over time. */
  private readonly jvmSpread: Spread;
  private readonly factor: number;

  constructor(
    readonly base: Tally,
    readonly query: Tally,
    readonly column: Column,
    keyCount: number,
    private readonly known?: KnownJvms,
  ) {
    this.spread = new Spread([base, query], column, keyCount, known?.inBlocks ? undefined : known?.all);
    this.jvmSpread = known?.inBlocks ? new Spread([known.all], column, keyCount) : this.spread;
    this.degrees = this.spread.degrees + (known?.inBlocks ? this.jvmSpread.degrees : 0) + BORROWED_DEGREES;
    this.factor = intervalFactor(this.degrees);
  }

  /** The relative variance of the ratio of a function's two shares. */
  ratioVariance(key: number): number {
    const { base, query, column } = this;
    const pooled =
      (base.share(column, key) * base.samples + query.share(column, key) * query.samples) /
      (base.samples + query.samples);
    return (1 / base.samples + 1 / query.samples) / pooled + this.betweenVariance(key) + this.twinVariance(key);
  }

  /**
   * Whether every observation of one side has the function, and none of the other. However much its cost varies, it
   * is then new or gone.
   */
  isOneSided(key: number): boolean {
    const { base, query, column } = this;
    const [present, absent] = base.presence(column, key) > 0 ? [base, query] : [query, base];
    const isSplit = present.presence(column, key) === present.count && absent.presence(column, key) === 0;
    return isSplit && absent.omittedShare === 0 && Math.min(base.count, query.count) >= LEAST_ONE_SIDED;
  }

  /** Half the width of the 95% interval of a function's change, as a share of the base. */
  margin(key: number, { factor, sharedVariance }: Scale): number {
    const { base, query, column } = this;
    const [before, after] = [base.share(column, key), query.share(column, key) / factor];
    const variance =
      before / base.samples +
      after / (query.samples * factor) +
      this.spread.variance(key) * (before ** 2 / base.effectiveCount + after ** 2 / query.effectiveCount) +
      ((sharedVariance + this.twinVariance(key)) * (before ** 2 + after ** 2)) / 2;
    return this.factor * Math.sqrt(variance) + Math.max(base.omittedShare, query.omittedShare / factor);
  }

  /** The chance of so large a difference if nothing changed. */
  pValue(key: number, scale: Scale): number {
    const { base, query, column } = this;
    const { factor, sharedVariance } = scale;
    const [before, after] = [base.share(column, key), query.share(column, key) / factor];
    const between = this.isOneSided(key) ? 0 : this.betweenVariance(key);
    const shared = sharedVariance + this.twinVariance(key);
    const t = distance(
      [
        [before, base.samples],
        [after, query.samples * factor],
      ],
      before < after ? base.omittedShare : query.omittedShare / factor,
      between + shared,
      (pooled) => between * this.meanSquare(before, after) + shared * pooled ** 2,
    );
    return Math.min(tailProbability(t, this.degrees), this.pValueByHistory(key, scale.ofHistory));
  }

  /** Where the base agrees with the other JVMs of its version, they tell its level more sharply than it does alone. */
  private pValueByHistory(key: number, scale?: Scale): number {
    const { base, query, column, known, jvmSpread } = this;
    const twins = known?.ofBase;
    const level = twins?.share(column, key);
    if (!scale || !twins || !level || base.omittedShare + query.omittedShare > 0) return 1;
    const { factor, sharedVariance } = scale;
    const chanceOf = (seen: Seen, jvms: number, shared: number): number => {
      const relative = this.jvmVariance(key) * (1 / twins.effectiveCount + 1 / jvms) + shared;
      const t = distance([[level, twins.samples], seen], 0, relative, (pooled) => relative * pooled ** 2);
      return tailProbability(t, jvmSpread.degrees + BORROWED_DEGREES);
    };
    if (chanceOf([base.share(column, key), base.samples], known.counts[0], 0) < LEAST_AGREEMENT) return 1;
    return chanceOf([query.share(column, key) / factor, query.samples * factor], known.counts[1], sharedVariance);
  }

  private betweenVariance(key: number): number {
    return this.spread.variance(key) * (1 / this.base.effectiveCount + 1 / this.query.effectiveCount);
  }

  private jvmVariance(key: number): number {
    return this.jvmSpread.variance(key, this.jvmSpread.usualFor(key));
  }

  private twinVariance(key: number): number {
    const { known } = this;
    return known?.inBlocks ? this.jvmVariance(key) * sum(known.counts.map((count) => 1 / count)) : 0;
  }

  private meanSquare(before: number, after: number): number {
    const [ofBase, ofQuery] = [this.base.degreesOfFreedom, this.query.degreesOfFreedom];
    return ofBase + ofQuery > 0 ? (ofBase * before ** 2 + ofQuery * after ** 2) / (ofBase + ofQuery) : 0;
  }
}

/** The largest p-value that counts as a discovery at this false discovery rate, by Benjamini and Hochberg. */
export function discoveryThreshold(pValues: number[], rate: number): number {
  const sorted = pValues.toSorted((a, b) => a - b);
  return sorted.findLast((pValue, index) => pValue <= (rate * (index + 1)) / sorted.length) ?? -1;
}
