// The requests of two sides, and what each endpoint's cost, before any stack is looked at.
import { sum } from '../model.ts';
import { LEAST_GROWTH, type Load, type Method } from './comparison.ts';
import { rateOf, scatterOf, type TotalChange, weightOf } from './load.ts';
import { ASSUMED_SPREAD, assumedSpread, intervalFactor, tailProbability } from './noise.ts';
import { effectiveCount } from './tally.ts';

/** The endpoint of the samples that belong to no request. */
export const OUTSIDE = '';
/** An endpoint is compared only if each side served this many. */
export const LEAST_REQUESTS = 5;
/** How far one request's cost is taken to differ from the next one's. */
const REQUEST_SPREAD = 0.5;
/** A busier JVM has warmer caches and longer queues: twice the load is taken to move a request's cost by about 7%. */
const LOAD_EFFECT = 0.1;
/** Few JVMs can agree more closely than this by chance. */
const LEAST_SPREAD = 0.02;
/** An endpoint that got this many times rarer than most counts for less than it did in the base. */
const MOST_REWEIGHING = 10;

export interface Served {
  requests: number;
  weight: number;
  samples: number;
}

/** One observation: a JVM, or a block of one JVM's time. */
export interface Stint {
  /** Tells the JVMs of a side apart. */
  jvm: number;
  seconds: number;
  endpoints: Map<string, Served>;
}

export type Pair<Item> = [base: Item, query: Item];

export function mapPair<From, To>([base, query]: Pair<From>, change: (item: From, side: number) => To): Pair<To> {
  return [change(base, 0), change(query, 1)];
}

/** How much each endpoint counts on a side. */
export type Weighing = (endpoint: string, side: number) => number;

export function servedIn(stints: Stint[], factorOf: (endpoint: string) => number): Served {
  const all = { requests: 0, weight: 0, samples: 0 };
  for (const { endpoints } of stints) {
    for (const [name, { requests, weight, samples }] of endpoints) {
      const factor = factorOf(name);
      all.requests += requests * factor;
      all.weight += weight * factor;
      all.samples += samples * factor;
    }
  }
  return all;
}

export class Traffic {
  /** Of every endpoint that either side has, `OUTSIDE` apart. */
  readonly endpoints = new Map<string, Pair<Served>>();
  /** Those that both sides served. */
  readonly compared: Set<string>;
  readonly seconds: Pair<number>;
  /** The base's requests for each one of the query, where both are brought to the same mix. */
  private readonly exchange: number;

  constructor(
    readonly stints: Pair<Stint[]>,
    readonly method: Method,
  ) {
    for (const [side, ofSide] of stints.entries()) {
      for (const [name, served] of ofSide.flatMap(({ endpoints }) => [...endpoints])) {
        if (name === OUTSIDE) continue;
        const both = this.endpoints.get(name) ?? mapPair(stints, () => ({ requests: 0, weight: 0, samples: 0 }));
        this.endpoints.set(name, both);
        for (const field of ['requests', 'weight', 'samples'] as const) both[side][field] += served[field];
      }
    }
    const isCompared = (name: string): boolean => this.of(name).every(({ requests }) => requests >= LEAST_REQUESTS);
    this.compared = new Set([...this.endpoints.keys()].filter(isCompared));
    this.seconds = mapPair(stints, (ofSide) => sum(ofSide.map(({ seconds }) => seconds)));
    this.exchange = Math.min(this.fallAt(0.95), MOST_REWEIGHING * this.fallAt(0.5));
  }

  of(endpoint: string): Pair<Served> {
    return this.endpoints.get(endpoint) as Pair<Served>;
  }

  /** The larger of a compared endpoint's two weights, at the base's traffic. */
  stakeOf(endpoint: string): number {
    const [base, query] = this.of(endpoint);
    return Math.max(base.weight, (query.weight * base.requests) / query.requests);
  }

  /** Brings both sides to the base's mix. No factor is above one, so sampling never errs by more than it seems to. */
  readonly sameMix: Weighing = (endpoint, side) => {
    if (!this.compared.has(endpoint)) return 0;
    const [base, query] = this.of(endpoint);
    const surplus = (query.requests * this.exchange) / base.requests;
    return Math.min(1, side === 0 ? surplus : 1 / surplus);
  };

