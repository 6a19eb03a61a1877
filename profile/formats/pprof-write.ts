import { ByteWriter, type SizeCheck } from '../bytes.ts';
import { UserError } from '../errors.ts';
import type { FrameTable, NamedTree } from '../frame-table.ts';
import { FRAME_KINDS, isTag, sum, tagValue } from '../model.ts';
import type { TimeRange } from '../time.ts';

/** A protobuf message. A number is a varint; a list of numbers is packed. */
type Message = [field: number, value: number | number[] | Uint8Array][];

function append(writer: ByteWriter, message: Message): ByteWriter {
  for (const [field, value] of message) {
    if (typeof value === 'number') writer.varint(field * 8).varint(value);
    else {
      const bytes = Array.isArray(value)
        ? value.reduce((list, item) => list.varint(item), new ByteWriter()).finish()
        : value;
      writer
        .varint(field * 8 + 2)
        .varint(bytes.length)
        .bytes(bytes);
    }
  }
  return writer;
}

const encode = (...message: Message): Uint8Array => append(new ByteWriter(), message).finish();

/** A stack's keys from the leaf up, and a value for each type. */
export type PprofRow = [path: number[], values: number[]];

interface Heading extends TimeRange {
  types: { type: string; unit: string }[];
  comments?: string[];
}

export function writePprof(
  { tree, table }: NamedTree,
  { type, unit, ...range }: { type: string; unit: string } & TimeRange,
  checkSize: SizeCheck,
): Uint8Array {
  if (sum(tree.self) >= 2 ** 63) {
    throw new UserError(
      'The total is past what pprof can hold. Shorten the range, or use another format.',
      'over-budget',
    );
  }
  function* rows(): Generator<PprofRow> {
    for (const [path, weight] of tree.stacks()) yield [path, [weight]];
  }
  return writePprofRows(rows(), table, { types: [{ type, unit }], ...range }, checkSize);
}

/**
 * As in a spool file, a frame's kind is the name of its mapping, and tags are labels such as `thread` and `class`:
 * as a frame, a class would take its function's flat weight. Not gzipped.
 */
export function writePprofRows(
  rows: Iterable<PprofRow>,
  { frames }: FrameTable,
  { types, fromMs, toMs, comments = [] }: Heading,
  checkSize: SizeCheck = () => {},
): Uint8Array {
  const writer = new ByteWriter();
  const write = (...message: Message): void => checkSize(append(writer, message).length);
  const strings = new Map([['', 0]]);
  const stringIndex = (text: string): number => strings.get(text) ?? strings.set(text, strings.size).size - 1;

  for (const { type, unit } of types) write([1, encode([1, stringIndex(type)], [2, stringIndex(unit)])]);
  const usedIds = new Set<number>();
  for (const [path, values] of rows) {
    const tags = path.map((key) => frames[key]).filter(({ kind }) => isTag(kind));
    const labels: Message = tags.map((tag) => {
      const name = tag.kind === 'id' ? tag.name.slice(1, tag.name.indexOf(':')) : tag.kind;
      return [3, encode([1, stringIndex(name)], [2, stringIndex(tagValue(tag))])];
    });
    const locationIds = path.filter((key) => !isTag(frames[key].kind)).map((key) => key + 1);
    write([2, encode([1, locationIds], [2, values], ...labels)]);
    for (const id of locationIds) usedIds.add(id);
  }
  for (const [index, kind] of FRAME_KINDS.entries()) {
    write([3, encode([1, index + 1], [5, stringIndex(`[${kind}]`)], [7, 1], [8, 1], [9, 1], [10, 1])]);
  }
  const functionIds = new Map<string, number>();
  for (const id of usedIds) {
    const { name, file, kind, line } = frames[id - 1];
    const functionId = functionIds.get(name) ?? functionIds.size + 1;
    if (!functionIds.has(name)) write([5, encode([1, functionId], [2, stringIndex(name)], [4, stringIndex(file)])]);
    functionIds.set(name, functionId);
    write([4, encode([1, id], [2, FRAME_KINDS.indexOf(kind) + 1], [4, encode([1, functionId], [2, line])])]);
  }
  for (const comment of comments) write([13, stringIndex(comment)]);
  for (const text of strings.keys()) write([6, Buffer.from(text)]);
  const [startNanos, endNanos] = [fromMs, toMs].map((timeMs) => Math.min(timeMs * 1e6, 2 ** 62));
  write([9, startNanos], [10, endNanos - startNanos]);
  return writer.finish();
}
