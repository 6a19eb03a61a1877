import type { JfrInput, Key } from './input.ts';
import type { JfrField, JfrType } from './metadata.ts';

export function skipValue(input: JfrInput, { layout, fields }: JfrType): void {
  if (layout === 'fields') for (const field of fields) skipField(input, field);
  else if (layout === 'varint') input.varint();
  else if (layout === 'string') input.skipString();
  else input.skip(layout === 'byte' ? 1 : layout === 'float' ? 4 : 8);
}

function skipField(input: JfrInput, { type, isPooled, isArray }: JfrField): void {
  const count = isArray ? input.count() : 1;
  if (isPooled) input.skipVarints(count);
  else if (type.isAllVarints) input.skipVarints(count * type.fields.length);
  else if (type.layout !== 'fields' || type.fields.length > 0)
    for (let left = count; left > 0; left--) skipValue(input, type);
}

function readField(input: JfrInput, field: JfrField): Key {
  const start = input.position;
  const { layout } = field.type;
  if (!field.isArray) {
    if (field.isPooled || layout === 'varint') return input.key();
    if (layout === 'byte') return input.byte();
    if (layout === 'float') return input.bytes.readFloatBE(input.skip(4));
    if (layout === 'double') return input.bytes.readDoubleBE(input.skip(8));
  }
  skipField(input, field);
  return start;
}

/** A number that was too long to be exact, and so was read as its bytes. */
function bitsOf(bytes: string): bigint {
  let bits = 0n;
  for (let index = 0; index < bytes.length; index++)
    bits |= BigInt(bytes.charCodeAt(index) & (index < 8 ? 127 : 255)) << BigInt(7 * index);
  return bits;
}

/** The fields of one value of a type at a time. Writers differ in their order and presence, so all go by name. */
export class Row {
  /** Numbers, keys of pooled values, and the positions of all else: text is not even decoded until it is wanted. */
  readonly values: Key[];
  private readonly indexes: Map<string, number>;

  constructor(readonly type: JfrType) {
    this.values = type.fields.map(() => 0);
    this.indexes = new Map(type.fields.map(({ name }, index) => [name, index]));
  }

  read(input: JfrInput): this {
    const { values } = this;
    const { fields, isAllVarints } = this.type;
    if (isAllVarints) for (let index = 0; index < values.length; index++) values[index] = input.key();
    else for (let index = 0; index < values.length; index++) values[index] = readField(input, fields[index]);
    return this;
  }

  /** The same, but leaves the input at an array that ends the value, such as a stack trace's frames. */
  readHead(input: JfrInput): this {
    const { fields } = this.type;
    for (const [index, field] of fields.entries())
      this.values[index] = field.isArray && index === fields.length - 1 ? input.position : readField(input, field);
    return this;
  }

  /** -1 if the type has no such field. */
  indexOf(name: string): number {
    return this.indexes.get(name) ?? -1;
  }

  /** 0 if the type has no such field. */
  numberAt(index: number): number {
    const value = index < 0 ? 0 : this.values[index];
    return typeof value === 'number' ? value : Number(BigInt.asIntN(64, bitsOf(value)));
  }

  /** All 64 bits, as 16 digits. */
  hexAt(index: number): string {
    const value = index < 0 ? 0 : this.values[index];
    return (typeof value === 'number' ? value : bitsOf(value)).toString(16).padStart(16, '0');
  }

  number(name: string): number {
    return this.numberAt(this.indexOf(name));
  }
}
