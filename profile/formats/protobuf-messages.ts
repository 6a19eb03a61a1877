import {
  create,
  type DescField,
  type DescMessage,
  fromBinary,
  fromJsonString,
  type MessageInitShape,
  type MessageShape,
  ScalarType,
  toBinary,
  toJsonString,
} from '@bufbuild/protobuf';
import { WireType } from '@bufbuild/protobuf/wire';
import { ByteReader } from '../bytes.ts';
import { messageOf, UserError } from '../errors.ts';

export type Encoding = 'proto' | 'json';

/** Two bytes of input can decode to an object of hundreds, so these are counted before anything is decoded. */
const MAX_MESSAGE_OBJECTS = 1_000_000;
const MAX_MESSAGE_VALUES = 8_000_000;

class Allowance {
  private objects = 0;
  private values = 0;

  spend(objects: number, values: number): void {
    this.objects += objects;
    this.values += values;
    if (this.objects > MAX_MESSAGE_OBJECTS || this.values > MAX_MESSAGE_VALUES) {
      const [maxObjects, maxValues] = [MAX_MESSAGE_OBJECTS, MAX_MESSAGE_VALUES].map((n) => n.toLocaleString('en'));
      throw new UserError(`it has more than ${maxObjects} messages or ${maxValues} values`, 'too-large');
    }
  }
}

function wireTypeOf({ fieldKind, message, scalar }: DescField): WireType {
  if (fieldKind === 'map' || message || scalar === ScalarType.STRING || scalar === ScalarType.BYTES) {
    return WireType.LengthDelimited;
  }
  return scalar === ScalarType.FIXED64 || scalar === ScalarType.DOUBLE ? WireType.Bit64 : WireType.Varint;
}

/** What the fields inside a field's value are. A map's entry holds its value as field 2. */
function innerFields({ fieldKind, message }: DescField): readonly DescField[] {
  if (fieldKind !== 'map') return message?.fields ?? [];
  return message ? [{ number: 2, fieldKind: 'message', message } as DescField] : [];
}

/** Counts, and checks wire types, which the generated decoder takes on trust. No schema of ours is recursive. */
function scanProto(fields: readonly DescField[], reader: ByteReader, allowance: Allowance): void {
  while (reader.hasMore) {
    const tag = reader.varint();
    const [number, wireType] = [tag >>> 3, tag & 7];
    const field = fields.find((known) => known.number === number);
    const expected = field && wireTypeOf(field);
    const isPacked = field?.fieldKind === 'list' && wireType === WireType.LengthDelimited && expected !== wireType;
    const isKnownType = wireType <= WireType.LengthDelimited || wireType === WireType.Bit32;
    if (!isKnownType || (field && !isPacked && expected !== wireType)) {
      throw new UserError(`field ${number} at byte ${reader.position} has the wrong wire type`);
    }
    if (wireType === WireType.Varint) reader.varint();
    else if (wireType !== WireType.LengthDelimited) reader.skip(wireType === WireType.Bit64 ? 8 : 4);
    else {
      const inner = new ByteReader(reader.buffer, reader.skip(reader.varint()), reader.position);
      if (isPacked && expected === WireType.Bit64) allowance.spend(0, (inner.end - inner.position) / 8);
      else if (isPacked) for (; inner.hasMore; allowance.spend(0, 1)) inner.varint();
      else if (field?.message || field?.fieldKind === 'map') {
        allowance.spend(1, 0);
        scanProto(innerFields(field), inner, allowance);
      }
    }
    allowance.spend(0, 1);
  }
}

const [QUOTE, BACKSLASH, BRACE, BRACKET, COMMA] = Buffer.from('"\\{[,');

function scanJson(bytes: Uint8Array, allowance: Allowance): void {
  for (let i = 0, isInString = false; i < bytes.length; i++) {
    const byte = bytes[i];
    if (byte === QUOTE) isInString = !isInString;
    else if (isInString) i += Number(byte === BACKSLASH);
    else if (byte === BRACE) allowance.spend(1, 0);
    else if (byte === BRACKET) allowance.spend(0, 2);
    else if (byte === COMMA) allowance.spend(0, 1);
  }
}

/** Decodes an untrusted message of another project's protocol. A `UserError` says what is wrong with it, as a clause. */
export function decodeMessage<Schema extends DescMessage>(
  schema: Schema,
  bytes: Uint8Array,
  encoding: Encoding,
): MessageShape<Schema> {
  if (encoding === 'json') scanJson(bytes, new Allowance());
  else scanProto(schema.fields, new ByteReader(bytes), new Allowance());
  try {
    if (encoding === 'proto') return fromBinary(schema, bytes, { readUnknownFields: false });
    return fromJsonString(schema, new TextDecoder().decode(bytes) || '{}', { ignoreUnknownFields: true });
  } catch (error) {
    throw new UserError(messageOf(error).slice(0, 300));
  }
}

export function encodeMessage<Schema extends DescMessage>(
  schema: Schema,
  fields: MessageInitShape<Schema>,
  encoding: Encoding,
): Uint8Array {
  const message = create(schema, fields);
  return encoding === 'proto' ? toBinary(schema, message) : new TextEncoder().encode(toJsonString(schema, message));
}
