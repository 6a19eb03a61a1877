import { sum } from '../model.ts';
import type { Noise, Scale } from './noise.ts';

/** A function's vote on the scale. */
interface Voter {
  before: number;
  after: number;
  pooled: number;
  logRatio: number;
  variance: number;
  vote: number;
}

/** The logarithm of the scale that would mean equal traffic, and how far chance could put it off. */
export interface EqualTraffic {
  logFactor: number;
  tolerance: number;
}

const LEAST_SAMPLES = 5;
/** The ratios of this many heavy functions, and of as many others, are tried as the scale. */
const CANDIDATES = 12;
/** Functions that hold less of the base than this cannot speak for the rest. */
const LEAST_COVERAGE = 0.2;
/** Where two readings have similar support, the one in which traffic stayed the same wins. */
const EQUAL_TRAFFIC_BONUS = 1.5;
/** No function lends a scale more than this share of the weight. */
const MOST_WEIGHT = 0.1;
const PLAIN_SHARES: Scale = { factor: 1, sharedVariance: 0 };

function votersOf(noise: Noise, keyCount: number, sharesOf: (key: number) => [number, number]): Voter[] {
  const { base, query } = noise;
  const leastShare = Math.max(
    LEAST_SAMPLES / Math.min(base.samples, query.samples),
    2 * Math.max(base.omittedShare, query.omittedShare),
  );
  const voters: Voter[] = [];
  for (let key = 0; key < keyCount; key++) {
    const [before, after] = sharesOf(key);
    const pooled = (before * base.samples + after * query.samples) / (base.samples + query.samples);
    if (before === 0 || after === 0 || pooled < leastShare) continue;
    const variance = noise.ratioVariance(key);
    if (!Number.isFinite(variance)) continue;
    // Heavy functions count for more, but so little more that one of them cannot outvote the others.
    const vote = Math.sqrt(Math.sqrt(pooled)) / (1 + variance / 0.02);
    voters.push({ before, after, pooled, logRatio: Math.log(after / before), variance, vote });
  }
  return voters;
}

function agrees({ logRatio, variance }: Voter, logFactor: number): boolean {
  return (logRatio - logFactor) ** 2 <= 2.5 ** 2 * variance + 0.02 ** 2;
}

/** By number and by weight: by number alone, the many light callees of one grown function outvote all other code. */
function supportFor(logFactor: number, voters: Voter[]): number {
  let [votes, weight] = [0, 0];
  for (const voter of voters) {
    if (!agrees(voter, logFactor)) continue;
    votes += voter.vote;
    weight += Math.min(voter.pooled, MOST_WEIGHT) / (1 + voter.variance / 0.02);
  }
  return Math.sqrt(votes) * weight;
}

/** The mean ratio of the functions that agree with a scale. It is a ratio of sums, which few samples do not skew. */
function refined(scale: Scale, voters: Voter[]): Scale {
  const logFactor = Math.log(scale.factor);
  let [votes, before, after, variance] = [0, 0, 0, 0];
  for (const voter of voters) {
    if (!agrees(voter, logFactor)) continue;
    votes += voter.vote;
    before += (voter.vote * voter.before) / voter.pooled;
    after += (voter.vote * voter.after) / voter.pooled;
    variance += voter.vote ** 2 * voter.variance;
  }
  return votes > 0 ? { factor: after / before, sharedVariance: variance / votes ** 2 } : scale;
}

/**
 * Finds the ratio of shares that most functions agree on, and takes those for the unchanged ones. Plain shares would
 * show one function's growth as a fall in every other.
 */
export function commonScale(
  noise: Noise,
  keyCount: number,
  sharesOf: (key: number) => [before: number, after: number],
  equalTraffic: EqualTraffic,
): Scale {
  const voters = votersOf(noise, keyCount, sharesOf).sort((a, b) => b.vote - a.vote);
  if (sum(voters.map(({ before }) => before)) < LEAST_COVERAGE) return PLAIN_SHARES;
  const stride = Math.ceil(voters.length / CANDIDATES);
  const [best] = voters
    .filter((_, index) => index < CANDIDATES || index % stride === 0)
    .map(({ logRatio }) => {
      const bonus = Math.abs(logRatio - equalTraffic.logFactor) <= equalTraffic.tolerance ? EQUAL_TRAFFIC_BONUS : 1;
      return { logRatio, support: bonus * supportFor(logRatio, voters) };
    })
    .sort((a, b) => b.support - a.support);
  let scale = { factor: Math.exp(best.logRatio), sharedVariance: 0 };
  for (let round = 0; round < 3; round++) scale = refined(scale, voters);
  return scale;
}
