import fc from 'fast-check';
import { expect, test } from 'vitest';
import { TagColumnBuilder } from '../../profile/batch.ts';
import { SEEDED } from '../../test/support/stacks.ts';
import { decodeSegmentIds, encodeSegmentIds, ID_TAGS, idColumns, windowIdsOf } from './id-index.ts';

const idOf = (bytes) =>
  fc.uint8Array({ minLength: bytes, maxLength: bytes }).map((id) => Buffer.from(id).toString('hex'));
const entry = fc.tuple(...ID_TAGS.map(({ idBytes }) => fc.option(idOf(idBytes), { nil: undefined, freq: 2 })));

test("each entry of each of a segment's windows reads back with its own ids, in the stored order", () => {
  const property = fc.property(fc.array(fc.array(entry)), (windows) => {
    const written = windows.map((entries) => {
      const columns = ID_TAGS.map((tag) => new TagColumnBuilder(tag, entries.length));
      for (const [at, ids] of entries.entries())
        for (const [index, column] of columns.entries()) column.places[at] = column.placeOf(ids[index]);
      return windowIdsOf(columns, [...entries.keys()].reverse());
    });
    const read = decodeSegmentIds(encodeSegmentIds(written)).map((decode, window) => {
      const columns = idColumns(decode(), windows[window].length);
      const ofTags = ID_TAGS.map((wanted) => columns.find(({ tag }) => tag === wanted));
      return windows[window].map((_, at) => ofTags.map((column) => column?.values[column.places[at] - 1]));
    });
    expect(read).toEqual(windows.map((entries) => entries.toReversed()));
  });
  fc.assert(property, { ...SEEDED, numRuns: 50 });
});
