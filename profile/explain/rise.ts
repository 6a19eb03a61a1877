// Whether a rate is higher in some or all blocks of time than in those of a base.
import { tailProbability } from '../compare/noise.ts';
import { sum } from '../model.ts';
import { SECOND_MS } from '../time.ts';

export const LEAST_BLOCKS = 2;
/** Of one test. An explanation makes some dozens. */
const FALSE_RATE = 1e-4;
/** Blocks are taken to differ by this much, which counts as so many more observations. */
const ASSUMED_SPREAD = 0.1;
const BORROWED_DEGREES = 4;
/** Standard errors of sampling alone. */
const LEAST_SAMPLING_SCORE = 4;
/** What comes in bursts, such as full collections, is steady only over longer blocks. */
const COARSE_BLOCKS = 6;
/** A shorter rise is a hiccup, of which any two ranges have some. */
const isLasting = (blocks: number, ms: number): boolean => blocks >= 2 && ms >= (blocks > 2 ? 8 : 60) * SECOND_MS;
/** A rise in a part of the time or of the JVMs must be this many times as large, since there are many parts. */
const PART_FACTOR = 3;

export interface Block {
  fromMs: number;
  toMs: number;
  weight: number;
  /** What the weight is divided by: requests or seconds. */
  exposure: number;
  samples: number;
}

/** How large a rise must be to matter. */
export interface Bar {
  /** As a ratio to the base's rate. */
  growth: number;
  /** As a difference of rates. */
  least: number;
  /** Among how many others this rate was picked as the likeliest. */
  tries?: number;
}

export interface Rise {
  before: number;
  /** While it lasted. */
  after: number;
  /** Set if it began after the range did. */
  sinceMs?: number;
  /** Set if it ended before the range did. */
  untilMs?: number;
}

export function barForPart({ growth, least, tries = 1 }: Bar, parts: number): Bar {
  return { growth: 1 + PART_FACTOR * (growth - 1), least: PART_FACTOR * least, tries: tries * parts };
}

function merged(blocks: Block[]): Block {
  const total = (field: 'weight' | 'exposure' | 'samples'): number => sum(blocks.map((block) => block[field]));
  return {
    fromMs: blocks[0].fromMs,
    toMs: blocks[blocks.length - 1].toMs,
    weight: total('weight'),
    exposure: total('exposure'),
    samples: total('samples'),
  };
}

function coarsened(blocks: Block[]): Block[] {
  const count = Math.min(blocks.length, COARSE_BLOCKS);
  const edge = (index: number): number => Math.round((index * blocks.length) / count);
  return Array.from({ length: count }, (_, index) => merged(blocks.slice(edge(index), edge(index + 1))));
}

/** Requests that are stuck have weight, and none that ended. */
function rateOf({ weight, exposure }: Block): number {
  return Math.max(0, weight) / (exposure || 1);
}

/** Student's t for "the second values are higher". */
function scoreOf(usual: number[], raised: number[]): { t: number; degrees: number } {
  const [low, high] = [usual, raised].map((values) => {
    const mean = sum(values) / values.length;
    return { mean, squares: sum(values.map((value) => (value - mean) ** 2)) };
  });
  const degrees = usual.length + raised.length - 2 + BORROWED_DEGREES;
  const variance = (low.squares + high.squares + BORROWED_DEGREES * ASSUMED_SPREAD ** 2) / degrees;
  return { t: (high.mean - low.mean) / Math.sqrt(variance * (1 / usual.length + 1 / raised.length)), degrees };
}

function isBeyondChance({ t, degrees }: ReturnType<typeof scoreOf>, { tries = 1 }: Bar): boolean {
  return t > 0 && (tailProbability(t, degrees) / 2) * tries < FALSE_RATE;
}

function isLarge(base: Block, raised: Block, { growth, least }: Bar): boolean {
  const [before, after] = [base, raised].map(rateOf);
  const samples = base.samples + raised.samples;
  const sampleWeight = samples > 0 ? (base.weight + raised.weight) / samples : 0;
  const variance = sampleWeight * (before / (base.exposure || 1) + after / (raised.exposure || 1));
  return after >= growth * before && after - before >= Math.max(least, LEAST_SAMPLING_SCORE * Math.sqrt(variance));
}

/** The consecutive blocks of the query that stand out most from all the others. */
function likeliestRun(base: number[], query: number[], blocks: Block[]) {
  let best = { start: 0, end: query.length, ...scoreOf(base, query) };
  for (let start = 0; start < query.length; start++) {
    for (let end = start + 1; end <= query.length; end++) {
      if (!isLasting(end - start, blocks[end - 1].toMs - blocks[start].fromMs)) continue;
      const score = scoreOf([...base, ...query.slice(0, start), ...query.slice(end)], query.slice(start, end));
      if (score.t > best.t) best = { start, end, ...score };
    }
  }
  return best;
}

export function findRise(baseBlocks: Block[], queryBlocks: Block[], bar: Bar): Rise | undefined {
  const [base, query] = [baseBlocks, queryBlocks].map((blocks) =>
    blocks.filter(({ weight, exposure }) => exposure > 0 || weight > 0),
  );
  if (Math.min(base.length, query.length) < LEAST_BLOCKS) return undefined;
  const [wholeBase, wholeQuery] = [base, query].map(merged);
  const before = rateOf(wholeBase);
  if (rateOf(wholeQuery) <= before) return undefined;
  // Noise grows with the level, so rates are compared by their logarithms. The offset keeps trifles from counting.
  const levels = (blocks: Block[]): number[] => blocks.map((block) => Math.log(rateOf(block) + (bar.least || 1)));

  const { start, end, ...score } = likeliestRun(levels(base), levels(query), query);
  const run = merged(query.slice(start, end));
  // A burst that the base has too, at another time, leaves the whole as it was.
  const showsInWhole = wholeQuery.weight - before * wholeQuery.exposure >= (run.weight - before * run.exposure) / 2;
  const isWhole =
    isLarge(wholeBase, wholeQuery, bar) &&
    (isBeyondChance(scoreOf(levels(base), levels(query)), bar) ||
      isBeyondChance(scoreOf(levels(coarsened(base)), levels(coarsened(query))), bar));
  const partBar = isWhole ? bar : barForPart(bar, query.length ** 2 / 2);
  if (showsInWhole && isLarge(wholeBase, run, partBar) && isBeyondChance(score, partBar)) {
    // One block at either end may be low by chance.
    const sinceMs = start > 1 ? run.fromMs : undefined;
    return { before, after: rateOf(run), sinceMs, untilMs: end < query.length - 2 ? run.toMs : undefined };
  }
  return isWhole ? { before, after: rateOf(wholeQuery) } : undefined;
}
