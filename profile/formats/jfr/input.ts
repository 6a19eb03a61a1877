import { UserError } from '../../errors.ts';
import { MAX_NAME_LENGTH } from '../../model.ts';
import { decodeModifiedUtf8 } from './modified-utf8.ts';

/** A key into a constant pool. Keys are any 64-bit numbers; those past 2^53 are told apart by their bytes. */
export type Key = number | string;

const [NULL, EMPTY, POOLED, UTF_8, UTF_16, LATIN_1] = [0, 1, 2, 3, 4, 5];
/** Enough for any name that is kept, in any encoding. */
const MAX_TEXT_BYTES = 4 * MAX_NAME_LENGTH;

/** A cursor over a recording. Positions count from the start of the file, so that errors can name them. */
export class JfrInput {
  readonly bytes: Buffer;

  constructor(
    bytes: Uint8Array,
    public position: number,
    public end: number,
  ) {
    this.bytes = Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  damaged(): UserError {
    return new UserError(`it is damaged at byte ${this.position}. Copy or record it again`);
  }

  byte(): number {
    if (this.position >= this.end) throw this.damaged();
    return this.bytes[this.position++];
  }

  /** Unsigned. Unlike in protobuf, a ninth byte gives all its bits and ends the number. */
  varint(): number {
    const { bytes, end } = this;
    let { position } = this;
    let value = 0;
    for (let shift = 0; shift < 28 && position < end; shift += 7) {
      const byte = bytes[position++];
      value |= (byte & 127) << shift;
      if (byte < 128) {
        this.position = position;
        return value;
      }
    }
    this.position = position;
    return this.finishLongVarint(value);
  }

  private finishLongVarint(low: number): number {
    let high = 0;
    for (let shift = 0; shift < 28; shift += 7) {
      const byte = this.byte();
      high |= (byte & 127) << shift;
      if (byte < 128) return low + high * 2 ** 28;
    }
    return low + high * 2 ** 28 + this.byte() * 2 ** 56;
  }

  /** Fills `numbers`. Frames are most of a recording, and this reads one with no call and no allocation. */
  readVarints(numbers: Float64Array): void {
    const { bytes } = this;
    let { position } = this;
    for (let index = 0; index < numbers.length; index++) {
      let byte = bytes[position++];
      let value = byte & 127;
      for (let scale = 128; byte > 127 && scale <= 2 ** 56; scale *= 128) {
        byte = bytes[position++];
        value += (scale === 2 ** 56 ? byte : byte & 127) * scale;
      }
      numbers[index] = value;
    }
    if (position > this.end) throw this.damaged();
    this.position = position;
  }

  skipVarints(count: number): void {
    const { bytes, end } = this;
    let { position } = this;
    let length = 0;
    for (let left = count; left > 0; ) {
      if (left >= 4 && length <= 4 && position + 4 <= end) {
        // Four bytes at once, of which none can be a ninth. A bit is set for each that ends a number.
        const word =
          bytes[position] | (bytes[position + 1] << 8) | (bytes[position + 2] << 16) | (bytes[position + 3] << 24);
        const ends = ~word & 0x80808080;
        left -= Math.imul(ends >>> 7, 0x01010101) >>> 24;
        length = ends === 0 ? length + 4 : Math.clz32(ends) >> 3;
        position += 4;
      } else {
        if (position >= end) throw this.damaged();
        const goesOn = length === 8 ? 0 : bytes[position] >> 7;
        length = (length + 1) * goesOn;
        left += goesOn - 1;
        position++;
      }
    }
    this.position = position;
  }

  key(): Key {
    const start = this.position;
    const value = this.varint();
    return value <= Number.MAX_SAFE_INTEGER ? value : this.bytes.toString('latin1', start, this.position);
  }

  /** The length of a list whose items take at least a byte each. */
  count(): number {
    const count = this.varint();
    if (count > this.end - this.position) throw this.damaged();
    return count;
  }

  /** Moves past `length` bytes and returns where they start. */
  skip(length: number): number {
    if (length > this.end - this.position) throw this.damaged();
    this.position += length;
    return this.position - length;
  }

  skipString(): void {
    const encoding = this.byte();
    if (encoding === POOLED) this.varint();
    else if (encoding === UTF_8 || encoding === LATIN_1) this.skip(this.varint());
    else if (encoding === UTF_16) for (let left = this.count(); left > 0; left--) this.varint();
    else if (encoding !== NULL && encoding !== EMPTY) throw this.damaged();
  }

  /** The start of a string, or its key in the pool of strings. Null is empty. */
  string(): string | { key: Key } {
    const encoding = this.byte();
    if (encoding === NULL || encoding === EMPTY) return '';
    if (encoding === POOLED) return { key: this.key() };
    const length = this.count();
    if (encoding === UTF_8 || encoding === LATIN_1) {
      const start = this.skip(length);
      const end = start + Math.min(length, MAX_TEXT_BYTES);
      const text = this.bytes.toString(encoding === UTF_8 ? 'utf8' : 'latin1', start, end);
      // Names are many and nearly all plain, and the decoder costs more to call.
      return text.includes('\ufffd') ? decodeModifiedUtf8(this.bytes.subarray(start, end)) : text;
    }
    if (encoding !== UTF_16) throw this.damaged();
    const units: number[] = [];
    for (let index = 0; index < length; index++) {
      const unit = this.varint();
      if (index <= MAX_NAME_LENGTH) units.push(unit);
    }
    return String.fromCharCode(...units);
  }
}
