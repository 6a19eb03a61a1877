import { mix } from '../../profile/pair-table.ts';

const SLOT_WORDS = 4;
const WAYS = 8;
const BUCKET_WORDS = SLOT_WORDS * WAYS;
const BUCKET_BYTES = BUCKET_WORDS * 4;
const FIRST_BUCKETS = 1 << 12;
/** It doubles at this many entries a bucket, when few buckets have overflowed. */
const GROWTH_LOAD = 2.5;

/**
 * A bounded cache from a scope and a pair of 32-bit words to a number that is not 0. A bucket has its
 * slots in order of use, so the pairs that are seen once make way for those that recur.
 */
export class NumberCache {
  /** Each slot: the pair, the scope, the number. */
  private words: Int32Array;
  private additions = 0;
  private lastScope = 0;

  constructor(private readonly maxBytes: number) {
    const buckets = Math.min(FIRST_BUCKETS, 2 ** Math.floor(Math.log2(Math.max(1, maxBytes / BUCKET_BYTES))));
    this.words = new Int32Array(buckets * BUCKET_WORDS);
  }

  /** A scope that holds nothing yet. To forget what one holds is to stop using it. */
  newScope(): number {
    return ++this.lastScope;
  }

  /** The pair's number, or 0. */
  get(scope: number, first: number, second: number): number {
    const { words } = this;
    const bucket = this.bucketOf(scope, first, second);
    for (let slot = bucket; slot < bucket + BUCKET_WORDS && words[slot + 2] !== 0; slot += SLOT_WORDS) {
      if (words[slot] !== first || words[slot + 1] !== second || words[slot + 2] !== scope) continue;
      const number = words[slot + 3];
      if (slot > bucket) this.putFirst(bucket, slot, scope, first, second, number);
      return number;
    }
    return 0;
  }

  /** A pair that has a number keeps it. */
  set(scope: number, first: number, second: number, number: number): void {
    if (this.get(scope, first, second) !== 0) return;
    const { length, byteLength } = this.words;
    if (++this.additions > (length / BUCKET_WORDS) * GROWTH_LOAD && byteLength * 2 <= this.maxBytes) this.grow();
    this.add(scope, first, second, number);
  }

  private add(scope: number, first: number, second: number, number: number): void {
    const bucket = this.bucketOf(scope, first, second);
    this.putFirst(bucket, bucket + BUCKET_WORDS - SLOT_WORDS, scope, first, second, number);
  }

  private grow(): void {
    const old = this.words;
    this.words = new Int32Array(old.length * 2);
    for (let slot = old.length - SLOT_WORDS; slot >= 0; slot -= SLOT_WORDS) {
      if (old[slot + 2] !== 0) this.add(old[slot + 2], old[slot], old[slot + 1], old[slot + 3]);
    }
  }

  private bucketOf(scope: number, first: number, second: number): number {
    return (mix(first + Math.imul(scope, 0x632be5ab), second) << 5) & (this.words.length - 1);
  }

  private putFirst(bucket: number, freed: number, scope: number, first: number, second: number, number: number): void {
    const { words } = this;
    for (let word = freed - 1; word >= bucket; word--) words[word + SLOT_WORDS] = words[word];
    words[bucket] = first;
    words[bucket + 1] = second;
    words[bucket + 2] = scope;
    words[bucket + 3] = number;
  }
}
