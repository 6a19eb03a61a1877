import { LRUCache } from 'lru-cache';
import { mix } from '../../profile/pair-table.ts';
import type { Nodes } from '../codecs/stack-blob.ts';

const SLOT_WORDS = 4;
const WAYS = 8;
const BUCKET_WORDS = SLOT_WORDS * WAYS;
const BUCKET_BYTES = BUCKET_WORDS * 4;
const FIRST_BUCKETS = 1 << 12;
/** It doubles at this many entries a bucket, when few buckets have overflowed. */
const GROWTH_LOAD = 2.5;
const PAGE_BITS = 10;
const PAGE_NODES = 1 << PAGE_BITS;

/**
 * A bounded cache from a scope and a pair of 32-bit words to a number that is not 0. A bucket has its
 * slots in order of use, so the pairs that are seen once make way for those that recur.
 */
export class NumberCache {
  readonly nodes: NodeCache;
  /** Each slot: the pair, the scope, the number. */
  private words: Int32Array;
  private additions = 0;
  /** Keeps the compiler from dropping the loads. */
  prefetched = 0;
  private lastScope = 0;

  constructor(private readonly maxBytes: number) {
    const buckets = Math.min(FIRST_BUCKETS, 2 ** Math.floor(Math.log2(Math.max(1, maxBytes / BUCKET_BYTES))));
    this.words = new Int32Array(buckets * BUCKET_WORDS);
    this.nodes = new NodeCache(this, maxBytes / 4);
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

  /** Loads the pair's bucket into the processor's cache. Many such loads overlap, where those of `get` wait in turn. */
  prefetch(scope: number, first: number, second: number): void {
    this.prefetched ^= this.words[this.bucketOf(scope, first, second)];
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

/**
 * A bounded cache of the nodes of prefix trees. Most nodes are numbered right after their parent, and those take only
 * the four bytes of their frame, in pages of consecutive nodes. Any other is a pair of parent and frame in `pairs`.
 */
class NodeCache {
  private readonly pages: LRUCache<number, Int32Array>;

  constructor(
    private readonly pairs: NumberCache,
    pageBytes: number,
  ) {
    this.pages = new LRUCache({ max: Math.ceil(pageBytes / (4 * PAGE_NODES)) });
  }

  /** The number of a child, or 0. Frames are above 0. */
  get(scope: number, parent: number, frame: number): number {
    const isNext = frame > 0 && this.pages.get(pageKey(scope, parent))?.[parent % PAGE_NODES] === frame;
    return isNext ? parent + 1 : this.pairs.get(scope, parent, frame);
  }

  add(scope: number, { first, parents, frames }: Nodes): void {
    let page: Int32Array | undefined;
    for (let i = 0; i < parents.length; i++) {
      const before = first + i - 1;
      if (!page || before % PAGE_NODES === 0) {
        page = this.pages.get(pageKey(scope, before)) ?? new Int32Array(PAGE_NODES);
        this.pages.set(pageKey(scope, before), page);
      }
      if (parents[i] === before) page[before % PAGE_NODES] = frames[i];
      else this.pairs.set(scope, parents[i], frames[i], first + i);
    }
  }
}

function pageKey(scope: number, node: number): number {
  return scope * 2 ** (30 - PAGE_BITS) + (node >> PAGE_BITS);
}