  /** The query over the base, for each JVM and second, of something that all endpoints add to. */
  ratioOf(valuesOf: (served: Pair<Served>, name: string) => Pair<number>): number {
    const values = Array.from(this.endpoints, ([name, served]) => valuesOf(served, name));
    const [base, query] = mapPair(this.seconds, (seconds, side) => sum(values.map((both) => both[side])) / seconds);
    return base > 0 && query > 0 ? query / base : 1;
  }

  /** How much more work a JVM was asked to do, at the base's cost for each request. */
  loadRatio(): number {
    return this.ratioOf(([base, query], name) => [
      base.weight,
      this.compared.has(name) ? (base.weight * query.requests) / base.requests : query.weight,
    ]);
  }

  /** The relative variance that blocks of one JVM's time cannot show: how far it is from its twins, or drifts. */
  jvmVariance(): number {
    if (this.method === 'jvms') return 0;
    const counts = mapPair(this.stints, (ofSide) => {
      const byJvm = new Map<number, number>();
      for (const { jvm, seconds } of ofSide) byJvm.set(jvm, (byJvm.get(jvm) ?? 0) + seconds);
      return effectiveCount([...byJvm.values()]);
    });
    return assumedSpread(this.method) ** 2 * (1 / counts[0] + 1 / counts[1]);
  }

  /** The same, and what load and the luck of few requests add to it for these endpoints together. */
  sharedVariance(endpoints: string[], loadRatio: number): number {
    const stake = sum(endpoints.map((name) => this.stakeOf(name))) || 1;
    const ofRequests = endpoints.map((name) => {
      const [base, query] = this.of(name);
      return (this.stakeOf(name) / stake) ** 2 * (1 / base.requests + 1 / query.requests);
    });
    return this.jvmVariance() + (LOAD_EFFECT * Math.log(loadRatio)) ** 2 + REQUEST_SPREAD ** 2 * sum(ofRequests);
  }

  /** The base's requests over the query's that this share of the weight does not exceed. */
  private fallAt(share: number): number {
    const fallOf = (name: string): number => this.of(name)[0].requests / this.of(name)[1].requests;
    const names = [...this.compared].sort((a, b) => fallOf(a) - fallOf(b));
    let left = share * sum(names.map((name) => this.stakeOf(name)));
    const found = names.find((name) => {
      left -= this.stakeOf(name);
      return left <= 0;
    });
    return found === undefined ? 1 : fallOf(found);
  }
}

/** How the cost of a request changed. Exposures are requests. There is no ratio unless both sides have weight. */
export function costChange(
  loads: Pair<Load[]>,
  samples: Pair<number>,
  sharedVariance: number,
  falseRate: number,
): TotalChange | undefined {
  if (loads.some((ofSide) => weightOf(ofSide) === 0)) return undefined;
  const [before, after] = mapPair(loads, scatterOf);
  const degrees = before.count + after.count - 2;
  const isMeasured = degrees >= 2;
  const spread = Math.max(
    isMeasured ? Math.sqrt((before.scatter + after.scatter) / degrees) : ASSUMED_SPREAD,
    LEAST_SPREAD,
  );
  // The spread between observations holds their sampling error, unless it came out low by chance.
  const between = spread ** 2 * (1 / before.count + 1 / after.count);
  const own = Math.max(between, 1 / samples[0] + 1 / samples[1]);
  const variance = own + sharedVariance;
  // Satterthwaite's rule: only the measured part of the variance is uncertain.
  const freedom = Math.min(1000, Math.max(2, degrees) * (variance / own) ** 2);
  const ratio = rateOf(loads[1]) / rateOf(loads[0]);
  const width = Math.exp(intervalFactor(freedom) * Math.sqrt(variance));
  const pValue = tailProbability(Math.log(ratio) / Math.sqrt(variance), freedom);
  const isFound = pValue <= falseRate && Math.abs(ratio - 1) >= LEAST_GROWTH;
  const verdict = !isFound ? 'noise' : ratio > 1 ? 'more' : 'less';
  return { ratio, low: ratio / width, high: ratio * width, variance, verdict };
}
