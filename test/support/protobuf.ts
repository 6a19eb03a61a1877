import { ByteWriter } from '../../profile/bytes.ts';

export type Field = [number: number, value: number | string | Uint8Array];

/** A protobuf message, written by field number so that it does not depend on our own schemas. */
export function message(...fields: Field[]): Buffer {
  const writer = new ByteWriter();
  for (const [number, value] of fields) {
    if (typeof value === 'number') writer.varint(number * 8).varint(value);
    else {
      const bytes = typeof value === 'string' ? Buffer.from(value) : value;
      writer.varint(number * 8 + 2);
      writer.varint(bytes.length).bytes(bytes);
    }
  }
  return Buffer.from(writer.finish());
}
