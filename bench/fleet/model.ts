import type { LazyProfile } from '../../agent/host/stream/window.ts';
import type { FunctionInfo } from '../../profile/model.ts';
import { functionDigests, stackIdsByDigests } from '../../profile/stack-id.ts';

export const WINDOW_MS = 10_000;
export const PERIOD_NANOS = 10_000_000;
export const SAMPLES_A_WINDOW = 1000;
export const FUNCTIONS = 20_000;
const DEPTH = 80;
const TAIL_FRAMES = 5;
/** The 75 callers of a stack are one of 256 paths, which fork every nine frames. */
const PATH_BITS = 8;
const ZIPF_EXPONENT = 1.1;
const ID_BATCH = 100;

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

function addFrame(frames: number[], hash: number): void {
  frames.push((hash % FUNCTIONS) | 0, 20 + ((hash >>> 20) % 400));
}

const CALLERS = Array.from({ length: 2 ** PATH_BITS }, (_, path) => {
  const frames: number[] = [];
  for (let depth = 0; depth < DEPTH - TAIL_FRAMES; depth++) {
    addFrame(frames, mix(path % 2 ** Math.min(PATH_BITS, Math.floor(depth / 9)), depth));
  }
  return frames;
});

/** The frames of the stack with this rank, the same in every service. */
export function framesOf(rank: number): number[] {
  const frames = CALLERS[mix(rank, -1) & (CALLERS.length - 1)].slice();
  for (let depth = DEPTH - TAIL_FRAMES; depth < DEPTH; depth++) addFrame(frames, mix(rank, depth));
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
  private readonly digests: Int32Array;
  /** Two words for each rank so far. */
  private ids = new Int32Array(ID_BATCH * 2);
  private hashedCount = 0;
  private readonly countOf: Uint16Array;
  private nextNewRank: number;

  constructor(
    readonly name: string,
    readonly zipf: Zipf,
  ) {
    this.functions = Array.from({ length: FUNCTIONS }, (_, index) => functionAt(name, index));
    this.digests = functionDigests(this.functions);
    this.countOf = new Uint16Array(zipf.size);
    this.nextNewRank = zipf.size;
  }

  idsOf(ranks: number[]): Uint8Array {
    const ids = new Int32Array(ranks.length * 2);
    for (let i = 0; i < ranks.length; i++) {
      if (ranks[i] >= this.hashedCount) this.hashThrough(ranks[i]);
      ids[2 * i] = this.ids[2 * ranks[i]];
      ids[2 * i + 1] = this.ids[2 * ranks[i] + 1];
    }
    return new Uint8Array(ids.buffer);
  }

  /** Hashes the usual stacks, so that doing so does not pause a measurement. */
  prepare(): void {
    this.hashThrough(this.zipf.size);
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

  private hashThrough(rank: number): void {
    for (; this.hashedCount <= rank; this.hashedCount += ID_BATCH) {
      if ((this.hashedCount + ID_BATCH) * 2 > this.ids.length) {
        const larger = new Int32Array(this.ids.length * 2);
        larger.set(this.ids);
        this.ids = larger;
      }
      const stacks = Array.from({ length: ID_BATCH }, (_, offset) => framesOf(this.hashedCount + offset));
      this.ids.set(new Int32Array(stackIdsByDigests(this.digests, stacks).buffer), this.hashedCount * 2);
    }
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
