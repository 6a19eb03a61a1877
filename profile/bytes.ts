import { UserError } from './errors.ts';

const MAX_VARINT_BYTES = 20;
const utf8 = new TextEncoder();

/** Called with the size written so far. It may throw to stop the writing. */
export type SizeCheck = (bytes: number) => void;

/** Writes base-128 varints. Numbers are doubles, so whole values past 2^64 keep their magnitude. */
export class ByteWriter {
  private buffer = new Uint8Array(256);
  length = 0;

  varint(value: number): this {
    this.reserve(MAX_VARINT_BYTES);
    let rest = value;
    for (; rest > 0x7fffffff; rest = Math.floor(rest / 128)) this.buffer[this.length++] = (rest % 128) | 128;
    for (; rest > 127; rest >>>= 7) this.buffer[this.length++] = (rest & 127) | 128;
    this.buffer[this.length++] = rest;
    return this;
  }

  bytes(bytes: Uint8Array): this {
    this.reserve(bytes.length);
    this.buffer.set(bytes, this.length);
    this.length += bytes.length;
    return this;
  }

  /** Writes text whose length in UTF-8 is known. */
  text(text: string, bytes: number): this {
    this.reserve(bytes);
    const { buffer, length } = this;
    if (bytes > text.length) utf8.encodeInto(text, buffer.subarray(length));
    else for (let i = 0; i < bytes; i++) buffer[length + i] = text.charCodeAt(i);
    this.length += bytes;
    return this;
  }

  /** A view of what was written. */
  finish(): Uint8Array {
    return this.buffer.subarray(0, this.length);
  }

  private reserve(bytes: number): void {
    if (this.length + bytes <= this.buffer.length) return;
    const larger = new Uint8Array((this.length + bytes) * 2);
    larger.set(this.buffer);
    this.buffer = larger;
  }
}

export class ByteReader {
  constructor(
    readonly buffer: Uint8Array,
    public position = 0,
    public end = buffer.length,
  ) {}

  get hasMore(): boolean {
    return this.position < this.end;
  }

  varint(): number {
    const { buffer, end } = this;
    let { position } = this;
    let value = 0;
    for (let shift = 0; shift < 28 && position < end; shift += 7) {
      const byte = buffer[position++];
      value |= (byte & 127) << shift;
      if (byte < 128) {
        this.position = position;
        return value;
      }
    }
    return this.finishLongVarint(value, position);
  }

  /** Moves past `length` bytes and returns where they start. */
  skip(length: number): number {
    if (length > this.end - this.position) throw this.cutOff();
    this.position += length;
    return this.position - length;
  }

  private finishLongVarint(low: number, from: number): number {
    let value = low;
    let scale = 2 ** 28;
    for (let position = from; position < this.end && position < this.position + MAX_VARINT_BYTES; scale *= 128) {
      const byte = this.buffer[position++];
      value += (byte & 127) * scale;
      if (byte < 128) {
        this.position = position;
        return value;
      }
    }
    throw this.cutOff();
  }

  private cutOff(): UserError {
    return new UserError(`the data is cut off or damaged at byte ${this.position}`);
  }
}
