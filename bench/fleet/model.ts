import { StackFingerprint } from '../../agent/host/stream/fingerprints.ts';
import type { OutgoingWindow } from '../../agent/host/stream/window.ts';
import { chunksOf } from '../../profile/lists.ts';
import type { FunctionInfo } from '../../profile/model.ts';
import { withRoom } from '../../profile/pair-table.ts';
import { fingerprintsOf, sendable } from '../../test/fleet/windows.ts';
import { type Drawn, mix, Zipf } from '../zipf.ts';

export const WINDOW_MS = 10_000;
export const PERIOD_NANOS = 10_000_000;
export const SAMPLES_A_WINDOW = 1000;
export const FUNCTIONS = 20_000;
const DEPTH = 80;
const TAIL_FRAMES = 5;
/** The 75 callers of a stack are one of 256 paths, which fork every nine frames. */
const PATH_BITS = 8;

export type WindowContent = Pick<OutgoingWindow, 'profile' | 'type' | 'period'>;

/** Makes up the windows of a service's JVMs. */
export interface ServiceModel {
  name: string;
  version: string;
  types: string[];
  nextWindow(type: string): WindowContent;
}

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

/** Those of every service, since each one's numbers are kept apart. */
const FUNCTION_FINGERPRINTS = fingerprintsOf(Array.from({ length: FUNCTIONS }, (_, index) => functionAt('', index)));
let rankFingerprints = new Int32Array();
let fingerprintedRanks = 0;

function fingerprintThrough(rank: number): void {
  rankFingerprints = withRoom(rankFingerprints, 2 * rank + 2);
  for (; fingerprintedRanks <= rank; fingerprintedRanks++) {
    const frames = framesOf(fingerprintedRanks);
    const { low, high } = new StackFingerprint(FUNCTION_FINGERPRINTS).addAll(frames, 0, frames.length);
    rankFingerprints.set([low, high], 2 * fingerprintedRanks);
  }
}

/** A made-up service. No two have a function name in common. */
export class SyntheticService implements ServiceModel {
  readonly version = '1.4.2';
  readonly types = ['cpu'];
  private nextNewRank: number;

  constructor(
    readonly name: string,
    readonly zipf: Zipf,
  ) {
    this.nextNewRank = zipf.size;
  }

  /** Not kept: a heap of all services' names would slow the generator. */
  allFunctions(): FunctionInfo[] {
    return Array.from({ length: FUNCTIONS }, (_, index) => this.functionAt(index));
  }

  /** Fingerprints the usual stacks, so that doing so does not pause a measurement. */
  prepare(): void {
    fingerprintThrough(this.zipf.size);
  }

  /** About 500 distinct stacks. With `hasNewStack`, one of them (0.2%) has never been seen. */
  draw(hasNewStack: boolean): Drawn {
    const { ranks, counts } = this.zipf.tally(SAMPLES_A_WINDOW - Number(hasNewStack));
    if (hasNewStack) {
      ranks.push(this.nextNewRank++);
      counts.push(1);
    }
    return { ranks, counts };
  }

  nextWindow(): WindowContent {
    return this.contentOf(this.draw(true));
  }

  /** Frames are made only for the stacks that must be sent. */
  contentOf({ ranks, counts }: Drawn): WindowContent {
    const stackFingerprints = new Int32Array(2 * ranks.length);
    for (let i = 0; i < ranks.length; i++) {
      if (ranks[i] >= fingerprintedRanks) fingerprintThrough(ranks[i]);
      stackFingerprints[2 * i] = rankFingerprints[2 * ranks[i]];
      stackFingerprints[2 * i + 1] = rankFingerprints[2 * ranks[i] + 1];
    }
    const profile = {
      counts,
      weights: counts.map((count) => count * PERIOD_NANOS),
      stacks: { at: (position: number): number[] => framesOf(ranks[position]) },
      functions: { at: (index: number): FunctionInfo => this.functionAt(index) },
      tags: [],
      stackFingerprints,
      functionFingerprints: FUNCTION_FINGERPRINTS,
      heldBytes: 0,
    };
    return { profile, type: 'cpu', period: PERIOD_NANOS };
  }

  /** A few stacks that hold every function. Ingest learns from them what it would have from the usual stacks. */
  everyFunction(): WindowContent {
    const indexes = Array.from({ length: FUNCTIONS }, (_, index) => index);
    const stacks = Array.from(chunksOf(indexes, DEPTH), (chunk) => chunk.flatMap((index) => [index, 1]));
    const counts = stacks.map(() => 1);
    const profile = { functions: this.allFunctions(), stacks, counts, weights: counts.map(() => PERIOD_NANOS) };
    return { profile: sendable(profile, FUNCTION_FINGERPRINTS), type: 'cpu', period: PERIOD_NANOS };
  }

  functionAt(index: number): FunctionInfo {
    return functionAt(this.name, index);
  }
}

export function servicesOf({ services, stacks }: FleetShape): SyntheticService[] {
  const zipf = new Zipf(stacks);
  return services.map((_, index) => new SyntheticService(`service${index}`, zipf));
}

export function labelsOf(
  { name, version }: Pick<ServiceModel, 'name' | 'version'>,
  jvm: number,
): Record<string, string> {
  const pod = `${name}-${jvm}`;
  return {
    env: 'prod',
    version,
    sampling_mode: 'async',
    java_version: '21.0.7',
    instance: `${pod}-4f1c`,
    pod,
    pid: '1',
  };
}
