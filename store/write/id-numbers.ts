const SLOT_WORDS = 4;
const WAYS = 4;
const BUCKET_WORDS = SLOT_WORDS * WAYS;

/**
 * A fixed-size cache from a scope and the 64-bit id of a stack or a function to its number. A bucket is one cache line of four slots, in order of
 * use, so the ids that are seen once make way for those that recur.
 */
export class IdNumbers {
  /** Each slot: the id's two halves, the scope, the number. Pages take memory only once touched. */
  private readonly words: Int32Array;
  private readonly bucketCount: number;
  private lastScope = 0;

  constructor(bytes: number) {
    this.bucketCount = Math.max(1, Math.floor(bytes / (BUCKET_WORDS * 4)));
    this.words = new Int32Array(this.bucketCount * BUCKET_WORDS);
  }

  /** A scope that holds nothing yet. To forget a service or a day is to stop using its scope. */
  newScope(): number {
    return ++this.lastScope;
  }

  /** The id's number, or -1. */
  get(scope: number, low: number, high: number): number {
    const { words } = this;
    const bucket = this.bucketOf(scope, low);
    for (let slot = bucket; slot < bucket + BUCKET_WORDS; slot += SLOT_WORDS) {
      if (words[slot] !== low || words[slot + 1] !== high || words[slot + 2] !== scope) continue;
      const number = words[slot + 3];
      if (slot > bucket) this.putFirst(bucket, slot, scope, low, high, number);
      return number;
    }
    return -1;
  }

  /** The numbers of many ids, which start every `stride` words. */
  getAll(scope: number, ids: Int32Array, stride: number): Int32Array {
    const numbers = new Int32Array(ids.length / stride);
    // Nothing here waits for the load before it, so the processor fetches many buckets at once.
    for (let i = 0; i < numbers.length; i++) numbers[i] = this.words[this.bucketOf(scope, ids[i * stride])];
    for (let i = 0; i < numbers.length; i++) numbers[i] = this.get(scope, ids[i * stride], ids[i * stride + 1]);
    return numbers;
  }

  set(scope: number, low: number, high: number, number: number): void {
    if (this.get(scope, low, high) >= 0) return;
    const bucket = this.bucketOf(scope, low);
    this.putFirst(bucket, bucket + BUCKET_WORDS - SLOT_WORDS, scope, low, high, number);
  }

  private bucketOf(scope: number, low: number): number {
    return (((low ^ Math.imul(scope, 0x9e3779b1)) >>> 1) % this.bucketCount) * BUCKET_WORDS;
  }

  private putFirst(bucket: number, freed: number, scope: number, low: number, high: number, number: number): void {
    const { words } = this;
    for (let word = freed - 1; word >= bucket; word--) words[word + SLOT_WORDS] = words[word];
    words[bucket] = low;
    words[bucket + 1] = high;
    words[bucket + 2] = scope;
    words[bucket + 3] = number;
  }
}
