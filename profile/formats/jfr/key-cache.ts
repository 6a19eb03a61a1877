const MAX_SLOT_BITS = 16;
const SLOT_LENGTH = 4;

/**
 * Remembers an index for up to three keys of constants. Each set of keys has one slot, which it takes from any other, so
 * a look-up touches one line of the processor's cache, and memory is bounded whatever a file holds.
 */
export class KeyCache {
  /** Three keys, and their index plus one. */
  private readonly slots: Float64Array;
  private readonly shift: number;

  constructor(expectedSize: number) {
    const bits = Math.min(MAX_SLOT_BITS, 32 - Math.clz32(expectedSize | 1));
    this.slots = new Float64Array(SLOT_LENGTH << bits);
    this.shift = 32 - bits;
  }

  /** -1 if the keys are not here. */
  get(first: number, second: number, third: number): number {
    const { slots } = this;
    const at = this.slotOf(first, second, third);
    return slots[at] === first && slots[at + 1] === second && slots[at + 2] === third ? (slots[at + 3] | 0) - 1 : -1;
  }

  set(first: number, second: number, third: number, index: number): void {
    // Larger keys are rounded, so two of them could look alike.
    if (Math.max(first, second, third) > Number.MAX_SAFE_INTEGER) return;
    const { slots } = this;
    const at = this.slotOf(first, second, third);
    slots[at] = first;
    slots[at + 1] = second;
    slots[at + 2] = third;
    slots[at + 3] = index + 1;
  }

  private slotOf(first: number, second: number, third: number): number {
    const hash = Math.imul(first, 0x9e3779b1) ^ Math.imul(second, 0x85ebca6b) ^ Math.imul(third, 0xc2b2ae35);
    return (Math.imul(hash ^ (hash >>> 16), 0x7feb352d) >>> this.shift) * SLOT_LENGTH;
  }
}
