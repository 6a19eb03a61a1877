const ZIPF_EXPONENT = 1.1;

/** A hash of two numbers, which stands in for a seeded generator. */
export function mix(a: number, b: number): number {
  let hash = Math.imul(a + 1, 0x9e3779b1) ^ Math.imul(b + 1, 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 16), 0x7feb352d);
  hash = Math.imul(hash ^ (hash >>> 15), 0x846ca68b);
  return (hash ^ (hash >>> 16)) >>> 0;
}

/** The stacks of one window, and the samples of each. */
export interface Drawn {
  ranks: number[];
  counts: number[];
}

/** Draws ranks from Zipf's distribution, by a seeded generator and Walker's alias method. */
export class Zipf {
  private readonly keepBelow: Float64Array;
  private readonly alias: Int32Array;
  private readonly countOf: Uint16Array;
  private draws = 0;

  constructor(readonly size: number) {
    const weights = Float64Array.from({ length: size }, (_, rank) => (rank + 1) ** -ZIPF_EXPONENT);
    const mean = weights.reduce((total, weight) => total + weight) / size;
    this.keepBelow = weights.map((weight) => weight / mean);
    this.countOf = new Uint16Array(size);
    this.alias = Int32Array.from(weights.keys());
    const light = [...weights.keys()].filter((rank) => this.keepBelow[rank] < 1);
    const heavy = [...weights.keys()].filter((rank) => this.keepBelow[rank] >= 1);
    for (let rank = light.pop(); rank !== undefined && heavy.length > 0; rank = light.pop()) {
      const donor = heavy[heavy.length - 1];
      this.alias[rank] = donor;
      this.keepBelow[donor] -= 1 - this.keepBelow[rank];
      if (this.keepBelow[donor] < 1) light.push(heavy.pop() ?? donor);
    }
  }

  tally(samples: number): Drawn {
    const { size, keepBelow, alias, countOf } = this;
    // With no branch, so that the processor overlaps their loads.
    const drawn = new Int32Array(samples);
    for (let i = 0; i < samples; i++) {
      this.draws = (this.draws + 1) | 0;
      const rank = (mix(this.draws, 1) >>> 1) % size;
      const isKept = Number(mix(this.draws, 2) / 2 ** 32 < keepBelow[rank]);
      drawn[i] = isKept * rank + (1 - isKept) * alias[rank];
    }
    const ranks: number[] = [];
    for (let i = 0; i < samples; i++) if (countOf[drawn[i]]++ === 0) ranks.push(drawn[i]);
    const counts = ranks.map((rank) => countOf[rank]);
    for (const rank of ranks) countOf[rank] = 0;
    return { ranks, counts };
  }
}
