type NumberArray = Int32Array | Uint32Array | Float64Array;

/** `array` if it can hold `length` items, else a longer copy. */
export function withRoom<Items extends NumberArray>(array: Items, length: number): Items {
  if (length <= array.length) return array;
  const longer = new (array.constructor as new (length: number) => Items)(Math.ceil(length * 1.4) + 16);
  longer.set(array);
  return longer;
}

function hash(first: number, second: number): number {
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

  get bytes(): number {
    return this.firsts.byteLength + this.seconds.byteLength + this.slots.byteLength;
  }

  /** The pair's number, or -1. */
  find(first: number, second: number): number {
    return this.slots[this.slotOf(first, second)] - 1;
  }

  intern(first: number, second: number): number {
    const slot = this.slotOf(first, second);
    if (this.slots[slot] !== 0) return this.slots[slot] - 1;
    const number = this.size++;
    if (number === this.firsts.length) {
      this.firsts = withRoom(this.firsts, this.size);
      this.seconds = withRoom(this.seconds, this.size);
    }
    this.firsts[number] = first;
    this.seconds[number] = second;
    this.slots[slot] = number + 1;
    if (this.size > this.slots.length * 0.7) this.rehash();
    return number;
  }

  private slotOf(first: number, second: number): number {
    const { slots, firsts, seconds } = this;
    const mask = slots.length - 1;
    for (let slot = hash(first, second) & mask; ; slot = (slot + 1) & mask) {
      const number = slots[slot] - 1;
      if (number < 0 || (seconds[number] === second && firsts[number] === first)) return slot;
    }
  }

  private rehash(): void {
    const slots = new Int32Array(this.slots.length * 2);
    const mask = slots.length - 1;
    for (let number = 0; number < this.size; number++) {
      let slot = hash(this.firsts[number], this.seconds[number]) & mask;
      while (slots[slot] !== 0) slot = (slot + 1) & mask;
      slots[slot] = number + 1;
    }
    this.slots = slots;
  }
}
