import type { LazyProfile } from '../../agent/host/stream/window.ts';
import type { FunctionInfo } from '../../profile/model.ts';
import { stackIds } from '../../profile/stack-id.ts';

export const WINDOW_MS = 10_000;
export const PERIOD_NANOS = 10_000_000;
export const SAMPLES_A_WINDOW = 1000;
export const FUNCTIONS = 20_000;
const DEPTH = 80;
const TAIL_FRAMES = 5;
/** The 75 callers of a stack are one of 256 paths, which fork every nine frames. */
const PATH_BITS = 8;
const ZIPF_EXPONENT = 1.1;
const ID_BATCH = 10_000;

export interface FleetShape {
  /** JVMs in each service. */
  services: number[];
  stacks: number;
}

export const REFERENCE_FLEET: FleetShape = {
  services: [1000, 600, 500, 400, 350, 300, 250, 250, 200, 200, 150, 150, 125, 125, 100, 100, 75, 50, 50, 25],
  stacks: 200_000,
};
export const QUICK_FLEET: FleetShape = { services: [60, 30, 10], stacks: 20_000 };

function mix(a: number, b: number): number {
  let hash = Math.imul(a + 1, 0x9e3779b1) ^ Math.imul(b + 1, 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 16), 0x7feb352d);
  hash = Math.imul(hash ^ (hash >>> 15), 0x846ca68b);
  return (hash ^ (hash >>> 16)) >>> 0;
}

/** The frames of the stack with this rank, the same in every service. */
export function framesOf(rank: number): number[] {
  const path = mix(rank, -1) % 2 ** PATH_BITS;
  const frames: number[] = [];
  for (let depth = 0; depth < DEPTH; depth++) {
    const forks = Math.min(PATH_BITS, Math.floor(depth / 9));
    const hash = depth < DEPTH - TAIL_FRAMES ? mix(path % 2 ** forks, depth) : mix(rank, depth);
    frames.push(hash % FUNCTIONS, 20 + ((hash >>> 20) % 400));
  }
  return frames;
}

/** Draws ranks from Zipf's distribution, by a seeded generator and Walker's alias method. */
export class Zipf {
  private readonly keepBelow: Float64Array;
  private readonly alias: Int32Array;
  private draws = 0;

  constructor(readonly size: number) {
    const weights = Float64Array.from({ length: size }, (_, rank) => (rank + 1) ** -ZIPF_EXPONENT);
    const mean = weights.reduce((total, weight) => total + weight) / size;
    this.keepBelow = weights.map((weight) => weight / mean);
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

  next(): number {
    this.draws = (this.draws + 1) | 0;
    const rank = mix(this.draws, 1) % this.size;
    return mix(this.draws, 2) / 2 ** 32 < this.keepBelow[rank] ? rank : this.alias[rank];
  }
}

const WORDS =
  'order cart price stock route session token cache index query batch event ledger report quote claim'.split(' ');
const VERBS =
  'load save find apply merge check build parse write resolve convert collect handle update render select'.split(' ');
const ROLES = 'Service Repository Mapper Handler Builder Validator Codec Factory'.split(' ');

function functionAt(service: string, index: number): FunctionInfo {
  const pick = (words: string[], seed: number, salt: number): string => words[mix(seed, salt) % words.length];
  const capital = (word: string): string => word[0].toUpperCase() + word.slice(1);
  const owner = index >> 3;
  const className = `${capital(pick(WORDS, owner, 1))}${capital(pick(WORDS, owner, 2))}${pick(ROLES, owner, 3)}${owner}`;
  const method = `${VERBS[(index + owner) % VERBS.length]}${capital(pick(WORDS, index, 4))}`;
  const name = `com.example.${service}.${pick(WORDS, owner, 5)}.${pick(WORDS, owner, 6)}.${className}.${method}`;
  return { name, file: `${className}.java`, kind: 'java' };
}

/** The stacks of one window, and the samples of each. */
export interface Drawn {
  ranks: number[];
  counts: number[];
}

/** A made-up service. No two have a function name in common. */
export class SyntheticService {
  readonly functions: FunctionInfo[];
  private readonly idBatches: BigInt64Array[] = [];
  private readonly countOf: Uint16Array;
  private nextNewRank: number;

  constructor(
    readonly name: string,
    readonly zipf: Zipf,
  ) {
    this.functions = Array.from({ length: FUNCTIONS }, (_, index) => functionAt(name, index));
    this.countOf = new Uint16Array(zipf.size);
    this.nextNewRank = zipf.size;
  }

  idsOf(ranks: number[]): Uint8Array {
    const ids = new BigInt64Array(ranks.length);
    for (let i = 0; i < ranks.length; i++) ids[i] = this.idBatch(Math.floor(ranks[i] / ID_BATCH))[ranks[i] % ID_BATCH];
    return new Uint8Array(ids.buffer);
  }

  /** Hashes the stacks that are yet to appear, so that doing so does not pause a measurement. */
  prepare(newStacks: number): void {
    for (let batch = 0; batch * ID_BATCH < this.nextNewRank + newStacks; batch++) this.idBatch(batch);
  }

  /** About 500 distinct stacks. With `hasNewStack`, one of them (0.2%) has never been seen. */
  draw(hasNewStack: boolean): Drawn {
    const ranks: number[] = [];
    for (let sample = hasNewStack ? 1 : 0; sample < SAMPLES_A_WINDOW; sample++) {
      const rank = this.zipf.next();
      if (this.countOf[rank]++ === 0) ranks.push(rank);
    }
    const counts = ranks.map((rank) => this.countOf[rank]);
    for (const rank of ranks) this.countOf[rank] = 0;
    return hasNewStack ? { ranks: [...ranks, this.nextNewRank++], counts: [...counts, 1] } : { ranks, counts };
  }

  /** Frames are made only for the stacks that ingest asks for. */
  profileOf({ ranks, counts }: Drawn): { profile: LazyProfile; ids: Uint8Array } {
    const stacks = { at: (position: number): number[] => framesOf(ranks[position]) };
    const weights = counts.map((count) => count * PERIOD_NANOS);
    return { profile: { functions: this.functions, stacks, counts, weights }, ids: this.idsOf(ranks) };
  }

  private idBatch(batch: number): BigInt64Array {
    this.idBatches[batch] ??= new BigInt64Array(
      stackIds({
        functions: this.functions,
        stacks: Array.from({ length: ID_BATCH }, (_, offset) => framesOf(batch * ID_BATCH + offset)),
      }).buffer,
    );
    return this.idBatches[batch];
  }
}

export function servicesOf({ services, stacks }: FleetShape): SyntheticService[] {
  const zipf = new Zipf(stacks);
  return services.map((_, index) => new SyntheticService(`service${index}`, zipf));
}

export function labelsOf(service: string, jvm: number): Record<string, string> {
  const pod = `${service}-${jvm}`;
  return {
    env: 'prod',
    version: '1.4.2',
    sampling_mode: 'async',
    java_version: '21.0.7',
    instance: `${pod}-4f1c`,
    pod,
    pid: '1',
  };
}
