import { hash, randomBytes } from 'node:crypto';
import { DIGEST_WORDS } from '../../../profile/stack-id.ts';

const SLOTS = 1 << 19;
const SLOT_WORDS = 2 + DIGEST_WORDS;
const SECRET = randomBytes(16).toString('hex');

/** For all windows: two words of fingerprint, then a digest. A new function simply replaces the one in its slot. */
const table = new Int32Array(SLOTS * SLOT_WORDS);

/** Finds the digests of functions by a 64-bit fingerprint of their bytes in a file, with no decoding and no SHA-256. */
export class DigestCache {
  private readonly view: DataView;
  private readonly seeds: [number, number];
  private low = 0;
  private high = 0;

  /** Each user has secret seeds, so that none can craft a name that spoils the entry of another's. */
  constructor(bytes: Uint8Array, ownerUid: number) {
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    const seeds = hash('sha256', `${SECRET}${ownerUid}`, 'buffer');
    this.seeds = [seeds.readInt32LE(0), seeds.readInt32LE(4)];
  }

  /** Starts the fingerprint of a function. */
  begin(kindNumber: number): void {
    // In `low`, the text's first byte could cancel the kind.
    this.low = this.seeds[0];
    this.high = this.seeds[1] ^ kindNumber;
  }

  addText(start: number, end: number): void {
    const { view } = this;
    let { low, high } = this;
    // The words, then the bytes that remain, then the length.
    for (let at = start; at <= end; at += at + 4 <= end ? 4 : 1) {
      const last = at < end ? view.getUint8(at) : end - start;
      const word = at + 4 <= end ? view.getInt32(at, true) : last;
      low = Math.imul(low ^ word, 0x9e3779b1);
      low ^= low >>> 15;
      high = Math.imul(high + low, 0x85ebca6b);
      high ^= high >>> 13;
      low = (low + high) | 0;
    }
    this.low = low;
    this.high = high;
  }

  /** Copies the digest for the present fingerprint to `target`, if it is known. */
  load(target: Int32Array, offset: number): boolean {
    const slot = this.slot();
    if (table[slot] !== this.low || table[slot + 1] !== this.high) return false;
    for (let word = 0; word < DIGEST_WORDS; word++) target[offset + word] = table[slot + 2 + word];
    return true;
  }

  store(source: Int32Array, offset: number): void {
    const slot = this.slot();
    table[slot] = this.low;
    table[slot + 1] = this.high;
    for (let word = 0; word < DIGEST_WORDS; word++) table[slot + 2 + word] = source[offset + word];
  }

  private slot(): number {
    return (this.high & (SLOTS - 1)) * SLOT_WORDS;
  }
}
