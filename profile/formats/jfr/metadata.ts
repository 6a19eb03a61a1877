import { UserError } from '../../errors.ts';
import type { JfrInput } from './input.ts';

/** How a value is laid out. */
export type Layout = 'varint' | 'byte' | 'float' | 'double' | 'string' | 'fields';

export interface JfrType {
  name: string;
  layout: Layout;
  /** In the order of their bytes. Fields that take no bytes are left out, so that reading always advances. */
  fields: JfrField[];
  /** It has fields, and each is one varint. */
  isAllVarints: boolean;
}

export interface JfrField {
  name: string;
  type: JfrType;
  /** The value is a key into the pool of its type. */
  isPooled: boolean;
  isArray: boolean;
}

interface Element {
  name: string;
  attributes: Map<string, string>;
  children: Element[];
}

/** A JDK describes its own events in about 100 KB. */
const MAX_METADATA_BYTES = 4 << 20;
const MAX_NESTING = 16;

const LAYOUTS = new Map<string, Layout>([
  ...['short', 'char', 'int', 'long'].map((name): [string, Layout] => [name, 'varint']),
  ['boolean', 'byte'],
  ['byte', 'byte'],
  ['float', 'float'],
  ['double', 'double'],
  ['java.lang.String', 'string'],
]);
const KEPT_ELEMENTS = new Set(['metadata', 'class', 'field']);

function readElement(input: JfrInput, strings: string[], depth: number): Element {
  const string = (): string => {
    const text = strings[input.varint()];
    if (text === undefined || depth > MAX_NESTING) throw input.damaged();
    return text;
  };
  const element: Element = { name: string(), attributes: new Map(), children: [] };
  for (let left = input.count(); left > 0; left--) element.attributes.set(string(), string());
  for (let left = input.count(); left > 0; left--) {
    const child = readElement(input, strings, depth + 1);
    if (KEPT_ELEMENTS.has(child.name) && (child.name === 'metadata' ? child.children.length : child.attributes.size))
      element.children.push(child);
  }
  return element;
}

/** Refuses types that hold themselves or nest too deep, and drops empty fields. Returns how deep this one nests. */
function settle(type: JfrType, depths: Map<JfrType, number>, ancestors: number): number {
  const known = depths.get(type);
  if (ancestors + (known ?? 0) > MAX_NESTING)
    throw new UserError(`its metadata is damaged: types nest more than ${MAX_NESTING} deep`);
  if (known !== undefined) return known;
  let depth = 0;
  for (const field of type.fields) {
    if (!field.isPooled) depth = Math.max(depth, 1 + settle(field.type, depths, ancestors + 1));
  }
  type.fields = type.fields.filter(
    (field) => field.isPooled || field.isArray || field.type.layout !== 'fields' || field.type.fields.length > 0,
  );
  type.isAllVarints =
    type.layout === 'fields' &&
    type.fields.length > 0 &&
    type.fields.every((field) => !field.isArray && (field.isPooled || field.type.layout === 'varint'));
  depths.set(type, depth);
  return depth;
}

/** Reads the body of a metadata event: the chunk's types, by id. */
export function readMetadata(input: JfrInput): Map<number, JfrType> {
  if (input.end - input.position > MAX_METADATA_BYTES)
    throw new UserError(`it describes its events in more than ${MAX_METADATA_BYTES >> 20} MB`, 'too-large');
  // Its start, duration and id.
  for (let left = 3; left > 0; left--) input.varint();
  const strings = Array.from({ length: input.count() }, () => {
    const text = input.string();
    if (typeof text !== 'string') throw input.damaged();
    return text;
  });
  const classes = readElement(input, strings, 0).children.flatMap(({ children }) => children);

  const types = new Map<number, JfrType>();
  const declared = classes.map(({ attributes }) => {
    // Oracle's JDK 9 and 10 have today's events under a longer prefix.
    const name = (attributes.get('name') ?? '').replace(/^com\.oracle\.jdk\./, 'jdk.');
    const type: JfrType = { name, layout: LAYOUTS.get(name) ?? 'fields', fields: [], isAllVarints: false };
    types.set(Number(attributes.get('id')), type);
    return type;
  });
  for (const [index, { children }] of classes.entries()) {
    declared[index].fields = children.map(({ attributes }) => {
      const type = types.get(Number(attributes.get('class')));
      if (!type) throw new UserError('its metadata is damaged: a field has no type');
      const isArray = attributes.get('dimension') === '1';
      return { name: attributes.get('name') ?? '', type, isPooled: attributes.has('constantPool'), isArray };
    });
  }
  const depths = new Map<JfrType, number>();
  for (const type of declared) settle(type, depths, 0);
  return types;
}
