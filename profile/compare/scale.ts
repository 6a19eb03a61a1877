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
/** Functions that hold less of the base than this cannot speak for the rest. */
const LEAST_COVERAGE = 0.2;
/** Where two readings have similar support, the one in which traffic stayed the same wins. */
const EQUAL_TRAFFIC_BONUS = 1.5;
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
    const vote = pooled ** 0.25 / (1 + variance / 0.02);
    voters.push({ before, after, pooled, logRatio: Math.log(after / before), variance, vote });
  }
  return voters;
}

function agrees({ logRatio, variance }: Voter, logFactor: number): boolean {
  return (logRatio - logFactor) ** 2 <= 2.5 ** 2 * variance + 0.02 ** 2;
}

function sumOf(voters: Voter[], value: (voter: Voter) => number): number {
  return voters.reduce((total, voter) => total + value(voter), 0);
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
  const voters = votersOf(noise, keyCount, sharesOf).sort((a, b) => a.logRatio - b.logRatio);
  if (sumOf(voters, ({ before }) => before) < LEAST_COVERAGE) return PLAIN_SHARES;
  const stride = Math.ceil(voters.length / 24);
  const heavy = voters.toSorted((a, b) => b.vote - a.vote).slice(0, 8);
  const [best] = [...heavy, ...voters.filter((_, index) => index % stride === 0)]
    .map(({ logRatio }) => {
      const bonus = Math.abs(logRatio - equalTraffic.logFactor) <= equalTraffic.tolerance ? EQUAL_TRAFFIC_BONUS : 1;
      return { logRatio, support: bonus * sumOf(voters, (voter) => (agrees(voter, logRatio) ? voter.vote : 0)) };
    })
    .sort((a, b) => b.support - a.support);

  let scale = { factor: Math.exp(best.logRatio), sharedVariance: 0 };
  for (let round = 0; round < 3; round++) {
    const logFactor = Math.log(scale.factor);
    const steady = voters.filter((voter) => agrees(voter, logFactor));
    if (steady.length === 0) break;
    scale = {
      factor:
        sumOf(steady, ({ vote, after, pooled }) => (vote * after) / pooled) /
        sumOf(steady, ({ vote, before, pooled }) => (vote * before) / pooled),
      sharedVariance:
        sumOf(steady, ({ vote, variance }) => vote ** 2 * variance) / sumOf(steady, ({ vote }) => vote) ** 2,
    };
  }
  return scale;
}
