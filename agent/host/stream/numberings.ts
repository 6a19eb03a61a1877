import type { Numbers } from '../../../proto/gen/fleetflame/v1/ingest_pb.ts';
import { CachedNumbers, FingerprintCache } from './fingerprints.ts';

const MAX_SERVICES = 4096;
/** A backlog may span days, and each day has its own. */
const MAX_NUMBERINGS_A_SERVICE = 4;
const DEFAULT_SLOTS = 1 << 21;

/** The numbers that one ingest process gave to the functions and stacks of one service and day. */
export interface Numbering {
  id: bigint;
  fromMs: number;
  toMs: number;
  numbers: CachedNumbers;
}

/** The fingerprints of what a message brought, in its order: those of its functions, and of the path to each frame. */
export interface SentFingerprints {
  functions: Int32Array;
  frames: Int32Array;
}

function learnRuns(numbers: CachedNumbers, runs: number[], parts: Int32Array[]): void {
  for (const words of parts) for (let at = 0; at < words.length; at += 2) numbers.prefetch(words[at]);
  let part = 0;
  let at = 0;
  let number = 0;
  for (let run = 0; run + 2 < runs.length; run += 3) {
    at += 2 * runs[run];
    number += runs[run + 1];
    for (const end = number + runs[run + 2]; number < end; number++, at += 2) {
      while (part < parts.length && at >= parts[part].length) at -= parts[part++].length;
      if (part === parts.length || at < 0) return;
      numbers.set(parts[part][at], parts[part][at + 1], number);
    }
  }
}

/** What a daemon knows of the server's numbers. It outlasts streams. To forget a number costs only a longer message. */
export class Numberings {
  /** Both in the order of their last use, the numberings newest first and the services newest last. */
  private readonly byService = new Map<string, Numbering[]>();
  private readonly cache: FingerprintCache;

  constructor(slots = DEFAULT_SLOTS) {
    this.cache = new FingerprintCache(slots);
  }

  find(service: string, startMs: number): Numbering | undefined {
    return this.byService.get(service)?.find(({ fromMs, toMs }) => startMs >= fromMs && startMs < toMs);
  }

  /** Takes in the numbers for the messages of a window. */
  learn(service: string, given: Numbers, sent: SentFingerprints[]): void {
    if (given.numbering === 0n) return;
    const known = this.byService.get(service) ?? [];
    const numbering = known.find(({ id }) => id === given.numbering) ?? {
      id: given.numbering,
      fromMs: Number(given.fromUnixMs),
      toMs: Number(given.toUnixMs),
      numbers: new CachedNumbers(this.cache),
    };
    const others = known.filter((other) => other !== numbering).slice(0, MAX_NUMBERINGS_A_SERVICE - 1);
    this.byService.delete(service);
    this.byService.set(service, [numbering, ...others]);
    if (this.byService.size > MAX_SERVICES) this.byService.delete(this.byService.keys().next().value ?? '');
    const functions = sent.map((message) => message.functions);
    const frames = sent.map((message) => message.frames);
    learnRuns(numbering.numbers, given.functionRuns, functions);
    learnRuns(numbering.numbers, given.stackRuns, frames);
  }

  forget(service: string, numberingId: bigint): void {
    const rest = this.byService.get(service)?.filter(({ id }) => id !== numberingId);
    if (rest) this.byService.set(service, rest);
  }
}
