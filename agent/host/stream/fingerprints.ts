import { hash, randomBytes } from 'node:crypto';
import type { FunctionInfo, Stack } from '../../../profile/model.ts';

// A fingerprint is two words, and means something only in this process. All are seeded with secrets, so that no JVM can
// craft a name or a stack that passes for another's.
const SECRET = randomBytes(16).toString('hex');
const [LINE_LOW, LINE_HIGH, DEPTH_LOW, DEPTH_HIGH] = Array.from({ length: 4 }, () => randomBytes(4).readInt32LE() | 1);
const SLOT_WORDS = 4;
/** Four slots, which is a line of the processor's cache. */
const BUCKET_WORDS = 4 * SLOT_WORDS;

/** Slow, and beyond anyone's guessing. */
export function secretFingerprint(text: string): [low: number, high: number] {
  const digest = hash('sha256', SECRET + text, 'buffer');
  return [digest.readInt32LE(0), digest.readInt32LE(4)];
}

export function functionFingerprint({ kind, name, file }: FunctionInfo): [low: number, high: number] {
  return secretFingerprint(`${kind}\0${name}\0${file}`);
}

function frameWord(functionWord: number, line: number, lineFactor: number, depth: number, depthFactor: number): number {
  let mixed = (functionWord + Math.imul(line, lineFactor) + Math.imul(depth, depthFactor)) | 0;
  mixed = Math.imul(mixed ^ (mixed >>> 16), 0x7feb352d);
  mixed = Math.imul(mixed ^ (mixed >>> 15), 0x846ca68b);
  return mixed ^ (mixed >>> 16);
}

/** A stack's fingerprint is the sum of its frames', so taking off the leaf's gives its caller's. */
export class StackFingerprint {
  /** `functions` has the fingerprint of each function. */
  constructor(
    private readonly functions: Int32Array,
    public low = 0,
    public high = 0,
  ) {}

  /** Adds a frame, or with a `sign` of -1 takes it off. The root's depth is 0. */
  add(functionIndex: number, line: number, depth: number, sign = 1): this {
    const { functions } = this;
    const low = frameWord(functions[2 * functionIndex], line, LINE_LOW, depth, DEPTH_LOW);
    const high = frameWord(functions[2 * functionIndex + 1], line, LINE_HIGH, depth, DEPTH_HIGH);
    this.low = (this.low + Math.imul(sign, low)) | 0;
    this.high = (this.high + Math.imul(sign, high)) | 0;
    return this;
  }

  /** Adds the frames from the offset `root` in a stack to `end`. */
  addAll(stack: Stack, root: number, end: number): this {
    const { functions } = this;
    let { low, high } = this;
    for (let at = root, depth = 0; at < end; at += 2, depth++) {
      low = (low + frameWord(functions[2 * stack[at]], stack[at + 1], LINE_LOW, depth, DEPTH_LOW)) | 0;
      high = (high + frameWord(functions[2 * stack[at] + 1], stack[at + 1], LINE_HIGH, depth, DEPTH_HIGH)) | 0;
    }
    this.low = low;
    this.high = high;
    return this;
  }
}

/** Keeps two words for each fingerprint, in a fixed space. Those that were not used lately make room. */
export class FingerprintCache {
  /** In each slot a fingerprint, then its two words. A bucket's slots are in the order of their last use. */
  readonly words: Int32Array;
  private readonly bucketMask: number;
  private prefetched = 0;

  /** `slots` is a power of two, from 4. Each takes 16 bytes. */
  constructor(slots: number) {
    this.words = new Int32Array(slots * SLOT_WORDS);
    this.bucketMask = this.words.length - BUCKET_WORDS;
  }

  /** Where the fingerprint's two words are until the next call, or 0. */
  find(low: number, high: number): number {
    const { words } = this;
    const bucket = low & this.bucketMask;
    for (let slot = bucket; slot < bucket + BUCKET_WORDS; slot += SLOT_WORDS) {
      if (words[slot] !== low || words[slot + 1] !== high) continue;
      if (slot > bucket) this.putFirst(slot, low, high, words[slot + 2], words[slot + 3]);
      return bucket + 2;
    }
    return 0;
  }

  /** Brings a bucket into the processor's cache. In a loop with no branch, the waits for memory overlap. */
  prefetch(low: number): void {
    this.prefetched = this.words[low & this.bucketMask] ^ this.prefetched;
  }

  set(low: number, high: number, first: number, second: number): void {
    const bucket = low & this.bucketMask;
    this.putFirst(this.find(low, high) ? bucket : bucket + BUCKET_WORDS - SLOT_WORDS, low, high, first, second);
  }

  private putFirst(freedSlot: number, low: number, high: number, first: number, second: number): void {
    const { words } = this;
    const bucket = freedSlot & -BUCKET_WORDS;
    for (let at = freedSlot - 1; at >= bucket; at--) words[at + SLOT_WORDS] = words[at];
    words[bucket] = low;
    words[bucket + 1] = high;
    words[bucket + 2] = first;
    words[bucket + 3] = second;
  }
}

let lastScope = 0;

/** Numbers by fingerprint, in a cache that it shares with others whose numbers it never sees. It may forget any. */
export class CachedNumbers {
  private readonly scope = ++lastScope | 0;
  private readonly salt = Math.imul(this.scope, 0x9e3779b1);

  constructor(private readonly cache: FingerprintCache) {}

  /** 0 if it has none. */
  get(low: number, high: number): number {
    const { cache } = this;
    const at = cache.find(low ^ this.salt, high);
    return at > 0 && cache.words[at] === this.scope ? cache.words[at + 1] : 0;
  }

  prefetch(low: number): void {
    this.cache.prefetch(low ^ this.salt);
  }

  set(low: number, high: number, number: number): void {
    this.cache.set(low ^ this.salt, high, this.scope, number);
  }
}
