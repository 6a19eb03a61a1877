type NumberArray = Uint16Array | Int32Array | Uint32Array | Float64Array;

/** `array` if it can hold `length` items, else a longer copy. */
export function withRoom<Items extends NumberArray>(array: Items, length: number): Items {
  if (length <= array.length) return array;
  const longer = new (array.constructor as new (length: number) => Items)(
    Math.ceil(length * (length < 1e6 ? 2 : 1.3)) + 16,
  );
  longer.set(array);
  return longer;
}

/** A hash of two 32-bit words. */
export function mix(first: number, second: number): number {
  const mixed = Math.imul(first, 0x9e3779b1) + second;
  const spread = Math.imul(mixed ^ (mixed >>> 15), 0x85ebca6b);
  return spread ^ (spread >>> 13);
}

/** Numbers distinct pairs of 32-bit integers from 0, in order of arrival, at about 16 bytes a pair. */
export class PairTable {
  firsts = new Int32Array(16);
  seconds = new Int32Array(16);
  size = 0;
  /** Open addressing; a slot holds a pair's number plus one. */
  private slots = new Int32Array(32);
  /** The slots hold the pairs before this one. */
  private hashedCount = 0;

  get bytes(): number {
    return this.firsts.byteLength + this.seconds.byteLength + this.slots.byteLength;
  }

  intern(first: number, second: number): number {
    const slot = this.slotOf(first, second);
    if (this.slots[slot] !== 0) return this.slots[slot] - 1;
    this.slots[slot] = ++this.hashedCount;
    return this.append(first, second);
  }

  /** The pair's number, or -1. */
  find(first: number, second: number): number {
    const slot = this.slotOf(first, second);
    return this.slots[slot] - 1;
  }

  /** Adds a pair that is known to be new. Nothing is hashed until the next `intern`, which may never come. */
  append(first: number, second: number): number {
    const number = this.size++;
    if (number === this.firsts.length) {
      this.firsts = withRoom(this.firsts, this.size);
      this.seconds = withRoom(this.seconds, this.size);
    }
    this.firsts[number] = first;
    this.seconds[number] = second;
    return number;
  }

  /** The slot that holds the pair, or the empty one where it would go. */
  private slotOf(first: number, second: number): number {
    if (this.hashedCount < this.size || this.size > this.slots.length * 0.7) this.rehash();
    const { slots, firsts, seconds } = this;
    const mask = slots.length - 1;
    let slot = mix(first, second) & mask;
    for (; slots[slot] !== 0; slot = (slot + 1) & mask) {
      const number = slots[slot] - 1;
      if (seconds[number] === second && firsts[number] === first) break;
    }
    return slot;
  }

  private rehash(): void {
    const slots = new Int32Array(2 ** Math.ceil(Math.log2(this.size * 1.5 + 16)));
    const mask = slots.length - 1;
    for (let number = 0; number < this.size; number++) {
      let slot = mix(this.firsts[number], this.seconds[number]) & mask;
      while (slots[slot] !== 0) slot = (slot + 1) & mask;
      slots[slot] = number + 1;
    }
    this.slots = slots;
    this.hashedCount = this.size;
  }
}
