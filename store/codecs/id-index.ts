import { ByteReader, ByteWriter } from '../../profile/bytes.ts';
import { ROOT_SPAN_TAG, SPAN_TAG, type TagColumn, TRACE_TAG } from '../../profile/tags.ts';
import { checkVersion } from './packing.ts';

const VERSION = 1;
/** The end of an id is random, even where a tracer pads short ids or starts them with the time. */
export const KEY_BYTES = 4;
export const ID_TAGS = [TRACE_TAG, SPAN_TAG, ROOT_SPAN_TAG] as const;
/** For each of those: whether its keys are among those of traces, or of spans. */
const KEY_COLUMNS = [0, 1, 1];

/** The ids of a segment's windows. `keys` has the last bytes of each id, end to end: those of traces, and of spans. */
export interface SegmentIds {
  keys: Uint8Array[];
  rest: Uint8Array;
}

/** One tag's ids in one window, and which of its entries have them. */
export interface IdColumn {
  values: string[];
  /** For each entry that has one: its position in the stored window, and its place among the values, from 1. */
  pairs: number[];
}

/** A column for each of `ID_TAGS`. */
export type WindowIds = IdColumn[];

/** Takes the entries' order in the stored window. Nothing if none has an id. */
export function windowIdsOf(tags: TagColumn<number | string>[], order: ArrayLike<number>): WindowIds | undefined {
  const columns = ID_TAGS.map((wanted): IdColumn => {
    const { values = [], places = [] } = tags.find(({ tag }) => tag === wanted) ?? {};
    const pairs: number[] = [];
    for (let position = 0; position < places.length; position++)
      if (places[order[position]] > 0) pairs.push(position, places[order[position]]);
    return { values: pairs.length > 0 ? (values as string[]) : [], pairs };
  });
  return columns.some(({ pairs }) => pairs.length > 0) ? columns : undefined;
}

/** For each window and tag: its count of values, the length of what follows, their first bytes, and the pairs. */
export function encodeSegmentIds(windows: (WindowIds | undefined)[]): SegmentIds {
  const keys = [new ByteWriter(), new ByteWriter()];
  const rest = new ByteWriter().varint(VERSION).varint(windows.length);
  const body = new ByteWriter();
  for (const ids of windows) {
    for (const [index, { idBytes }] of ID_TAGS.entries()) {
      const { values = [], pairs = [] } = ids?.[index] ?? {};
      const bytes = Buffer.from(values.join(''), 'hex');
      if (bytes.length !== values.length * idBytes) throw new Error('An id is not written as it is stored.');
      body.length = 0;
      for (let end = idBytes; end <= bytes.length; end += idBytes) {
        body.bytes(bytes.subarray(end - idBytes, end - KEY_BYTES));
        keys[KEY_COLUMNS[index]].bytes(bytes.subarray(end - KEY_BYTES, end));
      }
      for (let at = 0; at < pairs.length; at += 2) body.varint(pairs[at] - (pairs[at - 2] ?? 0)).varint(pairs[at + 1]);
      rest.varint(values.length).varint(body.length).bytes(body.finish());
    }
  }
  return { keys: keys.map((writer) => writer.finish()), rest: rest.finish() };
}

const asBuffer = ({ buffer, byteOffset, length }: Uint8Array): Buffer => Buffer.from(buffer, byteOffset, length);

/** For each of the segment's windows, a function that decodes its ids. */
export function decodeSegmentIds({ keys, rest }: SegmentIds): (() => WindowIds)[] {
  const reader = new ByteReader(rest);
  checkVersion(reader.varint(), VERSION);
  const keysRead = keys.map(() => 0);
  return Array.from({ length: reader.varint() }, () => {
    const decoders = ID_TAGS.map(({ idBytes }, index) => {
      const count = reader.varint();
      const body = rest.subarray(reader.skip(reader.varint()), reader.position);
      const column = KEY_COLUMNS[index];
      const ownKeys = keys[column].subarray(keysRead[column], keysRead[column] + count * KEY_BYTES);
      keysRead[column] += count * KEY_BYTES;
      return () => decodeColumn(asBuffer(body), asBuffer(ownKeys), idBytes - KEY_BYTES);
    });
    return () => decoders.map((decode) => decode());
  });
}

function decodeColumn(body: Buffer, keys: Buffer, headBytes: number): IdColumn {
  const values = Array.from(
    { length: keys.length / KEY_BYTES },
    (_, i) =>
      body.toString('hex', i * headBytes, (i + 1) * headBytes) +
      keys.toString('hex', i * KEY_BYTES, (i + 1) * KEY_BYTES),
  );
  const pairs: number[] = [];
  for (const reader = new ByteReader(body, values.length * headBytes); reader.hasMore; )
    pairs.push((pairs.at(-2) ?? 0) + reader.varint(), reader.varint());
  return { values, pairs };
}

export function idColumns(ids: WindowIds, entryCount: number): TagColumn[] {
  return ids.flatMap(({ values, pairs }, index) => {
    if (pairs.length === 0) return [];
    const places = new Int32Array(entryCount);
    for (let at = 0; at < pairs.length; at += 2) places[pairs[at]] = pairs[at + 1];
    return { tag: ID_TAGS[index], values, places };
  });
}
