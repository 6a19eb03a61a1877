import { ByteReader } from '../../../profile/bytes.ts';
import { UserError } from '../../../profile/errors.ts';
import { withRoom } from '../../../profile/pair-table.ts';

const MAX_ENTRIES = 2_000_000;
const MAX_COMMENTS = 256;
/** No message inside a profile has a field that we need with a higher number. */
const MAX_FIELD = 5;
const [VARINT, FIXED_64, BYTES, FIXED_32] = [0, 1, 2, 5];
const ID_TAG = 0x08;

/** Reads the many small numbers of a pprof file: tags, lengths, ids and lines. */
export class Cursor extends ByteReader {
  /** A varint, or -1 if it passes 31 bits. Never a double, which would slow every use of it as an index. */
  small(): number {
    const { buffer, position } = this;
    if (position + 2 <= this.end) {
      const first = buffer[position];
      if (first < 128) {
        this.position = position + 1;
        return first;
      }
      const second = buffer[position + 1];
      if (second < 128) {
        this.position = position + 2;
        return (first & 127) | (second << 7);
      }
    }
    const value = this.varint();
    return value < 2 ** 31 ? value | 0 : -1;
  }

  /** Moves past a field that has a length, and returns where its content starts. */
  content(): number {
    return this.skip(this.small() >>> 0);
  }

  skipValue(wireType: number): void {
    if (wireType === VARINT) this.varint();
    else if (wireType === BYTES) this.content();
    else if (wireType === FIXED_64 || wireType === FIXED_32) this.skip(wireType === FIXED_64 ? 8 : 4);
    else throw new UserError(`the data is damaged at byte ${this.position}`);
  }
}

/** The fields of one small message, by number; the last of a repeated one. Reused, to spare the allocations. */
export class Fields {
  /** A field's small number, or where its content starts. */
  readonly values = new Int32Array(MAX_FIELD + 1);
  /** Where its content ends; 0 for a number. */
  readonly ends = new Int32Array(MAX_FIELD + 1);
  private readonly cursor: Cursor;

  constructor(bytes: Uint8Array) {
    this.cursor = new Cursor(bytes);
  }

  read(start: number, end: number): this {
    const { cursor, values, ends } = this;
    for (let field = 1; field <= MAX_FIELD; field++) values[field] = ends[field] = 0;
    for (cursor.position = start, cursor.end = end; cursor.position < end; ) {
      const tag = cursor.small();
      const field = tag >>> 3;
      if (field <= MAX_FIELD && (tag & 7) === VARINT) {
        values[field] = cursor.small();
        ends[field] = 0;
      } else if (field <= MAX_FIELD && (tag & 7) === BYTES) {
        values[field] = cursor.content();
        ends[field] = cursor.position;
      } else cursor.skipValue(tag & 7);
    }
    return this;
  }

  /** Where a field's content starts, or 0 if it has none. */
  start(field: number): number {
    if (this.ends[field] > 0 || this.values[field] === 0) return this.values[field];
    throw new UserError('it has a number where a list or a message belongs');
  }
}

/** Where each entry of a table lies in the file, by its id or position. */
class Spans {
  size = 0;
  private bounds = new Int32Array(1024);

  constructor(private readonly what: string) {}

  set(id: number, start: number, end: number): void {
    if (id < 0 || id >= MAX_ENTRIES)
      throw new UserError(`it has a ${this.what} numbered past ${MAX_ENTRIES}`, 'too-large');
    if (id * 2 >= this.bounds.length - 1) this.bounds = withRoom(this.bounds, id * 2 + 2);
    this.bounds[id * 2] = start;
    this.bounds[id * 2 + 1] = end;
    if (id >= this.size) this.size = id + 1;
  }

  start(id: number): number {
    if (id < this.size && this.bounds[id * 2] > 0) return this.bounds[id * 2];
    throw new UserError(`it refers to ${this.what} ${id}, which it does not hold`);
  }

  end(id: number): number {
    return this.bounds[id * 2 + 1];
  }
}

/**
 * Finds the parts of a pprof file without decoding them. The general reader makes an object for every string, function
 * and location, which alone would use up the daemon's budget of CPU; the daemon needs names only for new stacks.
 */
export class PprofIndex {
  readonly sampleTypes = new Spans('sample type');
  readonly samples = new Spans('sample');
  readonly mappings = new Spans('mapping');
  readonly locations = new Spans('location');
  readonly functions = new Spans('function');
  readonly strings = new Spans('string');
  readonly comments: number[] = [];
  startNanos = 0;
  durationNanos = 0;
  period = 0;
  private readonly fields: Fields;
  private readonly cursor: Cursor;

  constructor(readonly bytes: Buffer) {
    this.fields = new Fields(bytes);
    this.cursor = new Cursor(bytes);
    for (const reader = new Cursor(bytes); reader.hasMore; ) {
      const tag = reader.small();
      if ((tag & 7) === BYTES) this.note(tag >>> 3, reader.content(), reader.position);
      else if ((tag & 7) === VARINT) this.noteNumber(tag >>> 3, reader.varint());
      else reader.skipValue(tag & 7);
    }
  }

  /** The fields of a table's entry. They hold until the next call. */
  entry(table: Spans, id: number): Fields {
    return this.fields.read(table.start(id), table.end(id));
  }

  /** Cut at `maxBytes`, so that many uses of one huge string stay cheap. */
  string(index: number, maxBytes: number): string {
    const start = this.strings.start(index);
    return this.bytes.toString('utf8', start, Math.min(this.strings.end(index), start + maxBytes));
  }

  private note(field: number, start: number, end: number): void {
    if (field === 1) this.sampleTypes.set(this.sampleTypes.size, start, end);
    else if (field === 2) this.samples.set(this.samples.size, start, end);
    else if (field === 3) this.mappings.set(this.idAt(start, end), start, end);
    else if (field === 4) this.locations.set(this.idAt(start, end), start, end);
    else if (field === 5) this.functions.set(this.idAt(start, end), start, end);
    else if (field === 6) this.strings.set(this.strings.size, start, end);
    else if (field === 13) {
      for (const packed = new Cursor(this.bytes, start, end); packed.hasMore; ) this.noteNumber(13, packed.varint());
    }
  }

  private noteNumber(field: number, value: number): void {
    if (field === 9) this.startNanos = value;
    else if (field === 10) this.durationNanos = value;
    else if (field === 12) this.period = value;
    else if (field === 13 && this.comments.length < MAX_COMMENTS) this.comments.push(value);
  }

  private idAt(start: number, end: number): number {
    // The id nearly always comes first, and then the rest need not be read.
    const { cursor } = this;
    cursor.position = start;
    cursor.end = end;
    return cursor.hasMore && cursor.small() === ID_TAG ? cursor.small() : this.fields.read(start, end).values[1];
  }
}
