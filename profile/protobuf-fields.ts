import { ByteReader } from './bytes.ts';
import { UserError } from './errors.ts';

/** Such as the locations of one sample. */
const MAX_LIST_LENGTH = 100_000;

/** Ids are any 64-bit numbers; those past 2^53 are told apart by their bytes. */
export type Id = number | string;

/** A cursor over the fields of one protobuf message. Generated decoders cost several times the CPU. */
export class Fields extends ByteReader {
  number = 0;
  private wireType = 0;

  next(): boolean {
    if (!this.hasMore) return false;
    const tag = this.varint();
    this.number = tag >>> 3;
    this.wireType = tag & 7;
    return true;
  }

  /** A hot loop passes a cursor over the same bytes, to be used again. */
  message(inner = new Fields(this.buffer)): Fields {
    if (this.wireType !== 2) throw this.malformed();
    inner.position = this.skip(this.varint());
    inner.end = this.position;
    return inner;
  }

  int64(): number {
    if (this.wireType !== 0) throw this.malformed();
    const start = this.position;
    const value = this.varint();
    if (value < 2 ** 63) return value;
    const bits = this.buffer
      .subarray(start, this.position)
      .reduceRight((high, byte) => high * 128n + BigInt(byte & 127), 0n);
    return Number(BigInt.asIntN(64, bits));
  }

  uint64(): number {
    if (this.wireType !== 0) throw this.malformed();
    return this.varint();
  }

  fixed64(): bigint {
    if (this.wireType !== 1) throw this.malformed();
    return new DataView(this.buffer.buffer, this.buffer.byteOffset).getBigUint64(this.skip(8), true);
  }

  /** A view. */
  bytes(): Uint8Array {
    const { position, end } = this.message();
    return this.buffer.subarray(position, end);
  }

  /** Reads a repeated unsigned number, packed or not. */
  appendVarints(list: number[], limit: number, tooMany: string): void {
    if (this.wireType === 2) {
      const end = this.end;
      const start = this.skip(this.varint());
      for (this.end = this.position, this.position = start; this.hasMore && list.length <= limit; )
        list.push(this.varint());
      this.end = end;
    } else list.push(this.uint64());
    if (list.length > limit) throw new UserError(tooMany);
  }

  id(): Id {
    if (this.wireType !== 0) throw this.malformed();
    const start = this.position;
    const value = this.varint();
    return value <= Number.MAX_SAFE_INTEGER ? value : this.buffer.subarray(start, this.position).join();
  }

  /** Reads a repeated number, packed or not. */
  appendTo<Item>(list: Item[], read: (fields: Fields) => Item, limit = MAX_LIST_LENGTH): void {
    if (this.wireType !== 2) {
      append(list, read(this), limit);
      return;
    }
    const packed = this.message();
    while (packed.hasMore) append(list, read(packed), limit);
  }

  ignore(): void {
    if (this.wireType === 0) this.varint();
    else if (this.wireType === 1) this.skip(8);
    else if (this.wireType === 2) this.skip(this.varint());
    else if (this.wireType === 5) this.skip(4);
    else throw this.malformed();
  }

  private malformed(): UserError {
    return new UserError(`field ${this.number} at byte ${this.position} has the wrong wire type`);
  }
}

export function append<Item>(list: Item[], item: Item, limit = MAX_LIST_LENGTH): void {
  if (list.push(item) > limit) throw new UserError(`a list in it has more than ${limit} entries`, 'too-large');
}
