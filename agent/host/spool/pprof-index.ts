import { ByteReader } from '../../../profile/bytes.ts';
import { UserError } from '../../../profile/errors.ts';
import { withRoom } from '../../../profile/pair-table.ts';

const MAX_ENTRIES = 2_000_000;
const MAX_COMMENTS = 256;
/** No message inside a profile has a field that we need with a higher number. */
const MAX_FIELD = 7;
const [VARINT, FIXED_64, BYTES, FIXED_32] = [0, 1, 2, 5];

export function skipValue(reader: ByteReader, wireType: number): void {
  if (wireType === VARINT) reader.varint();
  else if (wireType === BYTES) reader.skip(reader.varint());
  else if (wireType === FIXED_64 || wireType === FIXED_32) reader.skip(wireType === FIXED_64 ? 8 : 4);
  else throw new UserError(`the data is damaged at byte ${reader.position}`);
}

/** The fields of one small message, by number; the last of a repeated one. Reused, to spare the allocations. */
export class Fields {
  readonly numbers = new Float64Array(MAX_FIELD + 1);
  readonly starts = new Int32Array(MAX_FIELD + 1);
  readonly ends = new Int32Array(MAX_FIELD + 1);
  private readonly reader: ByteReader;

  constructor(bytes: Uint8Array) {
    this.reader = new ByteReader(bytes);
  }

  read(start: number, end: number): this {
    const { reader, numbers, starts, ends } = this;
    for (let field = 0; field <= MAX_FIELD; field++) numbers[field] = starts[field] = ends[field] = 0;
    for (reader.position = start, reader.end = end; reader.hasMore; ) {
      const tag = reader.varint();
      const field = tag >>> 3;
      if (field <= MAX_FIELD && (tag & 7) === VARINT) numbers[field] = reader.varint();
      else if (field <= MAX_FIELD && (tag & 7) === BYTES) {
        starts[field] = reader.skip(reader.varint());
        ends[field] = reader.position;
      } else skipValue(reader, tag & 7);
    }
    return this;
  }
}

/** Where each entry of a table lies in the file, by its id or position. */
export class Spans {
  size = 0;
  private bounds = new Int32Array(1024);

  constructor(private readonly what: string) {}

  set(id: number, start: number, end: number): void {
    if (id >= MAX_ENTRIES) throw new UserError(`it has a ${this.what} numbered past ${MAX_ENTRIES}`, 'too-large');
    this.bounds = withRoom(this.bounds, id * 2 + 2);
    this.bounds[id * 2] = start;
    this.bounds[id * 2 + 1] = end;
    this.size = Math.max(this.size, id + 1);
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

  constructor(readonly bytes: Buffer) {
    this.fields = new Fields(bytes);
    for (const reader = new ByteReader(bytes); reader.hasMore; ) {
      const tag = reader.varint();
      if ((tag & 7) === BYTES) this.note(tag >>> 3, reader.skip(reader.varint()), reader.position);
      else if ((tag & 7) === VARINT) this.noteNumber(tag >>> 3, reader.varint());
      else skipValue(reader, tag & 7);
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
      for (const packed = new ByteReader(this.bytes, start, end); packed.hasMore; )
        this.noteNumber(13, packed.varint());
    }
  }

  private noteNumber(field: number, value: number): void {
    if (field === 9) this.startNanos = value;
    else if (field === 10) this.durationNanos = value;
    else if (field === 12) this.period = value;
    else if (field === 13 && this.comments.length < MAX_COMMENTS) this.comments.push(value);
  }

  private idAt(start: number, end: number): number {
    return this.fields.read(start, end).numbers[1];
  }
}
